package group

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A failure is what has gone wrong in a group. It is guarded by Group.mu.
type failure struct {
	first error // has canceled the group; or nil

	// The context may end because a member is failing: it cancels the whole job, say, and
	// then cleans up. Others may then return before it does. So while first only tells of
	// that cancellation, a member's own error replaces it.
	provisional bool

	keepGoing bool
	all       []numberedError // with keepGoing
}

type numberedError struct {
	call int64 // of Go
	err  error
}

// cause returns the error that has canceled the group, or nil. f may be nil.
func (f *failure) cause() error {
	if f == nil {
		return nil
	}
	return f.first
}

// errors returns the result of Wait. f may be nil.
func (f *failure) errors() error {
	if f == nil || len(f.all) == 0 {
		return f.cause()
	}
	slices.SortFunc(f.all, func(a, b numberedError) int { return cmp.Compare(a.call, b.call) })
	errs := append(make([]error, 0, 1+len(f.all)), f.first)
	for _, e := range f.all {
		errs = append(errs, e.err)
	}
	return errors.Join(errs...)
}

// KeepGoing has errors cancel nothing, and Wait return them all.
func (g *Group) KeepGoing() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.keepsGoing() {
		return
	}
	if g.entered > 0 {
		panic("pilfer: Group.KeepGoing must be called before the first Go")
	}
	g.failure = cmp.Or(g.failure, new(failure))
	g.failure.keepGoing = true
}

// keepsGoing requires mu.
func (g *Group) keepsGoing() bool { return g.failure != nil && g.failure.keepGoing }

// fail records the error of a member that has not left yet, which the given call of Go added.
func (g *Group) fail(call int64, err error) {
	g.mu.Lock()
	ctx, keepGoing := g.members.TaskContext(), g.keepsGoing()
	if keepGoing {
		g.failure.all = append(g.failure.all, numberedError{call, err})
	}
	g.mu.Unlock()
	if !keepGoing {
		g.cancel(ctx, err, job.IsCancellation(ctx, err))
	}
}

// cancel ends ctx, which is the members', with err, unless the group has failed before.
func (g *Group) cancel(ctx *taskctx.Context, err error, provisional bool) {
	g.mu.Lock()
	g.failure = cmp.Or(g.failure, new(failure))
	f := g.failure
	first := f.first == nil
	if first || f.provisional && !provisional {
		f.first, f.provisional = err, provisional
	}
	g.mu.Unlock()
	if first {
		defer g.skipUnstarted(ctx)
		ctx.Cancel(context.Canceled, err)
	}
}
