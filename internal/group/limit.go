package group

// The limit.
//
// It is a Gate, in which a member has a place while it may be queued or running. At the
// limit the caller of Go stands in line, which is what keeps a producer from running ahead.
//
// But a place comes free only when a member ends. If a member waits for the caller, or is
// the caller, that may be never. The wait graph tells: the caller waits for the group, and
// if that closes a cycle, now or later, it gives way. Its member then stands in line in its
// stead, as a deferred job.

import (
	"errors"
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// SetLimit lets at most n members have a place, or any number if n is negative.
func (g *Group) SetLimit(n int) {
	if g.IsZero() { // and so can have no members
		return
	}
	g.mu.Lock()
	future.Tell(nil, g.unlock(g.gate().SetLimit(n)))
}

// gate returns the limit, making one that admits any number if there is none. It requires mu.
func (g *Group) gate() *gate.Gate {
	if g.limit == nil {
		g.limit = gate.New(g.setQuota(math.MaxInt)) // so each member that it counts takes the lock as it ends
	}
	return g.limit
}

// A caller is a call of Go that stands in line. It waits for its place as for a future, so
// the member that frees the place also hands it a worker. In the wait graph, a task waits for
// its caller, and that for the group.
type caller struct {
	wait.Relay
	group   *Group // read-only
	drained bool   // read-only: it is a task that a shutdown drains
	ticket  gate.Ticket
	refusal list.Node[future.Listener] // of [job.Queue.Refusing]
	toGroup wait.Edge
	woken   prim.Bool // set by whoever resolves cell
	cell    future.Cell
}

// Watch implements [future.Task].
func (*caller) Watch(taskctx.Parent) {}

// Waiters implements [future.Task].
func (c *caller) Waiters() *future.Waiters { return c.group.Waiters() }

const (
	// A Claim takes up to a microsecond to reach each member and come back. Under a limit
	// above lendAtOnce, a caller therefore first waits lendAfter for each place, which keeps
	// that cost to a tenth of its wait. As a rule a place comes free sooner.
	lendAtOnce = 32
	lendAfter  = 10 * time.Microsecond
)

// lend passes the task's Claim on to the group. If it comes after the task's wait, there is none to pass.
func (c *caller) lend() {
	c.Node().Link(&c.toGroup, c.group).Apply()
	c.Node().Deadlocks(new(wait.Edge), c.group) // for GiveWay
}

func (c *caller) wake(err error) future.Listeners {
	if c.woken.Swap(true) {
		return future.Listeners{}
	}
	return c.cell.Resolve(future.AnyOutcome, err)
}

// Passed implements [gate.Owner].
func (c *caller) Passed(_ *sched.Worker, err error) future.Listeners { return c.wake(err) }

// GiveWay implements [wait.Yielder].
func (c *caller) GiveWay() { future.Tell(nil, c.wake(nil)) }

// Resolved says that the queue refuses outside work from now on.
func (c *caller) Resolved(*sched.Worker) future.Listeners {
	if !c.drained {
		return c.wake(admit.ErrClosed)
	}
	c.group.mu.Lock()
	return c.group.unlock(future.Listeners{})
}

// sleep returns nil once c has a place or has given way, or else why it is refused.
func (c *caller) sleep(w *sched.Worker, ctx *taskctx.Context, limit int) error {
	q := &c.group.queue.Queue
	if c.drained { // which the closing of a named queue does not concern
		q = q.Runtime.Main
	}
	if c.refusal.Value = c; q.Refusing.Listen(&c.refusal) {
		defer q.Refusing.Forget(&c.refusal)
	} else {
		future.Tell(nil, c.Resolved(nil))
	}
	if w.Inside() {
		defer func() { c.Node().Unlink(&c.toGroup).Apply() }()
		if limit <= lendAtOnce {
			c.lend()
		} else {
			defer prim.AfterFunc(time.Duration(min(limit, math.MaxInt32))*lendAfter, c.lend).Stop()
		}
	}
	_ = c.cell.WaitAs(wait.Edge{Kind: wait.StandsInLine}, ctx.Parent(), w)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.cell.Resolved() && errors.Is(c.cell.Err(), admit.ErrClosed):
		return admit.ErrClosed
	}
	return nil
}

