package runtime

import (
	"context"
	"errors"
	"sync"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/park"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// A Group runs tasks that succeed or fail together, as errgroup does. The first
// error cancels the members' context and skips those that have not started.
//
// Unlike an errgroup, it is safe to nest: a member may call Go at the limit, and
// a task may call Wait on any number of workers. And Wait's return does not
// cancel the context, so what the members submitted lives on.
type Group struct {
	// Read-only.
	parent context.Context
	q      *Queue
	opts   []task.Option

	mu      sync.Mutex       // guards all below, and each member
	ctx     *taskctx.Context // the members' parent; nil between a Wait and the next Go
	err     error
	limit   int                // negative for none
	placed  int                // members that count against the limit
	line    list.List[*member] // members that wait for a place
	jobs    list.List[*job]    // accepted members that have not ended
	members int                // those, and members on their way in
	idle    chan struct{}      // closed when members reaches 0; nil unless somebody waits
	wanted  bool               // a task is waiting: see pause.go

	held     int                     // jobs in line, as opposed to callers
	patience context.Context         // of the callers that wait for room: see sponsor.go
	rush     context.CancelCauseFunc // ends patience; both are nil until needed
}

// A member is one call of Go.
type member struct {
	group  *Group
	inLine list.Node[*member]
	job    list.Node[*job]
	placed bool
	left   bool
	turn   chan struct{} // closed to give a place to a caller that waits; nil if the job does
}

// NewGroup returns a Group without a limit. Its members get a context derived
// from ctx, and each is submitted with opts.
func (rt *Runtime) NewGroup(ctx context.Context, opts ...task.Option) *Group {
	return rt.main.NewGroup(ctx, opts...)
}

// NewGroup is [Runtime.NewGroup] for members that run in q.
func (q *Queue) NewGroup(ctx context.Context, opts ...task.Option) *Group {
	// The extra option gives every member a plan, to hang its membership on.
	g := &Group{parent: ctx, q: q, opts: append([]task.Option{{}}, opts...), limit: -1}
	if _, g.err = newPlan(opts); ctx == nil {
		g.err = errNilContext
	}
	return g
}

// SetLimit lets at most n members be queued or running at once. A negative n
// means no limit, and with 0 none starts until it is raised. It may be called
// at any time.
func (g *Group) SetLimit(n int) {
	g.mu.Lock()
	g.limit = n
	g.unlockAndPlace()
}

// Go submits fn as a member. At the limit, or if the queue is full, it waits; but
// if a task calls it, the member waits in its place. If fn is refused, that is
// the group's error.
//
// So that nesting cannot deadlock, Go stops waiting for room, and fn is accepted
// without it, if members that tasks added are waiting at the limit, or if a task in
// [Group.Wait] has no other member left to wait for.
func (g *Group) Go(fn func(context.Context) error) { g.add(fn, false) }

// TryGo is [Group.Go] that returns false in place of waiting, which is no error
// of the group's. It also returns false if fn is skipped or refused otherwise.
func (g *Group) TryGo(fn func(context.Context) error) bool { return g.add(fn, true) }

func (g *Group) add(fn func(context.Context) error, try bool) bool {
	m := &member{group: g}
	m.inLine.Value = m
	ctx, placed := m.enter(try)
	if ctx == nil {
		return false
	}
	err := m.submit(ctx, fn, placed, try)
	if try && errors.Is(err, ErrQueueFull) {
		m.leave(nil)
	} else if err != nil {
		m.leave(err)
	}
	return err == nil
}

// enter counts m in and returns its parent context, or nil if it is to be skipped.
func (m *member) enter(try bool) (ctx *taskctx.Context, placed bool) {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	m.placed = g.line.Len() == 0 && g.hasPlace()
	if g.err != nil || try && !m.placed {
		return nil, false
	}
	if m.placed {
		g.placed++
	}
	g.members++
	if g.ctx == nil {
		g.ctx = new(taskctx.Context)
		g.ctx.Init(g.parent, &g.q.shared)
	}
	return g.ctx, m.placed
}

func (m *member) submit(ctx *taskctx.Context, fn func(context.Context) error, placed, try bool) (err error) {
	g := m.group
	if fn == nil {
		return ErrNilFunc
	}
	if !placed && !park.Inside() {
		if err := m.awaitPlace(ctx); err != nil {
			g.q.books.rejected.Add(1)
			return err
		}
		placed = true
	}
	j := newJob(func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) }, nil)
	r, err := j.prepare(ctx, g.q, g.opts)
	if err != nil {
		return err
	}
	r.Try, r.Sponsor = try, m
	j.plan.member = m
	if !placed {
		j.plan.blockers = 1
	}
	defer func() { // deferred, since an observer may call Goexit once j is accepted
		if err == nil {
			m.accepted(&j.job, placed)
		}
	}()
	return j.submit(r)
}

