// Package admit decides which tasks are let in and which starts next.
//
// A [Lane] holds the tasks of one queue at one priority, in order. A [Queue] is
// up to four lanes with a weight, a pause and a limit on running tasks. A [Set]
// is all the queues of a runtime, and a [Picker] chooses among their lanes for
// one slot. Tasks are opaque values here: the package is tested without a
// scheduler, through [Env].
package admit

import (
	"errors"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// The refusals of [Lane.Admit].
var (
	ErrFull   = errors.New("pilfer: queue is full")
	ErrClosed = errors.New("pilfer: runtime is closed")
)

// The levels of priority.
const (
	Low = iota
	Normal
	High
	Immediate
	Levels
)

// Env is what lanes need of their surroundings. Only Now is called under a lock.
type Env struct {
	// Wake is called after a task has become available.
	Wake func()
	// Inside reports whether the caller is a task, and so must not wait for room.
	Inside func() bool
	// Own reports whether the caller is a task that a shutdown is draining.
	Own func() bool
	Now func() time.Duration
}

// A phase says who is still let in.
type phase uint8

const (
	open     phase = iota
	draining       // the runtime's own tasks, and tasks accepted earlier
	sealed         // nobody
)

// A Set is the queues that share a scheduler.
type Set[T any] struct {
	// Read-only.
	env     Env
	policy  Policy
	ageStep time.Duration

	// Lanes are made on first use and never removed. Written under mu.
	levels [Levels]prim.Pointer[[]*Lane[T]]
	only   prim.Pointer[Lane[T]] // the one lane, while there is no other

	mu    prim.Mutex // guards what follows, and Queue.paused; taken before any Lane.mu
	lanes []*Lane[T]
	phase phase
}

// NewSet returns a Set without queues. Under Ageing, a wait of ageStep is worth one level.
func NewSet[T any](env Env, policy Policy, ageStep time.Duration) *Set[T] {
	s := &Set[T]{env: env, policy: policy, ageStep: ageStep}
	for level := range s.levels {
		s.levels[level].Store(new([]*Lane[T]))
	}
	return s
}

// Pending reports whether a Picker could return a task now.
func (s *Set[T]) Pending() bool { return s.topLevel() >= 0 }

// topLevel returns the highest level with a task that could start, or -1.
func (s *Set[T]) topLevel() int {
	for level := Levels - 1; level >= 0; level-- {
		for _, l := range *s.levels[level].Load() {
			if l.ready() {
				return level
			}
		}
	}
	return -1
}

// Empty reports whether no lane holds a task, startable or not.
func (s *Set[T]) Empty() bool {
	for level := range s.levels {
		for _, l := range *s.levels[level].Load() {
			if l.Len() > 0 {
				return false
			}
		}
	}
	return true
}

// Close refuses outside work from now on, and wakes waiting producers with
// ErrClosed. Once it returns, every outside task that will ever be accepted is
// in a lane or has been taken from one.
func (s *Set[T]) Close() { s.advance(draining) }

// Seal refuses all work from now on, and returns what the lanes held.
func (s *Set[T]) Seal() []T {
	var removed []T
	for _, l := range s.advance(sealed) {
		removed = l.clear(removed)
	}
	return removed
}

func (s *Set[T]) advance(p phase) []*Lane[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase = max(s.phase, p)
	for _, l := range s.lanes {
		l.advance(p)
	}
	return s.lanes
}

// addLane returns q's lane at level, making it if nobody else has.
func (s *Set[T]) addLane(q *Queue[T], level int) *Lane[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := q.lanes[level].Load(); l != nil {
		return l
	}
	l := newLane(q)
	l.advance(s.phase)
	l.setPaused(q.paused)

	s.lanes = append(s.lanes, l)
	peers := append(*s.levels[level].Load(), l) // readers of the old slice never see the new element
	s.levels[level].Store(&peers)
	if len(s.lanes) == 1 {
		s.only.Store(l)
	} else {
		s.only.Store(nil)
	}
	q.lanes[level].Store(l) // last, so that no task enters a lane that Pickers cannot see
	return l
}
