package mpmc

import "github.com/pilfer/pilfer/internal/prim"

// TryPushBatch appends a prefix of vs in one step, and returns its length. That
// is zero only if vs is empty, or the ring is full or shut to pushes.
func (r *Ring[T]) TryPushBatch(vs []T) int {
	pos, n := r.claim(&r.tail, &r.head, 0, len(vs))
	for i := range n {
		c := &r.cells[r.index(pos)]
		c.value = vs[i]
		c.stamp.Store(r.lap(pos) + filled)
		pos = r.next(pos)
	}
	return n
}

// TryPopBatch moves the oldest values to buf in one step, and returns how many.
// That is zero only if buf is empty, or the ring is empty or shut to pops.
func (r *Ring[T]) TryPopBatch(buf []T) int {
	var zero T
	pos, n := r.claim(&r.head, &r.tail, filled, len(buf))
	for i := range n {
		c := &r.cells[r.index(pos)]
		buf[i], c.value = c.value, zero
		c.stamp.Store(r.lap(pos) + r.oneLap())
		pos = r.next(pos)
	}
	return n
}

// claim advances end, which is the tail or the head, over at most limit cells
// whose stamps are their lap plus state. It returns the first one's position
// and their number. Such a cell changes only after end has passed it, so one
// compare-and-swap vouches for them all.
func (r *Ring[T]) claim(end, other *prim.Uint64, state uint64, limit int) (first uint64, n int) {
	var wait backoff
	for limit > 0 {
		first = end.Load()
		if first&r.gate != 0 {
			break
		}
		pos, ahead := first, int64(0)
		for n = 0; n < limit; n++ {
			ahead = int64(r.cells[r.index(pos)].stamp.Load() - r.lap(pos) - state)
			if ahead != 0 {
				break
			}
			pos = r.next(pos)
		}
		switch {
		case n > 0 && end.CompareAndSwap(first, pos):
			return first, n
		case n > 0 || ahead > 0:
			wait.lostRace()
		case state == filled && r.emptyAt(first), state != filled && r.fullAt(first):
			return 0, 0
		default:
			wait.unstamped(other)
		}
	}
	return 0, 0
}