// awaitPlace blocks a caller from outside until m has a place.
func (m *member) awaitPlace(ctx *taskctx.Context) error {
	g := m.group
	g.mu.Lock()
	m.turn = make(chan struct{})
	g.line.Push(&m.inLine)
	g.unlockAndPlace()
	select {
	case <-m.turn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-g.q.rt.life.closed:
		return ErrClosed
	}
}

// accepted records m's job, and tells it what happened while it was on its way in.
func (m *member) accepted(j *job, placed bool) {
	g := m.group
	g.mu.Lock()
	wanted := g.wanted
	if !m.left {
		m.job.Value = j
		g.jobs.Push(&m.job)
		if !placed {
			g.line.Push(&m.inLine)
			g.held++
		}
	}
	g.unlockAndPlace()
	if wanted {
		j.Want(+1)
	}
	j.skipIfCanceled()
}

// leave counts m out, with the error it ended in or was refused with.
func (m *member) leave(err error) {
	g := m.group
	defer func() {
		g.mu.Lock()
		m.left = true
		g.jobs.Remove(&m.job)
		if g.line.Remove(&m.inLine) && m.turn == nil {
			g.held--
		}
		if m.placed {
			g.placed--
		}
		if g.members--; g.members == 0 && g.idle != nil {
			close(g.idle)
			g.idle, g.wanted = nil, false
		}
		g.unlockAndPlace()
	}()
	if err != nil {
		g.fail(err)
	}
}

// fail records err and cancels the group, unless it has failed before. The
// caller is a member.
func (g *Group) fail(err error) {
	g.mu.Lock()
	if g.err != nil {
		g.mu.Unlock()
		return
	}
	g.err = err
	ctx := g.ctx
	g.mu.Unlock()
	ctx.Cancel(context.Canceled, err)
	g.skipUnstarted()
}

func (g *Group) skipUnstarted() {
	g.mu.Lock()
	jobs := g.jobs.Values()
	g.mu.Unlock()
	skipCanceled(jobs)
}

// hasPlace requires mu.
func (g *Group) hasPlace() bool { return g.limit < 0 || g.placed < g.limit }

// unlockAndPlace gives the free places to the first in line, rushes the callers
// that hold up tasks, and releases mu.
func (g *Group) unlockAndPlace() {
	var ready []*job
	for g.err == nil && g.line.Len() > 0 && g.hasPlace() {
		m := g.line.Pop().Value
		m.placed = true
		g.placed++
		if m.turn != nil {
			close(m.turn)
		} else {
			ready = append(ready, m.job.Value)
			g.held--
		}
	}
	rush := g.takeRush()
	g.mu.Unlock()
	if rush != nil {
		rush(admit.ErrRushed)
	}
	for _, j := range ready {
		future.Tell(j.unblock())
	}
}

// Wait returns the group's first error, or nil, once every member that started
// has returned and the rest have been skipped. A task that calls it lends its
// slot meanwhile. A group that has not failed may be used again.
func (g *Group) Wait() error {
	for {
		g.mu.Lock()
		ctx, err := g.ctx, g.err
		if g.members == 0 {
			g.ctx = nil
			g.mu.Unlock()
			if ctx != nil {
				ctx.Finish()
			}
			return err
		}
		if g.idle == nil {
			g.idle = make(chan struct{})
		}
		idle := g.idle
		g.mu.Unlock()
		g.waitUntil(idle, ctx)
	}
}

func (g *Group) waitUntil(idle <-chan struct{}, ctx *taskctx.Context) {
	if ctx.ParentCanEnd() {
		defer ctx.AfterParent(g.skipUnstarted)()
	}
	caller := park.Current()
	if caller != nil {
		g.mu.Lock()
		g.wanted = g.idle != nil
		jobs := g.jobs.Values()
		g.unlockAndPlace()
		for _, j := range jobs {
			j.Want(+1)
		}
	}
	park.WaitAs(caller, func() { <-idle })
}
