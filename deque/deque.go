package deque

import "github.com/pilfer/pilfer/internal/prim"

const (
	// minSlots is the size of a new buffer: enough for a balanced fork tree
	// of any practical depth, in 512 bytes.
	minSlots = 64

	// maxIdleSlots is the largest buffer that an empty deque keeps (128 KiB).
	// Regrowing a larger one costs little beside the pushes that fill it.
	maxIdleSlots = 1 << 14
)

// An Owner is the private end of a work-stealing deque of pointers, after Chase
// and Lev. It pushes and pops in last-in, first-out order, while thieves take
// the oldest items through [Owner.Thief]. The deque grows as needed, and no
// operation takes a lock or waits for another goroutine.
//
// One goroutine at a time may use an Owner. The zero value is an empty deque.
// It must not be copied after first use.
//
// The deque lets go of a popped item at once, and of a stolen one during the
// owner's next Push or Pop.
type Owner[T any] struct {
	// The items are those at the indices from top up to bottom, and index i
	// lives in slot i modulo the buffer's size. Indices wrap, so they are
	// compared only by their difference.
	_ prim.Pad

	// top is the index of the oldest item. It only grows, by compare-and-swap,
	// and whoever moves it past an item has taken that item. With 64 bits it
	// never returns to a value that a sleeping thief has read.
	top prim.Uint64
	_   prim.Pad

	// bottom is the index of the next push. Only the owner writes it.
	bottom prim.Uint64

	// shared is the thieves' view of slots. Only the owner replaces it, and it
	// never writes to a buffer that it has replaced.
	shared prim.Pointer[buffer[T]]

	// slots is the current buffer. Besides the items it may hold stolen ones,
	// from swept up to top, and reclaimed ones; all other slots are nil. Only
	// the owner touches these two fields.
	slots buffer[T]
	swept uint64
	_     prim.Pad
}

// A Thief is the public end of an [Owner]'s deque. Any number of goroutines may
// use it at once.
type Thief[T any] Owner[T]

// A buffer is a circular array whose length is a power of two. Its slots are
// atomic because a thief that is about to lose its race may read one while the
// owner reuses it.
type buffer[T any] []prim.Pointer[T]

func (b buffer[T]) get(i uint64) *T       { return b[i&uint64(len(b)-1)].Load() }
func (b buffer[T]) set(i uint64, item *T) { b[i&uint64(len(b)-1)].Store(item) }

// Thief returns the end of the deque that other goroutines steal from. Any
// goroutine may call it.
func (o *Owner[T]) Thief() *Thief[T] { return (*Thief[T])(o) }

// Len returns the number of items. Thieves may lower it at any moment.
func (o *Owner[T]) Len() int { return int(o.bottom.Load() - o.top.Load()) }

// Push adds item at the bottom. It panics if item is nil, which stands for an
// empty deque.
func (o *Owner[T]) Push(item *T) {
	if item == nil {
		panic("deque: Push of a nil pointer")
	}
	bottom, top := o.bottom.Load(), o.top.Load()
	if top != o.swept {
		o.sweep(top)
	}
	if bottom-top == uint64(len(o.slots)) {
		o.resize(max(minSlots, 2*len(o.slots)), top, bottom)
	}
	if o.slots.get(bottom) != item { // see Reclaim
		o.slots.set(bottom, item)
	}
	o.bottom.Store(bottom + 1)
}

// Pop removes and returns the newest item, or nil if the deque is empty.
func (o *Owner[T]) Pop() *T {
	item := o.Reclaim()
	if item != nil {
		if bottom := o.bottom.Load(); o.slots.get(bottom) == item {
			o.slots.set(bottom, nil)
		}
	}
	return item
}

// Reclaim is Pop for items that the owner recycles, as a scheduler does its
// frames. The deque may keep the item alive until its place is used again. In
// return, reclaiming an item and pushing it again takes two atomic writes, not four.
func (o *Owner[T]) Reclaim() *T {
	// The owner lowers bottom and then reads top; a thief reads top and then
	// bottom. So if top is still below the newest item here, any thief that
	// gets as far as that item will see that it is gone.
	newest := o.bottom.Load() - 1
	o.bottom.Store(newest)
	top := o.top.Load()
	if int64(newest-top) <= 0 {
		return o.popLast(top, newest)
	}
	if top != o.swept {
		o.sweep(top)
	}
	return o.slots.get(newest)
}

// popLast finishes a Pop that found at most one item, for which the owner must
// race like a thief. Whoever wins, the deque ends empty.
func (o *Owner[T]) popLast(top, newest uint64) *T {
	var item *T
	if top == newest && o.top.CompareAndSwap(top, top+1) {
		item = o.slots.get(newest)
	}
	end := newest + 1
	o.bottom.Store(end)
	o.sweep(end)
	if len(o.slots) > maxIdleSlots {
		o.resize(minSlots, end, end)
	}
	return item
}

// sweep clears the slots of the items taken below top. Thieves cannot do so:
// once a thief has won an item, the owner may already be reusing its slot.
func (o *Owner[T]) sweep(top uint64) {
	for ; o.swept != top; o.swept++ {
		o.slots.set(o.swept, nil)
	}
}

// resize moves the items to a new buffer. They keep their indices, so a thief
// finds the same item in either buffer.
func (o *Owner[T]) resize(size int, top, bottom uint64) {
	slots := make(buffer[T], size)
	for i := top; i != bottom; i++ {
		slots.set(i, o.slots.get(i))
	}
	o.slots, o.swept = slots, top
	o.shared.Store(&slots)
}

// Len returns an estimate of the number of items, which is exact while nobody
// changes the deque. An item that is there throughout the call is counted.
func (t *Thief[T]) Len() int {
	top := t.top.Load()
	return int(max(0, int64(t.bottom.Load()-top)))
}

// Steal removes and returns the oldest item. It returns nil only if the deque
// is empty: after losing a race for one item it tries for the next.
func (t *Thief[T]) Steal() *T { return t.StealIf(nil) }

// StealIf is Steal with a condition. It finds the oldest item, calls ok, and
// returns nil if ok returns false. An item that it returns was the oldest one
// throughout the last call of ok, which runs again after each lost race. A nil
// ok allows any item.
func (t *Thief[T]) StealIf(ok func() bool) *T {
	for {
		top := t.top.Load()
		if int64(t.bottom.Load()-top) <= 0 {
			return nil
		}
		// Read first: once top has moved, the owner may clear or reuse the slot.
		item := t.shared.Load().get(top)
		if ok != nil && !ok() {
			return nil
		}
		if t.top.CompareAndSwap(top, top+1) {
			return item
		}
	}
}
