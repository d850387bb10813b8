package timerwheel

import (
	"math"
	"math/bits"
)

// A tick is read as a number in base 64, and each digit has a level of 64
// slots, whose occupancy fits one word. Eleven levels cover every uint64, so
// there is no overflow list and no longest delay.
//
// Invariants:
//
//  1. No entry's tick is before now.
//  2. An entry is on the level of the highest digit in which its tick differs
//     from now (level 0 if none does), in the slot that this digit names.
//
// So no level wraps around, and the lowest occupied slot of the lowest occupied
// level holds the earliest entry. Moving now up to that slot's earliest tick
// changes the place of that slot's entries only: they cascade to lower levels,
// which are empty. An entry thus moves at most once for each level, and entries
// with equal ticks always share a slot and keep their order.
const (
	digitBits     = 6
	slotsPerLevel = 1 << digitBits
	levels        = (64 + digitBits - 1) / digitBits

	never = math.MaxUint64
)

// slotFor returns the index of the slot that invariant 2 prescribes.
func slotFor(now, tick uint64) uint {
	level := uint(bits.Len64((now^tick)|1)-1) / digitBits
	digit := uint(tick>>(level*digitBits)) % slotsPerLevel
	return level*slotsPerLevel + digit
}

// A Wheel holds entries until their tick comes. What a tick is, and when it
// comes, is up to the caller, who advances the wheel with [Wheel.Pop].
//
// The zero Wheel is empty, at tick 0. A Wheel is not safe for concurrent use,
// and must not be copied after first use.
type Wheel[T any] struct {
	now      uint64
	len      int
	spare    *block[T]      // empty blocks kept for reuse, linked by next
	spares   int            // their number
	occupied [levels]uint64 // a bit for each slot that is not empty
	slots    [levels * slotsPerLevel]slot[T]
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
}

// Len returns the number of scheduled entries.
func (w *Wheel[T]) Len() int { return w.len }

// Now returns the tick that the wheel has reached. It never decreases.
func (w *Wheel[T]) Now() uint64 { return w.now }

// Schedule makes e due at tick, or at [Wheel.Now] if that is later. It reports
// whether e was already scheduled, in which case the new tick replaces the old.
func (w *Wheel[T]) Schedule(e *Entry[T], tick uint64) bool {
	moved := w.Cancel(e)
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
		panic("timerwheel: Entry is scheduled on another Wheel, or was copied while scheduled")
	}
	w.unlink(e)
	w.len--
	return true
}

// Next returns the tick until which the caller may sleep, or false if the wheel
// is empty. That is the earliest entry's tick, or sooner if an earlier entry was
// canceled; a Pop at that tick then returns nil, and Next moves on.
func (w *Wheel[T]) Next() (tick uint64, ok bool) {
	i, ok := w.firstSlot()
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
		i, ok := w.firstSlot()
		if !ok {
			w.now = now
			return nil
		}
		s := &w.slots[i]
		w.now = min(now, s.earliest)

		switch {
		case i < slotsPerLevel && s.earliest <= now:
			e := s.head.cells[s.head.lo].entry
			w.unlink(e)
			w.len--
			return e
		case slotFor(w.now, s.earliest) != i:
			w.cascade(s)
		default:
			return nil
		}
	}
}

// firstSlot returns the index of the slot that holds the earliest entry.
func (w *Wheel[T]) firstSlot() (i uint, ok bool) {
	for level := range uint(levels) {
		if set := w.occupied[level]; set != 0 {
			return level*slotsPerLevel + uint(bits.TrailingZeros64(set)), true
		}
	}
	return 0, false
}

// cascade restores invariant 2 after now has entered the span of s.
func (w *Wheel[T]) cascade(s *slot[T]) {
	for b := s.head; b != nil; b = s.head {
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

// cancelAll cancels every entry.
func (w *Wheel[T]) cancelAll() {
	for i := range w.slots {
		for s := &w.slots[i]; s.head != nil; {
			w.Cancel(s.head.cells[s.head.lo].entry)
		}
	}
}
