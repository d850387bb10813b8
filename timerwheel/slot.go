package timerwheel

const (
	// blockCells makes a block 512 bytes on 64-bit targets, the largest size
	// class that needs no allocation header. Half as many measured slightly slower.
	blockCells = 30

	// maxSpareBlocks lets a wheel whose load is steady run without allocating,
	// and leaves at most 32 KiB behind after a burst.
	maxSpareBlocks = 64
)

// A slot is a queue of entries, oldest first.
//
// The textbook slot links the entries themselves. Walking a million of those
// is a million cache misses, each waiting for the one before, and the garbage
// collector repeats the walk. Here the links join small arrays, so the misses
// overlap, and every operation still takes constant time.
type slot[T any] struct {
	tail *block[T] // the newest block of a ring; nil if the slot is empty

	// earliest is the least tick added since the slot was last empty.
	earliest uint64
}

func (s *slot[T]) head() *block[T] { return s.tail.next }

// A block is a run of a slot's entries. It is in a slot only while it holds one.
type block[T any] struct {
	prev, next *block[T]
	wheel      *Wheel[T]
	slot       uint16 // index in wheel.slots

	// The entries are in cells[lo:hi], whose first and last are occupied. A
	// canceled entry leaves a hole. Every cell without an entry is zero.
	lo, hi uint8
	cells  [blockCells]cell[T]
}

// A cell holds the tick beside the pointer, so that a cascade need not wait
// for the entry to be loaded.
type cell[T any] struct {
	tick  uint64
	entry *Entry[T]
}

// verify checks that the entries of b point back to it. Its greater use is to
// load them side by side before they are popped one by one, with locks or
// callbacks in between that keep the cache misses from overlapping. With a
// million pending, that halved the cost of firing them.
func (b *block[T]) verify() {
	for _, c := range b.cells[b.lo:b.hi] {
		if c.entry != nil && c.entry.block != b {
			panic(misusedEntry)
		}
	}
}

// link appends c to the slot in which its tick belongs.
func (w *Wheel[T]) link(c cell[T]) {
	i := slotFor(w.now, c.tick)
	s := &w.slots[i]
	if s.tail == nil || s.tail.hi == blockCells {
		w.addBlock(i)
	}
	s.earliest = min(s.earliest, c.tick)

	b := s.tail
	b.cells[b.hi] = c
	c.entry.block, c.entry.index = b, b.hi
	b.hi++
}

// unlink takes the scheduled entry e out of its slot.
func (w *Wheel[T]) unlink(e *Entry[T]) {
	b, i := e.block, e.index
	e.block = nil
	b.cells[i] = cell[T]{}

	switch {
	case b.hi-b.lo == 1:
		w.dropBlock(b)
	case i == b.lo:
		for b.cells[b.lo].entry == nil {
			b.lo++
		}
	case i == b.hi-1:
		for b.cells[b.hi-1].entry == nil {
			b.hi--
		}
	}
}

// addBlock appends an empty block to slot i.
func (w *Wheel[T]) addBlock(i uint) {
	b := w.spare
	if b != nil {
		w.spare = b.next
		w.spares--
	} else {
		b = &block[T]{wheel: w}
	}
	b.slot, b.lo, b.hi = uint16(i), 0, 0

	s := &w.slots[i]
	if s.tail == nil {
		b.prev, b.next = b, b
		s.earliest = never
		w.occupied.add(i)
	} else {
		b.prev, b.next = s.tail, s.head()
		b.prev.next, b.next.prev = b, b
	}
	s.tail = b
}

// dropBlock takes b, whose cells are all zero, out of its slot.
func (w *Wheel[T]) dropBlock(b *block[T]) {
	b.prev.next, b.next.prev = b.next, b.prev
	switch s := &w.slots[b.slot]; {
	case b.next == b:
		s.tail = nil
		w.occupied.remove(uint(b.slot))
	case b == s.tail:
		s.tail = b.prev
	}

	if w.spares < maxSpareBlocks {
		b.prev, b.next = nil, w.spare
		w.spare = b
		w.spares++
	}
}
