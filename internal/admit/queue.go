package admit

import (
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Queue is a lane for each priority, and what they have in common.
type Queue[T any] struct {
	// Read-only.
	set      *Set[T]
	size     int
	ringSize int
	weight   int
	evicts   bool
	limit    int32 // on running tasks; 0 for none

	lanes [Levels]prim.Pointer[Lane[T]] // nil until used; written under Set.mu

	paused, closed, removed bool // guarded by Set.mu

	_       prim.Pad
	running prim.Int32 // tasks popped and not yet Done; kept only under a limit
	_       prim.Pad
}

// QueueConfig is the settings of a Queue.
type QueueConfig struct {
	Size     int  // the outside tasks that it holds at each priority
	RingSize int  // how many of those enter without a lock
	Weight   int  // its turns in a row, or its share of the time
	Limit    int  // on its running tasks, unless 0
	Evicts   bool // Replace or Evict may be called
}

// NewQueue returns an empty queue.
func (s *Set[T]) NewQueue(c QueueConfig) *Queue[T] {
	return &Queue[T]{set: s, size: c.Size, ringSize: c.RingSize, weight: c.Weight, evicts: c.Evicts, limit: int32(c.Limit)}
}

// Lane returns q's lane for a level of priority.
func (q *Queue[T]) Lane(level int) *Lane[T] {
	if l := q.lanes[level].Load(); l != nil {
		return l
	}
	return q.set.addLane(q, level)
}

// Used yields the lanes that exist, lowest priority first.
func (q *Queue[T]) Used(yield func(*Lane[T]) bool) {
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
	if q.entries() > 0 {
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
		for l := range q.Used {
			l.setPaused(paused)
		}
	}
	q.set.mu.Unlock()
	if resumed && q.entries() > 0 {
		q.set.env.Wake()
	}
}

func (q *Queue[T]) entries() int {
	n := 0
	for l := range q.Used {
		n += l.entries()
	}
	return n
}

// Len returns the number of tasks in q.
func (q *Queue[T]) Len() int {
	n := 0
	for l := range q.Used {
		n += l.Len()
	}
	return n
}

// Close refuses outside work from now on, as [Set.Close] does for all queues.
func (q *Queue[T]) Close() {
	q.set.mu.Lock()
	defer q.set.mu.Unlock()
	q.closed = true
	for l := range q.Used {
		l.advance(draining)
	}
}

// Remove lets the Set forget q, which is closed and will never have a task again.
func (q *Queue[T]) Remove() {
	q.set.mu.Lock()
	defer q.set.mu.Unlock()
	q.removed = true
	for l := range q.Used {
		l.advance(sealed)
	}
	q.set.lanes = slices.DeleteFunc(q.set.lanes, func(l *Lane[T]) bool { return l.queue == q })
}

// LaneStats describes a lane.
type LaneStats struct {
	Level                        int
	Admitted                     uint64 // ever
	Queued, Suspended, Producers int
	Full                         bool
	Time                         time.Duration // used, under Fair
}

// Stats describes l.
func (l *Lane[T]) Stats() LaneStats {
	l.line.mu.Lock()
	defer l.line.mu.Unlock()
	s := LaneStats{
		Level: l.level, Admitted: l.Position() - l.repeats,
		Queued: l.Len(), Suspended: l.suspended(), Producers: l.line.waiters.Len(), Full: !l.hasRoom(), Time: l.class.Used(),
	}
	for d := range l.deques {
		d.mu.Lock()
		s.Admitted += d.accepted
		d.mu.Unlock()
	}
	return s
}
