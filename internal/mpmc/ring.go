// Package mpmc implements a bounded first-in, first-out ring for any number of
// producers and consumers, with a gate at each end.
//
// The ring is an array of stamped cells, after Dmitry Vyukov's bounded queue. A
// push claims the cell at the tail by compare-and-swap, writes the value, and
// publishes it by stamping the cell. A pop mirrors that at the head. An
// operation takes effect at its claim.
//
// # Progress
//
// No operation takes a lock, but the ring is not lock-free in the strict sense.
// A goroutine that stalls between claiming a cell and stamping it holds up
// whoever needs that very cell next: consumers that reach an unpublished value,
// or producers that come round to a cell not yet vacated. They yield the
// processor until it is stamped. To report empty or full instead would be
// wrong, since later operations may have returned already.
package mpmc

import (
	"math/bits"
	"unsafe"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Ring is a bounded queue. All its methods are safe for concurrent use.
type Ring[T any] struct {
	// A position is, from the high bits down: a lap number, the gate bit, and
	// the index of a cell. Stepping past the last cell starts the next lap, so
	// any capacity works without division. These fields never change.
	_     prim.Pad
	cells []cell[T]
	gate  uint64 // the gate bit; gate-1 masks the index, and 2*gate is one lap
	_     prim.Pad

	// tail is the position of the next push. Producers advance it. The gate is
	// in the same word, so that shutting it fails every claim in flight.
	tail prim.Uint64
	_    prim.Pad

	// head is the position of the next pop. Consumers advance it.
	head prim.Uint64
	_    prim.Pad
}

type cell[T any] struct {
	// stamp is the lap in which the cell is next pushed to, or that lap plus
	// filled once the value is there.
	stamp prim.Uint64

	// value belongs to whoever has claimed the cell, until it writes the stamp.
	value T
}

// filled marks the stamp of a cell that holds a value.
const filled = 1

// CellSize returns the bytes that a Ring[T] takes for each unit of capacity.
func CellSize[T any]() int { return int(unsafe.Sizeof(cell[T]{})) }

// New returns an empty ring with both gates open that holds exactly capacity
// values. It panics if capacity is below 1.
func New[T any](capacity int) *Ring[T] {
	if capacity < 1 {
		panic("mpmc: capacity is below 1")
	}
	return &Ring[T]{
		cells: make([]cell[T], capacity),
		gate:  1 << bits.Len(uint(capacity-1)),
	}
}

func (r *Ring[T]) index(pos uint64) uint64 { return pos & (r.gate - 1) }
func (r *Ring[T]) lap(pos uint64) uint64   { return pos & -r.oneLap() }
func (r *Ring[T]) oneLap() uint64          { return 2 * r.gate }

// next returns the position after pos, with the same gate bit.
func (r *Ring[T]) next(pos uint64) uint64 {
	if i := r.index(pos); i+1 == uint64(len(r.cells)) {
		return pos - i + r.oneLap()
	}
	return pos + 1
}

// count returns how many positions come before pos.
func (r *Ring[T]) count(pos uint64) uint64 {
	laps := pos >> (bits.TrailingZeros64(r.gate) + 1)
	return laps*uint64(len(r.cells)) + r.index(pos)
}

// fullAt and emptyAt take a position that was read earlier. The ends only
// advance and never cross, so if either reports true, that end has not moved.
func (r *Ring[T]) fullAt(tail uint64) bool  { return (r.head.Load()+r.oneLap())|r.gate == tail|r.gate }
func (r *Ring[T]) emptyAt(head uint64) bool { return r.tail.Load()|r.gate == head|r.gate }

// TryPush appends v. It returns false if the ring is full or shut to pushes.
func (r *Ring[T]) TryPush(v T) bool { return r.push(v, r.gate) }

// TryPushBelow is TryPush that also fails if the ring holds limit values or more,
// or if it loses a race.
func (r *Ring[T]) TryPushBelow(v T, limit int) bool {
	tail, head := r.tail.Load(), r.head.Load()
	if tail&r.gate != 0 || int64(r.count(tail-r.lap(head))-r.index(head)) >= int64(limit) {
		return false
	}
	c, lap := &r.cells[r.index(tail)], r.lap(tail)
	if c.stamp.Load() != lap || !r.tail.CompareAndSwap(tail, r.next(tail)) {
		return false
	}
	c.value = v
	c.stamp.Store(lap + filled)
	return true
}

// ForcePush is TryPush that ignores the gate.
func (r *Ring[T]) ForcePush(v T) bool { return r.push(v, 0) }

// TryPop removes the oldest value. It returns false if the ring is empty or
// shut to pops.
func (r *Ring[T]) TryPop() (T, bool) { return r.pop(r.gate) }

// ForcePop is TryPop that ignores the gate.
func (r *Ring[T]) ForcePop() (T, bool) { return r.pop(0) }

func (r *Ring[T]) push(v T, gate uint64) bool {
	var wait backoff
	for {
		tail := r.tail.Load()
		if tail&gate != 0 {
			return false
		}
		c, lap := &r.cells[r.index(tail)], r.lap(tail)
		switch stamp := c.stamp.Load(); {
		case stamp == lap && r.tail.CompareAndSwap(tail, r.next(tail)):
			c.value = v
			c.stamp.Store(lap + filled)
			return true
		case int64(stamp-lap) >= 0:
			wait.lostRace()
		case r.fullAt(tail):
			return false
		default:
			wait.unstamped(&r.head)
		}
	}
}

func (r *Ring[T]) pop(gate uint64) (T, bool) {
	var (
		wait backoff
		zero T
	)
	for {
		head := r.head.Load()
		if head&gate != 0 {
			return zero, false
		}
		c, lap := &r.cells[r.index(head)], r.lap(head)
		switch stamp := c.stamp.Load(); {
		case stamp == lap+filled && r.head.CompareAndSwap(head, r.next(head)):
			v := c.value
			c.value = zero
			c.stamp.Store(lap + r.oneLap())
			return v, true
		case int64(stamp-lap) >= filled:
			wait.lostRace()
		case r.emptyAt(head):
			return zero, false
		default:
			wait.unstamped(&r.tail)
		}
	}
}

// ShutPush shuts the gate at the tail. Once it returns, no TryPush or
// TryPushBatch succeeds that has not yet claimed its cells.
func (r *Ring[T]) ShutPush() { r.tail.Or(r.gate) }

// OpenPush undoes ShutPush.
func (r *Ring[T]) OpenPush() { r.tail.And(^r.gate) }

// ShutPop shuts the gate at the head. Once it returns, no TryPop or TryPopBatch
// succeeds that has not yet claimed its cells.
func (r *Ring[T]) ShutPop() { r.head.Or(r.gate) }

// OpenPop undoes ShutPop.
func (r *Ring[T]) OpenPop() { r.head.And(^r.gate) }

// OpenAndFull reports whether the ring is full with its push gate open. It tells
// why a TryPush failed.
func (r *Ring[T]) OpenAndFull() bool {
	tail := r.tail.Load()
	return tail&r.gate == 0 && r.fullAt(tail)
}

// OpenAndEmpty reports whether the ring is empty with its push gate open.
func (r *Ring[T]) OpenAndEmpty() bool {
	head := r.head.Load()
	return r.tail.Load() == head&^r.gate
}

// CanPop reports whether the ring has a value with its pop gate open.
func (r *Ring[T]) CanPop() bool {
	head := r.head.Load()
	return head&r.gate == 0 && !r.emptyAt(head)
}

// Cap returns the number of values that the ring can hold.
func (r *Ring[T]) Cap() int { return len(r.cells) }

// Pushed returns the number of pushes ever claimed.
func (r *Ring[T]) Pushed() uint64 { return r.count(r.tail.Load()) }

// Tail returns the position of the next push, and whether the push gate is open. It is
// cheaper than Pushed, and equal to that modulo Cap if Cap is a power of two.
func (r *Ring[T]) Tail() (position uint64, open bool) {
	tail := r.tail.Load()
	return tail, tail&r.gate == 0
}

// Len returns claimed pushes minus claimed pops, whatever the gates. If both
// ends move during the call it may count too many, though never more than Cap.
// It never counts too few: zero means that the ring was empty.
func (r *Ring[T]) Len() int {
	head := r.head.Load()
	tail := r.tail.Load()
	n := r.count(tail-r.lap(head)) - r.index(head)
	return int(min(n, uint64(len(r.cells))))
}
