package timerwheel

const (
	// blockCells makes a block 256 bytes on 64-bit targets, an exact size class.
	blockCells = 14

	// maxSpareBlocks is what a cascade can need at once: a fresh block for each
	// slot of the level below.
	maxSpareBlocks = slotsPerLevel
)

// A slot is a queue of entries, oldest first.
//
// The textbook slot links the entries themselves. Walking a million of those
// is a million cache misses, each waiting for the one before, and the garbage
// collector repeats the walk. Here the links join small arrays, so the misses
// overlap, and every operation still takes constant time.
type slot[T any] struct {
	head, tail *block[T] // nil if the slot is empty

	// earliest is the least tick added since the slot was last empty.
	earliest uint64
}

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

	s := &w.slots[i]
	b.prev, b.next, b.slot, b.lo, b.hi = s.tail, nil, uint16(i), 0, 0
	if s.tail != nil {
		s.tail.next = b
	} else {
		s.head, s.earliest = b, never
		w.occupied[i/slotsPerLevel] |= 1 << (i % slotsPerLevel)
	}
	s.tail = b
}

// dropBlock takes b, whose cells are all zero, out of its slot.
func (w *Wheel[T]) dropBlock(b *block[T]) {
	s := &w.slots[b.slot]
	if b.prev != nil {
		b.prev.next = b.next
	} else {
		s.head = b.next
	}
	if b.next != nil {
		b.next.prev = b.prev
	} else {
		s.tail = b.prev
	}
	if s.head == nil {
		w.occupied[b.slot/slotsPerLevel] &^= 1 << (b.slot % slotsPerLevel)
	}

	if w.spares < maxSpareBlocks {
		b.prev, b.next = nil, w.spare
		w.spare = b
		w.spares++
	}
}