// awaitPlace requires mu, but releases it meanwhile. It returns nothing once the caller's
// member has a place, and otherwise a Ticket: to stand in line with, or with an error only
// to leave with. w is the calling Worker, or nil.
func (g *Group) awaitPlace(w *sched.Worker, ctx *taskctx.Context) (ticket *gate.Ticket, err error) {
	hasPlace := false
	if !g.mustGiveWay(w) {
		c := &caller{group: g, drained: w.Serves(g.queue.Runtime.Sched)}
		c.cell.Task, c.toGroup.Kind = c, wait.Lends
		g.limit.Enter(&c.ticket, c)
		limit := g.limit.Limit()
		g.unlockAndTell()
		err = c.sleep(w, ctx, limit)
		g.mu.Lock()
		if hasPlace = g.limit.Withdraw(&c.ticket); hasPlace {
			err = nil
		}
	}
	switch {
	case hasPlace:
	case err == nil && g.keyed(): // it will wait for its key, and must not stand in two lines that differ in order
		g.limit.Pass()
	default:
		ticket = new(gate.Ticket)
	}
	return ticket, err
}

// mustGiveWay reports whether w, which may be nil, works for a task that cannot wait for a
// place. One is a member of g, which spares a group that feeds itself the search for a
// cycle. Another holds one of the places of g's own queue under MaxConcurrent, which the
// members may need. The wait graph does not follow those.
func (g *Group) mustGiveWay(w *sched.Worker) bool {
	if !w.Inside() {
		return false
	}
	for t := w.Task(); t != nil && g.queue.Lanes.Limited(); t = t.Caller() {
		if job.QueueOf(t) == &g.queue.Queue {
			return true
		}
	}
	m, ok := w.Task().Traits.(*member)
	return ok && m.group.Load() == g || w.Task().Node() == g.Node()
}

func (g *Group) keyed() bool { return g.opts != nil && g.opts.Key != "" }

// Draining implements [job.Member].
func (m *member) Draining() {
	if g := m.group.Load(); g != nil {
		g.review()
	}
}

// ReleasePlace implements [job.Member]: a member that waits for another attempt gives up its
// place. One with a key keeps it, lest it go to a member that waits for that key.
func (m *member) ReleasePlace() bool {
	g := m.group.Load()
	if g.keyed() {
		return false
	}
	g.mu.Lock()
	passed := g.gate().Leave(m.ticket)
	m.ticket = new(gate.Ticket)
	future.Tell(nil, g.unlock(passed))
	return true
}

// RequestPlace implements [job.Member].
func (m *member) RequestPlace(by *sched.Worker) future.Listeners {
	g := m.group.Load()
	if g == nil {
		return future.Listeners{}
	}
	g.mu.Lock()
	switch {
	case m.HasEnded(): // and so has left, or is about to
		g.mu.Unlock()
		return future.Listeners{}
	case g.limit.Enter(m.ticket, m):
		g.mu.Unlock()
		return m.Passed(by, nil)
	}
	unlinked := g.members.Node().Unlink(&m.edge)
	told := g.unlock(future.Listeners{})
	unlinked.Apply()
	if ctx := g.members.TaskContext(); ctx.Err() != nil { // skipUnstarted may have found it in neither place
		return future.Join(told, m.Placed(by, job.ContextError(ctx)))
	}
	return told
}

// Passed implements [gate.Owner].
func (m *member) Passed(by *sched.Worker, err error) future.Listeners {
	if g := m.group.Load(); g != nil && err == nil {
		g.applyLink(m, g.link(m))
		if ctx := g.members.TaskContext(); ctx.Err() != nil { // as above
			err = job.ContextError(ctx)
		}
	}
	return m.Placed(by, err)
}
