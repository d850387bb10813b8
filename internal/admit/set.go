// Package admit decides which tasks are let in and which starts next.
//
// A [Lane] holds the tasks of one queue at one priority. A [Queue] is
// up to four lanes with a weight, a pause and a limit on running tasks. A [Set]
// is all the queues of a runtime, and a [Picker] chooses among their lanes for
// one slot. Tasks are opaque values here: the package is tested without a
// scheduler, through [Env].
package admit

import (
	"errors"
	"sync/atomic"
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

// Env is what lanes need of their surroundings. Wake may be called under Set.mu or a lock
// of the caller's, and the others under any lock of this package.
type Env struct {
	// Wake is called after a task has become available.
	Wake func()
	Now  func() time.Duration
	// Slots returns the number of slots.
	Slots func() int
	// Busy reports whether any task may be waiting for a producer: one that has started, or
	// one in line behind a producer that has its key or its place. It is seldom called.
	Busy func() bool
	// Tenanted is told +1 when a queue gets its first task with a tenant, and -1 when the
	// last has left. Time need be charged to accounts only in between.
	Tenanted func(delta int)
}

// charged returns how many of so many suspended tasks take up room. As many as there
// are slots do not, as they would not if they had blocked and kept their slots.
func (e *Env) charged(suspended int64) int {
	if suspended == 0 {
		return 0
	}
	return max(int(suspended)-e.Slots(), 0)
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
	env      Env
	policy   Policy
	ageStep  time.Duration
	readyAt  func(T) time.Duration
	fairness *fairness[T] // nil unless the policy is Fair

	active  activeSet[T]
	pickers atomic.Uint32 // ever made; anyone adds

	lanes prim.Pointer[[]*Lane[T]] // active or not; written under mu

	mu        prim.Mutex // guards all below, and each Queue's state; taken before any lane's lock
	phase     phase
	lanesMade uint64
}

// NewSet returns a Set without queues. Under Ageing, a wait of ageStep is worth one
// level, and readyAt tells when a task began to wait.
func NewSet[T any](env Env, policy Policy, ageStep time.Duration, readyAt func(T) time.Duration) *Set[T] {
	s := &Set[T]{env: env, policy: policy, ageStep: ageStep, readyAt: readyAt}
	if policy == Fair {
		s.fairness = newFairness[T]()
	}
	s.lanes.Store(new([]*Lane[T]))
	s.active.roster.Store(new(roster[T]))
	return s
}

// Pending reports whether a Picker could return a task now.
func (s *Set[T]) Pending() bool {
	for _, l := range s.active.all {
		if l.ready() {
			return true
		}
	}
	return false
}

// Empty reports whether no lane has an entry, startable or not.
func (s *Set[T]) Empty() bool {
	for _, l := range *s.lanes.Load() {
		l.line.mu.Lock()
		entries := l.entries()
		l.line.mu.Unlock()
		if entries > 0 {
			return false
		}
	}
	return true
}

// Close refuses outside work from now on, and wakes waiting producers with
// ErrClosed. Once it returns, every outside task that will ever be accepted is
// in a lane or has been taken from one.
func (s *Set[T]) Close() { s.advance(draining) }

// Seal refuses all work from now on. A [Lane.Sweep] after it finds every task that is left.
func (s *Set[T]) Seal() { s.advance(sealed) }

func (s *Set[T]) advance(p phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase = max(s.phase, p)
	for _, l := range *s.lanes.Load() {
		l.advance(p)
	}
}

// addLane returns q's lane at level, making it if nobody else has.
func (s *Set[T]) addLane(q *Queue[T], level int) *Lane[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := q.lanes[level].Load(); l != nil {
		return l
	}
	l := newLane(q, level)
	s.lanesMade++
	if l.advance(max(s.phase, q.phase)); q.phase != sealed {
		s.lanes.Store(new(append(*s.lanes.Load(), l))) // readers of the old slice never see the new element
	}
	l.setPaused(q.paused)
	q.lanes[level].Store(l)
	return l
}
