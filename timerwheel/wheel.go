package timerwheel

import (
	"math"
	"math/bits"
)

// A tick is read as a row of digits, and each digit has a level, with a slot for
// each of its values. Ten levels cover every uint64, so there is no overflow
// list and no longest delay.
//
// Invariants:
//
//  1. No entry's tick is before now.
//  2. An entry is on the level of the highest digit in which its tick differs
//     from now (the bottom level if none does), in the slot that this digit names.
//
// So no level wraps around, and the first occupied slot, counting from the
// bottom, holds the earliest entry. Moving now up to that slot's earliest tick
// changes the place of that slot's entries only: they cascade to lower levels,
// which are empty. An entry thus moves at most once for each level, and entries
// with equal ticks always share a slot and keep their order.
const (
	// The lowest digit is twice as wide as the others, which saves every entry
	// beyond 64 ticks one cascade. With a million pending, that was a cache miss
	// each, and over a third of the cost of firing them.
	bottomBits  = 12
	bottomSlots = 1 << bottomBits

	upperBits   = 6
	upperSlots  = 1 << upperBits
	upperLevels = (64 - bottomBits + upperBits - 1) / upperBits

	numSlots = bottomSlots + upperLevels*upperSlots

	never = math.MaxUint64
)

// slotFor returns the index of the slot that invariant 2 prescribes.
func slotFor(now, tick uint64) uint {
	differs := (now ^ tick) >> bottomBits
	if differs == 0 {
		return uint(tick % bottomSlots)
	}
	level := uint(bits.Len64(differs)-1) / upperBits
	digit := uint(tick>>(bottomBits+level*upperBits)) % upperSlots
	return bottomSlots + level*upperSlots + digit
}

// A Wheel holds entries until their tick comes. What a tick is, and when it
// comes, is up to the caller, who advances the wheel with [Wheel.Pop].
//
// The zero Wheel is empty, at tick 0. A Wheel is not safe for concurrent use,
// and must not be copied after first use.
type Wheel[T any] struct {
	now      uint64
	len      int
	slots    *[numSlots]slot[T] // bottom level first; nil until needed
	occupied slotSet            // the slots that are not empty
	spare    *block[T]          // empty blocks kept for reuse, linked by next
	spares   int                // their number
}

// An Entry is a value that a [Wheel] can hold. The caller allocates it, usually
// as a field of something larger, and may schedule it any number of times.
//
// The zero Entry is not scheduled. While it is scheduled, an Entry must not be
// copied or given to another Wheel; Schedule and Cancel panic if it was.
type Entry[T any] struct {
	Value T // the wheel never touches it

	block *block[T] // nil unless scheduled
	index uint8     // in block.cells
	guess uint8     // in a Driver's burst; here because it fits the padding
}

const misusedEntry = "timerwheel: Entry is scheduled on another Wheel, or was copied or overwritten while scheduled"

// Len returns the number of scheduled entries.
func (w *Wheel[T]) Len() int { return w.len }

// Now returns the tick that the wheel has reached. It never decreases.
func (w *Wheel[T]) Now() uint64 { return w.now }

// Schedule makes e due at tick, or at [Wheel.Now] if that is later. It reports
// whether e was already scheduled, in which case the new tick replaces the old.
func (w *Wheel[T]) Schedule(e *Entry[T], tick uint64) bool {
	if w.slots == nil {
		w.slots = new([numSlots]slot[T])
	}
	moved := e.block != nil && w.Cancel(e)
	w.link(cell[T]{max(tick, w.now), e})
	w.len++
	return moved
}

// Cancel removes e and reports whether it was scheduled. The wheel keeps no
// reference to it.
func (w *Wheel[T]) Cancel(e *Entry[T]) bool {
	b := e.block
	if b == nil {
		return false
	}
	if b.wheel != w || b.cells[e.index].entry != e {
		panic(misusedEntry)
	}
	w.unlink(e)
	w.len--
	return true
}

// Next returns the tick until which the caller may sleep, or false if the wheel
// is empty. That is the earliest entry's tick, or sooner if an earlier entry was
// canceled; a Pop at that tick then returns nil, and Next moves on.
func (w *Wheel[T]) Next() (tick uint64, ok bool) {
	i, ok := w.occupied.first()
	if !ok {
		return 0, false
	}
	return w.slots[i].earliest, true
}

// Pop advances the wheel to the earliest entry that is due at or before now,
// removes it and returns it. If there is none, it advances the wheel to now and
// returns nil. Entries with equal ticks come in the order of their scheduling.
// A now before [Wheel.Now] counts as Now.
//
// The wheel may be changed freely between calls. The cost of Pop does not
// depend on how far it advances, and is constant for each entry when amortized:
// one call may move many entries to a finer level.
func (w *Wheel[T]) Pop(now uint64) *Entry[T] {
	now = max(now, w.now)
	for {
		i, ok := w.occupied.first()
		if !ok {
			w.now = now
			return nil
		}
		s := &w.slots[i]
		w.now = min(now, s.earliest)

		switch {
		case i < bottomSlots && s.earliest <= now:
			return w.takeOldest(s)
		case slotFor(w.now, s.earliest) != i:
			w.cascade(s)
		default:
			return nil
		}
	}
}

// takeOldest removes and returns the first entry of s, which is not empty.
func (w *Wheel[T]) takeOldest(s *slot[T]) *Entry[T] {
	b := s.head()
	if b.lo == 0 {
		b.verify()
	}
	e := b.cells[b.lo].entry
	w.unlink(e)
	w.len--
	return e
}

// cascade restores invariant 2 after now has entered the span of s.
func (w *Wheel[T]) cascade(s *slot[T]) {
	for s.tail != nil {
		b := s.head()
		cells := b.cells[b.lo:b.hi]
		for _, c := range cells {
			if c.entry != nil {
				w.link(c)
			}
		}
		clear(cells)
		w.dropBlock(b)
	}
}

// cancelAll cancels every entry, and lets go of the wheel's memory.
func (w *Wheel[T]) cancelAll() {
	for i, ok := w.occupied.first(); ok; i, ok = w.occupied.first() {
		w.takeOldest(&w.slots[i])
	}
	*w = Wheel[T]{now: w.now}
}
