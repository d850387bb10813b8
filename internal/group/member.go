package group

import (
	"errors"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

// ErrNilFunc is the error of a group that is given a nil function.
var ErrNilFunc = errors.New("pilfer: the function is nil")

// A member is one call of Go, and its job's [job.Body] and [job.Member].
type member struct {
	job.Job
	group  prim.Pointer[Group] // nil once it has ended, since a dead Entry may keep the member for long
	fn     job.MemberFunc      // nil once it has ended
	call   int64               // the number of its call of Go
	edge   wait.Edge           // from the group: see link
	ticket *gate.Ticket        // nil for as long as it has had a place; guarded by Group.mu
}

func (g *Group) newMember(fn job.MemberFunc, call int64) *member {
	m := &member{fn: fn, call: call}
	m.group.Store(g)
	return m
}

// Go submits fn as a member, and reports whether it was accepted. With try it does
// not wait, and finding no room is no error.
func (g *Group) Go(fn job.MemberFunc, try bool) bool {
	w := sched.Current()
	ctx := g.lockWithContext()
	hasPlace := g.limit == nil || g.limit.HasPlace()
	if g.failure.cause() != nil || try && !hasPlace {
		g.mu.Unlock()
		return false
	}
	call := g.entered
	g.entered++
	var ticket *gate.Ticket
	var err error
	if !hasPlace {
		ticket, err = g.awaitPlace(w, ctx)
	} else if g.limit != nil {
		g.limit.Pass()
	}
	if ticket != nil || g.opts != nil || g.failure != nil || fn == nil || ctx.ParentEnded() ||
		!g.queue.TakesBareMembers(w) || !g.laneIsShort(call) || !g.members.TryGo(w, fn, try) {
		m := g.newMember(fn, call)
		m.ticket = ticket
		return g.goAsJob(m, engine.Producer{Worker: w, Ctx: ctx, Try: try, Member: true}, err)
	}
	waited := g.idle != nil
	g.mu.Unlock()
	if g.members.Queued(); waited && ctx.ParentEnded() { // perhaps the waiter has skipped the others already
		g.skipUnstarted(ctx)
	}
	return true
}

// measureEvery is how many members follow each look at the lane's length, which takes a
// cache line from the workers.
const measureEvery = 64

// laneIsShort requires mu.
func (g *Group) laneIsShort(call int64) bool {
	if call%measureEvery == 0 {
		g.long = !g.members.LaneIsShort(call)
	}
	return !g.long
}

// goAsJob releases mu and submits m, unless its wait for a place has ended with err.
func (g *Group) goAsJob(m *member, p engine.Producer, err error) bool {
	var e *entrant
	if !p.Worker.Inside() && !p.Try { // and so it may wait for room
		e = g.addEntrant()
		p.Pass = &e.pass
	}
	told := g.unlock(future.Listeners{})
	// All three are deferred, since an observer may call Goexit.
	defer future.Tell(nil, told)
	defer func() {
		if err == nil {
			g.accepted(m)
		} else {
			g.refused(m, err, p.Try)
		}
	}()
	defer g.removeEntrant(e)
	switch {
	case err != nil:
		err = g.queue.RefuseUnprepared(&p, g.opts, err)
	case m.fn == nil:
		err = ErrNilFunc
	default:
		if err = g.queue.Prepare(p.Ctx, &p, &m.Job, m, g.opts, p.Ctx.(*taskctx.Context)); err == nil {
			if m.ticket != nil {
				m.NeedPlace()
			}
			err = g.queue.Submit(&p, &m.Job)
		}
	}
	return err == nil
}

// accepted tells m what has happened to the group while it was on its way in.
func (g *Group) accepted(m *member) {
	g.mu.Lock()
	var linked wait.Change
	if m.ticket == nil || !m.ticket.InLine() {
		linked = g.link(m)
	}
	mayHaveSkipped := g.failure.cause() != nil || g.idle != nil
	g.mu.Unlock()
	if g.applyLink(m, linked); mayHaveSkipped {
		m.ContextEnded()
	}
}

// link has the group wait for m, unless it does already or m has ended.
//
// It does not wait for a member in line, who needs nothing but that others end. A task
// that waits for a place therefore has only as many members to lend to as there are places.
func (g *Group) link(m *member) wait.Change {
	node := g.members.Node()
	linked := node.Link(&m.edge, m)
	if m.HasEnded() { // perhaps too early for Ended to unlink it
		return node.Unlink(&m.edge)
	}
	return linked
}

// applyLink applies the result of link. If m waits already, that may have closed a cycle
// through a caller of Go, who must then give way.
func (g *Group) applyLink(m *member, linked wait.Change) {
	linked.Apply()
	if node := g.members.Node(); node.Claim()&wait.Gated != 0 {
		node.Deadlocks(new(wait.Edge), m)
	}
}

func (g *Group) refused(m *member, err error, try bool) {
	defer func() { future.Tell(nil, g.leave(m)) }()
	if !try || !errors.Is(err, admit.ErrFull) {
		g.fail(m.call, err)
	}
}

// Call implements [job.Body].
func (m *member) Call(w *sched.Worker) error {
	g := m.group.Load()
	g.link(m).Apply() // before it can wait, though its Go may not have got so far
	g.members.TaskContext().SetBusy()
	return m.fn(w.Context())
}

// Ended implements [job.Body].
func (m *member) Ended(by *sched.Worker, _ task.Outcome, err error) future.Listeners {
	g := m.group.Swap(nil)
	m.fn = nil
	g.members.Node().Unlink(&m.edge) // a Claim on m no longer matters
	m.ReleaseContext()
	return g.end(m, m.call, by, err)
}

// end follows the end of a member. m is nil for a bare one.
func (g *Group) end(m *member, call int64, by *sched.Worker, err error) future.Listeners {
	if err == nil {
		return g.leave(m)
	}
	defer func() { future.Tell(by, g.leave(m)) }() // deferred, since failing leads to callbacks
	g.fail(call, err)
	return future.Listeners{}
}

// leave counts m, or a bare member, as gone. It returns who is to hear of that.
//
// The context may have got its first child since the quota was set. Then the last member must
// mark it as idle, and so an endless quota will not do.
func (g *Group) leave(m *member) (passed future.Listeners) {
	left := g.left.Add(1)
	if left <= usedUp && (!endless(left) || !g.members.TaskContext().HasChildren()) {
		return passed
	}
	if g.mu.Lock(); left > usedUp {
		g.settled++
		if g.limit != nil && m != nil {
			passed = g.limit.Leave(m.ticket)
		} else if g.limit != nil {
			passed = g.limit.Leave(nil)
		}
	}
	return g.unlock(passed)
}

// Left implements [job.Group].
func (g *Group) Left(by *sched.Worker, err error) future.Listeners { return g.end(nil, 0, by, err) }

// NewMember implements [job.Group].
func (g *Group) NewMember(fn job.MemberFunc) job.Body { return g.newMember(fn, 0) }

// Adopt implements [job.Group].
func (g *Group) Adopt(body job.Body) { g.accepted(body.(*member)) }
