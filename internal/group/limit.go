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
	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// SetLimit lets at most n members have a place, or any number if n is negative.
func (g *Group) SetLimit(n int) {
	g.mu.Lock()
	future.Tell(nil, g.unlockLimit(g.gate().SetLimit(n)))
}

// gate returns the limit, making one that admits any number if there is none. It requires mu.
func (g *Group) gate() *gate.Gate {
	if g.limit == nil {
		g.limit = gate.New(int(g.entered - g.left.Or(limited)))
		g.wakeAt.Store(anyEnd)
	}
	return g.limit
}

// unlockLimit is unlock after a change at the Gate, through which passed have got. A
// shutdown would wait in vain for those in line under a limit of 0, so it turns them away.
func (g *Group) unlockLimit(passed future.Listeners) future.Listeners {
	if g.limit.Limit() == 0 && g.queue.Runtime.Closing.Load() {
		passed = future.Join(passed, g.limit.TurnAway(nil, job.ErrShutDown))
	}
	return future.Join(passed, g.unlock())
}

// leaveLimit follows the counting of m, or of a bare member, as gone. It releases mu.
func (g *Group) leaveLimit(m *member) future.Listeners {
	var ticket *gate.Ticket
	if m != nil {
		ticket = m.ticket
	}
	if ctx := g.ctx; g.idle == nil && g.pending() == 0 && g.cleanup == nil && ctx != nil && ctx.HasChildren() {
		defer g.finishWhenCollected(ctx)
	}
	return g.unlockLimit(g.limit.Leave(ticket))
}

// turnAway ends with err the wait of all who stand in line.
func (g *Group) turnAway(err error) {
	var refused future.Listeners
	if g.mu.Lock(); g.limit != nil {
		refused = g.limit.TurnAway(nil, err)
	}
	g.mu.Unlock()
	future.Tell(nil, refused)
}

// A caller is a call of Go that stands in line.
type caller struct {
	group  *Group
	ticket gate.Ticket
	edge   wait.Edge
	woken  *admit.Latch
}

func (c *caller) Node() *wait.Node { return c.group.members.Node() }
func (c *caller) ClaimChanged()    { c.group.members.ClaimChanged() }
func (c *caller) GiveWay()         { c.woken.Open() }

func (c *caller) Passed(*sched.Worker, error) future.Listeners {
	c.woken.Open()
	return future.Listeners{}
}

// awaitPlace releases mu, and returns once m has a place, or has a Ticket with which it is
// to wait for one by itself, or is refused. w is the calling Worker, or nil.
func (g *Group) awaitPlace(m *member, w *sched.Worker, ctx *taskctx.Context) (err error) {
	hasPlace := false
	if !g.isMember(w) {
		c := &caller{group: g, woken: admit.NewLatch()}
		g.limit.Enter(&c.ticket, c)
		future.Tell(nil, g.unlockLimit(future.Listeners{}))
		err = c.sleep(w, ctx)
		g.mu.Lock()
		if hasPlace = g.limit.Withdraw(&c.ticket); hasPlace {
			err = nil
		} else if c.ticket.Err() == job.ErrShutDown { //nolint:errorlint // This very value.
			err = admit.ErrClosed
		}
	}
	switch {
	case hasPlace:
	case err == nil && g.keyed(): // it will wait for its key, and must not stand in two lines that differ in order
		g.limit.Pass()
	default:
		m.ticket = new(gate.Ticket)
	}
	g.unlock() // m is left
	return err
}

// isMember reports whether w, which may be nil, works for a member of g. That spares a
// group that feeds itself the search for a cycle.
func (g *Group) isMember(w *sched.Worker) bool {
	if !w.Inside() {
		return false
	}
	m, ok := w.Task().Traits.(*member)
	return ok && m.group.Load() == g || w.Task().Traits == &g.members
}

// sleep returns nil once c is woken, or else why it is refused.
func (c *caller) sleep(w *sched.Worker, ctx *taskctx.Context) error {
	g := c.group
	if w.Inside() {
		c.edge.Own = wait.Gated
		from := future.Link(w, &c.edge, c)
		defer func() { from.Unlink(&c.edge).Apply() }()
		from.Deadlocks(&c.edge, c) // for GiveWay
	}
	closed := g.queue.Lanes.Door().Closed()
	drained := w.Serves(g.queue.Runtime.Sched)
	if drained { // it goes on, but a limit of 0 must hear of the shutdown
		closed = g.queue.Runtime.Main.Lanes.Door().Closed()
	}
	for !c.woken.IsOpen() {
		sleep := func() { prim.WaitAny(c.woken.Done(), ctx.Done(), closed) }
		if w != nil {
			w.Block(sleep)
		} else {
			sleep()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !prim.IsClosed(closed):
		case !drained:
			return admit.ErrClosed
		default:
			closed = nil
			g.draining()
		}
	}
	return ctx.Err()
}

func (g *Group) keyed() bool { return g.opts != nil && g.opts.Key != "" }

func (g *Group) draining() {
	if g.mu.Lock(); g.limit == nil {
		g.mu.Unlock()
		return
	}
	future.Tell(nil, g.unlockLimit(future.Listeners{}))
}

// Draining implements [job.Member].
func (m *member) Draining() {
	if g := m.group.Load(); g != nil {
		g.draining()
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
	future.Tell(nil, g.unlockLimit(passed))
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
	told := g.unlockLimit(future.Listeners{})
	unlinked.Apply()
	if ctx := m.Context(); ctx.Err() != nil { // skipUnstarted may have found it in neither place
		return future.Join(told, m.Placed(by, job.ContextError(ctx)))
	}
	return told
}

// Passed implements [gate.Owner].
func (m *member) Passed(by *sched.Worker, err error) future.Listeners {
	if g := m.group.Load(); g != nil && err == nil {
		g.link(m).Apply()
		if ctx := m.Context(); ctx.Err() != nil { // as above
			err = job.ContextError(ctx)
		}
	}
	return m.Placed(by, err)
}
