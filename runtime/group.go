package runtime

import (
	"context"

	"github.com/pilfer/pilfer/internal/group"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/task"
)

// A Group runs tasks, its members, that succeed or fail together. Make one with
// [Runtime.NewGroup]. The first error cancels the members' context and skips those that
// have not started, unless [Group.KeepGoing] has been called.
//
// Groups may nest, and a member may call Go even at the limit. The return of Wait does
// not cancel the context, so what the members have submitted lives on. For the exact
// behaviour of golang.org/x/sync/errgroup, use package runtime/errgroup instead.
type Group struct{ g group.Group }

// NewGroup returns a Group without a limit. Its members get a context derived
// from ctx, and each is submitted with opts.
func (rt *Runtime) NewGroup(ctx context.Context, opts ...task.Option) *Group {
	return rt.main.NewGroup(ctx, opts...)
}

// NewGroup is [Runtime.NewGroup] for members that run in q.
func (q *Queue) NewGroup(ctx context.Context, opts ...task.Option) *Group {
	spec, err := job.Options(opts)
	if ctx == nil {
		ctx, err = context.Background(), errNilContext
	}
	g := new(Group)
	g.g.Init(ctx, q.q, spec, err)
	return g
}

// SetLimit lets at most n members be queued or running at once. One that waits
// for a retry does not count. A negative n means no limit, and with 0 none starts
// until it is raised. It may be called at any time.
func (g *Group) SetLimit(n int) { g.g.SetLimit(n) }

// KeepGoing makes errors cancel nothing: all members run, and [Group.Wait] joins their
// errors in the order of the calls of Go. It panics if it is called after the first Go.
func (g *Group) KeepGoing() { g.made().KeepGoing() }

// Go submits fn as a member. If fn is refused, that is an error of the group's.
//
// At the limit Go waits for a place, and a task lends its worker meanwhile. But a
// member of the group, or a task that a member waits for, might then wait for ever. For
// those, and for a task of the group's own queue if that has a MaxConcurrent, Go returns
// at once, and fn waits in line.
//
// If the queue is full, Go does as [Submit] does.
func (g *Group) Go(fn func(context.Context) error) { g.made().Go(fn, false) }

// TryGo is [Group.Go] that returns false in place of waiting, which is no error
// of the group's. It also returns false if fn is skipped or refused otherwise.
func (g *Group) TryGo(fn func(context.Context) error) bool { return g.made().Go(fn, true) }

// Context returns the members' context, for the code that feeds them. The first
// error cancels it, and is its cause. After a Wait that returns nil, the group goes
// on with a new one.
func (g *Group) Context() context.Context { return g.made().Context() }

// Wait returns the group's first error, or nil, once every member that started
// has returned and the rest have been skipped. A task that calls it lends its
// worker meanwhile. A group that has not failed may be used again.
//
// If the group's context was canceled from outside, a member's own error is returned in
// preference to the cancellation, which that member may have caused on its way out.
//
// If a member cannot end before the caller has, the group fails with [ErrDeadlock]. Wait
// returns that without waiting for members that wait for the caller.
func (g *Group) Wait() error { return g.g.Wait() }

func (g *Group) made() *group.Group {
	if g.g.IsZero() {
		panic("pilfer: the zero Group has no runtime to run members on; make one with NewGroup")
	}
	return &g.g
}
