package group

import (
	"context"
	"errors"
	"slices"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// ErrNilFunc is the error of a group that is given a nil function.
var ErrNilFunc = errors.New("pilfer: the function is nil")

// A member is one call of Go, and its job's [job.Body] and [job.Member].
type member struct {
	job.Job
	group *Group
	fn    func(context.Context) error // nil once it has ended
	wait  *limitWait                  // nil unless it has had to wait at the limit; guarded by Group.mu
}

// keptEnded is how many ended members a group may keep, about 160 KB. Looking for
// them takes their cache lines from the workers, so a group of this size never does.
const keptEnded = 1024

// Go submits fn as a member, and reports whether it was accepted. With try it does
// not wait, and finding no room is no error.
func (g *Group) Go(fn func(context.Context) error, try bool) bool {
	w := sched.Current()
	ctx := g.lockWithContext()
	placed := g.hasPlaceFor(w)
	if g.err != nil || try && !placed {
		g.mu.Unlock()
		return false
	}
	if placed && g.opts == nil && fn != nil && !ctx.ParentEnded() && g.bare.TryGo(w, fn, g.entered, try) {
		g.entered++
		waited := g.idle != nil
		g.unlock()
		g.bare.Queued(waited && g.awaited.Load())
		if waited && ctx.ParentEnded() { // perhaps the waiter has skipped the others already
			g.skipUnstarted()
		}
		return true
	}
	return g.goAsJob(&member{group: g, fn: fn}, w, placed, try)
}

// goAsJob releases mu.
func (g *Group) goAsJob(m *member, w *sched.Worker, placed, try bool) bool {
	ctx := g.ctx
	g.entered++
	if !placed {
		g.unplace(m)
	}
	g.mu.Unlock()

	var err error
	defer func() { // deferred, since an observer may call Goexit once the job is accepted
		if err == nil {
			g.mu.Lock()
			m.list(w)
		} else {
			m.refused(err, try)
		}
	}()
	if m.fn == nil {
		err = ErrNilFunc
	} else {
		err = m.submit(&engine.Producer{Worker: w, Ctx: ctx, Try: try, Member: true}, ctx, placed)
	}
	return err == nil
}

func (m *member) submit(p *engine.Producer, ctx *taskctx.Context, placed bool) error {
	g := m.group
	if !placed && !p.Worker.Inside() {
		if err := m.awaitPlace(ctx); err != nil {
			return g.queue.Refuse(err)
		}
		placed = true
	}
	if err := g.queue.PrepareMember(p, &m.Job, m, g.opts, ctx); err != nil {
		return err
	}
	if !placed {
		m.AddPrerequisite()
	}
	return g.queue.Submit(p, &m.Job)
}

// list adds the accepted m to the members, releases mu, and tells m what happened
// while it was on its way in.
func (m *member) list(w *sched.Worker) {
	g := m.group
	if len(g.members) == cap(g.members) && len(g.members) >= keptEnded {
		g.members = slices.DeleteFunc(g.members, (*member).HasEnded)
		g.members = append(make([]*member, 0, max(2*len(g.members), keptEnded)), g.members...)
	}
	g.members = append(g.members, m)
	if g.limit != nil {
		g.joinLine(m)
	}
	failed, waited, awaited, rank := g.err != nil, g.idle != nil, g.awaited.Load(), int(g.rank)
	g.unlock()
	if rank > 0 {
		future.Raise(m, w, rank)
	}
	if awaited {
		future.AddWaiter(m, +1)
	}
	if failed || waited {
		m.ContextEnded()
	}
}

func (m *member) refused(err error, try bool) {
	g := m.group
	defer func() {
		g.mu.Lock()
		future.Tell(nil, g.leaveLocked(m, nil))
	}()
	if !try || !errors.Is(err, admit.ErrFull) {
		g.fail(err)
	}
}

// Call implements [job.Body].
func (m *member) Call(w *sched.Worker) error { return m.fn(w.Context()) }

// Ended implements [job.Body].
func (m *member) Ended(by *sched.Worker, _ task.Outcome, err error) future.Listeners {
	m.fn = nil
	return m.group.end(m, by, err)
}

// end follows the end of a member. m is nil for a bare one.
func (g *Group) end(m *member, by *sched.Worker, err error) future.Listeners {
	if err != nil {
		defer func() { future.Tell(by, g.leave(m, by)) }() // failing leads to callbacks
		g.fail(err)
		return future.Listeners{}
	}
	return g.leave(m, by)
}

func (g *Group) leave(m *member, by *sched.Worker) future.Listeners {
	if m != nil && g.wakeAt.Load() == anyEnd { // m may be without a place
		g.mu.Lock()
		return g.leaveLocked(m, by)
	}
	ctx := g.bare.Context().(*taskctx.Context)
	left := g.left.Add(1)
	switch at := g.wakeAt.Load(); {
	case at != 0 && left >= at:
		g.mu.Lock()
		return g.applyAndUnlock(by)
	case at == 0 && ctx.HasChildren():
		g.mu.Lock()
		last := g.pending() == 0 && g.cleanup == nil
		g.mu.Unlock()
		if last {
			g.finishWhenCollected(ctx)
		}
	}
	return future.Listeners{}
}

// leaveLocked releases mu.
func (g *Group) leaveLocked(m *member, by *sched.Worker) future.Listeners {
	g.forgetPlace(m)
	g.left.Add(1)
	return g.applyAndUnlock(by)
}

// Awaited implements [job.Member].
func (m *member) Awaited() bool { return m.group.awaited.Load() }

// bareMembers is a Group as the [engine.Group] of its members without jobs.
type bareMembers Group

func (b *bareMembers) Left(by *sched.Worker, err error) future.Listeners {
	return (*Group)(b).end(nil, by, err)
}

func (b *bareMembers) NewMember(fn engine.MemberFunc) (*job.Job, job.Body) {
	m := &member{group: (*Group)(b), fn: fn}
	return &m.Job, m
}

func (b *bareMembers) Adopt(body job.Body) {
	b.mu.Lock()
	body.(*member).list(nil)
}

func (b *bareMembers) Awaits(n *list.Node[*future.Cell], waiting bool) {
	b.mu.Lock()
	if waiting {
		b.waits.Push(n)
	} else {
		b.waits.Remove(n)
	}
	b.mu.Unlock()
}
