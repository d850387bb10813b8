package admit

import "github.com/pilfer/pilfer/internal/prim"

// A Queue is a lane for each priority, and what they have in common.
type Queue[T any] struct {
	// Read-only.
	set    *Set[T]
	size   int
	weight int
	limit  int32 // on running tasks; 0 for none

	lanes  [Levels]prim.Pointer[Lane[T]] // nil until used; written under Set.mu
	paused bool                          // guarded by Set.mu

	_       prim.Pad
	running prim.Int32 // tasks popped and not yet Done; kept only under a limit
	_       prim.Pad
}

// NewQueue returns a queue that holds size outside tasks at each priority, gets
// weight turns in a row, and runs at most limit tasks at once unless that is 0.
func (s *Set[T]) NewQueue(size, weight, limit int) *Queue[T] {
	return &Queue[T]{set: s, size: size, weight: weight, limit: int32(limit)}
}

// Lane returns q's lane for a level of priority.
func (q *Queue[T]) Lane(level int) *Lane[T] {
	if l := q.lanes[level].Load(); l != nil {
		return l
	}
	return q.set.addLane(q, level)
}

// used yields the lanes that exist, lowest priority first.
func (q *Queue[T]) used(yield func(*Lane[T]) bool) {
	for level := range q.lanes {
		if l := q.lanes[level].Load(); l != nil && !yield(l) {
			return
		}
	}
}

// Limited reports whether each task popped from q must be followed by Done.
func (q *Queue[T]) Limited() bool { return q.limit > 0 }

func (q *Queue[T]) atLimit() bool { return q.limit > 0 && q.running.Load() >= q.limit }

// acquire takes one of the limit's places.
func (q *Queue[T]) acquire() bool {
	for q.limit > 0 {
		n := q.running.Load()
		if n >= q.limit {
			return false
		}
		if q.running.CompareAndSwap(n, n+1) {
			break
		}
	}
	return true
}

// Done gives back the place of a task popped from a Limited queue.
func (q *Queue[T]) Done() {
	q.running.Add(-1)
	if q.Len() > 0 {
		q.set.env.Wake()
	}
}

// SetPaused stops or resumes the popping of q's tasks. Once it has paused, no
// pop succeeds that had not already claimed its task.
func (q *Queue[T]) SetPaused(paused bool) {
	q.set.mu.Lock()
	resumed := q.paused && !paused
	if q.paused != paused {
		q.paused = paused
		for l := range q.used {
			l.setPaused(paused)
		}
	}
	q.set.mu.Unlock()
	if resumed && q.Len() > 0 {
		q.set.env.Wake()
	}
}

// Clear removes and returns q's tasks. Waiting producers then get the room.
func (q *Queue[T]) Clear() []T {
	var removed []T
	for l := range q.used {
		removed = l.clear(removed)
	}
	return removed
}

// Len returns the number of tasks in q.
func (q *Queue[T]) Len() int {
	n := 0
	for l := range q.used {
		n += l.Len()
	}
	return n
}

// Stats returns how many tasks q's lanes have ever admitted, and whether any
// lane has no room now.
func (q *Queue[T]) Stats() (admitted uint64, full bool) {
	for l := range q.used {
		l.mu.Lock()
		admitted += l.Position() - l.repeats
		full = full || !l.hasRoom()
		l.mu.Unlock()
	}
	return admitted, full
}
