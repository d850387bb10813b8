package future

import (
	"context"
	"errors"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// A Set is Cells that one goroutine waits for, in the order in which they resolve.
//
// If that goroutine is a task, it lends to them from NewSet until Close, and not only
// within Next, which would take time in proportion to their number for each.
type Set struct {
	wait.Relay // has an Edge to each Cell's Task

	// The goroutine's alone.
	members  []member
	pool     *Waiters
	lender   *wait.Node
	lent     wait.Edge // from lender to the Set
	witness  int       // see deadlocks
	stuck    bool      // none that is left can ever resolve
	returned int       // all members below this have been

	mu       prim.Mutex // guards all below
	resolved local.FIFO[int]
	next     *Cell // what the goroutine waits for, or nil
}

type member struct {
	node  list.Node[Listener]
	edge  wait.Edge
	set   *Set
	cell  *Cell // nil once Next has returned it
	index int
}

// NewSet returns a Set of at least one Cell. The caller must Close it.
func NewSet(cells []*Cell) *Set {
	s, w := &Set{members: make([]member, len(cells)), pool: cells[0].Task.Waiters()}, sched.Current()
	for i, c := range cells {
		m := &s.members[i]
		m.set, m.cell, m.index, m.node.Value, m.edge.Kind = s, c, i, m, wait.NeedsAny
		if !c.Listen(&m.node) {
			m.Resolved(nil)
		}
	}
	for i, c := range cells {
		if c.Task.Watch(taskctx.Parent{}); w.Inside() {
			s.Node().Link(&s.members[i].edge, c.Task).Apply()
		}
	}
	if w.Inside() {
		s.lent.Kind = wait.Lends
		s.lender = Link(w, &s.lent, s)
		s.lender.Deadlocks(&s.lent, s) // for the waits that must give way
	}
	return s
}

// Close ends the wait for the Cells that are left.
func (s *Set) Close() {
	s.lender.Unlink(&s.lent).Apply()
	for i := range s.members {
		s.drop(&s.members[i])
	}
}

// drop lets go of m's Cell, and with that of its result.
func (s *Set) drop(m *member) {
	if m.cell != nil {
		m.cell.Forget(&m.node)
		s.Node().Unlink(&m.edge).Apply()
		m.cell = nil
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

// Next returns the index of a Cell that has resolved and has not been returned, or
// ctx's error if there is none before ctx ends. There must be one left. If none of them
// can ever resolve, it returns the first, for which a wait reports the deadlock.
func (s *Set) Next(ctx context.Context) (int, error) {
	for {
		i, next := s.poll()
		if next != nil {
			err := wait.ErrDeadlock
			if !s.stuck {
				err = next.Wait(ctx, sched.Current())
			}
			switch {
			case err == nil:
				continue
			case !errors.Is(err, wait.ErrDeadlock):
				return 0, err
			}
			for s.members[s.returned].cell == nil {
				s.returned++
			}
			i = s.returned
		}
		if s.members[i].cell != nil {
			s.drop(&s.members[i])
			return i, nil
		}
	}
}

// deadlocks is [wait.Node.Deadlocks] for the wait e in Next. One member that may still
// resolve is proof enough that there is none, so a Next need not search them all.
func (s *Set) deadlocks(from *wait.Node, e *wait.Edge) bool {
	for ; s.witness < len(s.members); s.witness++ {
		if c := s.members[s.witness].cell; c != nil && !from.Deadlocks(e, c.Task) {
			return false
		}
	}
	s.witness, s.stuck = 0, from.Deadlocks(e, s) // some may have come free since they were passed over
	return s.stuck
}

// poll returns the index of a Cell that has resolved, or else a Cell that resolves when one does.
func (s *Set) poll() (int, *Cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resolved.Len() > 0 {
		return s.resolved.Pop(), nil
	}
	s.next = &Cell{Task: s}
	return 0, s.next
}

// Watch implements Task. NewSet has seen to it.
func (*Set) Watch(taskctx.Parent) {}

// Waiters implements Task.
func (s *Set) Waiters() *Waiters { return s.pool }
