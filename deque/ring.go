package deque

import (
	"fmt"

	"github.com/pilfer/pilfer/internal/mpmc"
)

// maxRingBytes bounds the memory of one ring, so that an absurd capacity is an
// error and not the end of the process.
const maxRingBytes = 1 << 30

// A Ring is a bounded first-in, first-out queue for any number of producers and
// consumers. Each operation but Len takes effect at a single instant, and none
// allocates. The ring keeps no reference to a value that has been popped. Make
// one with [NewRing].
//
// # Progress
//
// A Ring has no lock and never waits for room or for a value, but it is not
// lock-free in the strict sense. An operation claims a cell, copies the value
// in or out, and then publishes the cell. If its goroutine stalls between claim
// and publication, those who need that very cell wait for it, spinning and then
// yielding the processor:
//
//   - Behind a stalled push, other pushes go on until the ring is full, and pops
//     go on until they reach its cell.
//   - Behind a stalled pop, other pops go on until the ring is empty, and pushes
//     go on until they come round to its cell.
//
// In return, "empty" and "full" are always true: a pop never fails while the
// value of a push that has returned is still in the ring.
//
// The ring favours throughput, and serves rivals in no particular order. A
// goroutine that loses a race pauses for a microsecond or so. One that catches up
// with a stream of millions of values a second falls back by some 20 µs.
type Ring[T any] mpmc.Ring[T]

// NewRing returns an empty Ring that holds exactly capacity values. The
// capacity must be at least 1, and the cells, each 8 bytes larger than a T,
// must fit in 1 GiB.
func NewRing[T any](capacity int) (*Ring[T], error) {
	if limit := maxRingBytes / mpmc.CellSize[T](); capacity < 1 || capacity > limit {
		return nil, fmt.Errorf("deque: capacity %d is outside the range 1 to %d", capacity, limit)
	}
	return (*Ring[T])(mpmc.New[T](capacity)), nil
}

func (r *Ring[T]) core() *mpmc.Ring[T] { return (*mpmc.Ring[T])(r) }

// TryPush appends v, or returns false if the ring is full.
func (r *Ring[T]) TryPush(v T) bool { return r.core().TryPush(v) }

// TryPop removes the oldest value, or returns false if the ring is empty.
func (r *Ring[T]) TryPop() (T, bool) { return r.core().TryPop() }

// TryPushBatch appends a prefix of vs, with no other value in between, and
// returns its length. That is at least 1 unless the ring is full or vs is empty.
// It is all that fits, unless pops are in progress.
func (r *Ring[T]) TryPushBatch(vs []T) int { return r.core().TryPushBatch(vs) }

// TryPopBatch moves a run of the oldest values to buf and returns how many. That
// is at least 1 unless the ring or buf is empty. It is all that fit, unless
// pushes are in progress.
func (r *Ring[T]) TryPopBatch(buf []T) int { return r.core().TryPopBatch(buf) }

// Len returns the number of values. While both pushes and pops are in progress
// it may count too many, though never more than Cap.
func (r *Ring[T]) Len() int { return r.core().Len() }

// Cap returns the number of values that the ring can hold.
func (r *Ring[T]) Cap() int { return r.core().Cap() }
