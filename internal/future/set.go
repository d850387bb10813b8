package future

import (
	"context"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A Set is Cells that one goroutine waits for, in the order in which they resolve.
type Set struct {
	// Read-only.
	members []member
	inside  bool // the goroutine counts as a waiter of each, until Close

	mu       prim.Mutex // guards all below
	resolved local.FIFO[int]
	next     *Cell // what the goroutine waits for, or nil
	rank     int
}

type member struct {
	node  list.Node[Listener]
	set   *Set
	cell  *Cell
	index int
}

// NewSet returns a Set of at least one Cell. The caller must Close it.
func NewSet(cells []*Cell) *Set {
	s := &Set{members: make([]member, len(cells)), inside: sched.Current().Inside()}
	for i, c := range cells {
		m := &s.members[i]
		m.set, m.cell, m.index, m.node.Value = s, c, i, m
		if !c.Listen(&m.node) {
			m.Resolved(nil)
		}
	}
	for _, c := range cells {
		if c.Task.Watch(taskctx.Parent{}); s.inside {
			AddWaiter(c.Task, +1)
		}
	}
	return s
}

// Close ends the wait for the Cells that are left.
func (s *Set) Close() {
	for i := range s.members {
		m := &s.members[i]
		if m.cell.Forget(&m.node); s.inside {
			AddWaiter(m.cell.Task, -1)
		}
	}
}

func (m *member) Resolved(*sched.Worker) Listeners {
	s := m.set
	s.mu.Lock()
	s.resolved.Push(m.index)
	next := s.next
	s.next = nil
	s.mu.Unlock()
	if next == nil {
		return Listeners{}
	}
	return next.Resolve(AnyOutcome, nil)
}

// Next returns the index of a Cell that has resolved and has not been returned,
// or ctx's error if there is none before ctx ends. There must be one left.
func (s *Set) Next(ctx context.Context) (int, error) {
	s.mu.Lock()
	if s.resolved.Len() == 0 {
		next := &Cell{Task: s}
		s.next = next
		s.mu.Unlock()
		if err := next.Wait(ctx, sched.Current()); err != nil {
			return 0, err
		}
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	return s.resolved.Pop(), nil
}

// Watch implements Task. NewSet has seen to it.
func (*Set) Watch(taskctx.Parent) {}

// AddWaiter implements Task. NewSet has seen to it.
func (*Set) AddWaiter(_ int32, next []Awaited) []Awaited { return next }

// Waiters implements Task.
func (s *Set) Waiters() *Waiters { return s.members[0].cell.Task.Waiters() }

// Raise implements Task.
func (s *Set) Raise(_ *sched.Worker, rank int, next []Awaited) []Awaited {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := len(s.members) - 1; rank > s.rank && i >= 0; i-- {
		next = append(next, s.members[i].cell.Task)
	}
	s.rank = max(s.rank, rank)
	return next
}
