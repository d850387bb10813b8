// Package group runs tasks that succeed or fail together: it has the members, the
// limit on them, and their errors.
//
// Members share the group's context. In the wait graph the group waits for each of them,
// so what a task in Wait lends to the group reaches them all.
//
// Without a limit, a member that ends only adds to a counter, and takes the lock if it is
// the last that somebody waits for:
//
//	A member that ends                  Whoever waits, under mu
//	1. add to left                      1. set wakeAt
//	2. if left has reached wakeAt,      2. read left
//	   lock and wake the waiters
package group

import (
	"context"
	"runtime"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
)

// A Group is a runtime.Group once Init has been called. It must not be copied.
//
// Its fields are in an order that keeps what members read, what Go writes and what
// members write on different cache lines.
type Group struct {
	// Read-only.
	queue    *engine.Queue
	opts     *spec.Spec
	firstCtx taskctx.Context // that of the first round of use; later ones have the same parent
	members  job.Members

	// Guarded by mu, and seldom written.
	failure  *failure                          // nil until there is an error, or KeepGoing is called
	cleanup  *runtime.Cleanup                  // finishes ctx when the Group is collected; or nil
	limit    *gate.Gate                        // nil until a limit is set
	entering prim.Pointer[list.List[*entrant]] // nil until there has been one; anyone may load it

	mu        prim.Mutex       // guards the fields down to firstIdle; taken before any other lock
	ctx       *taskctx.Context // the members'; nil between a Wait and the next Go
	entered   int64            // members, ever, from the start of their Go
	idle      *future.Cell     // resolved when no member is left; nil unless somebody waits
	firstIdle future.Cell

	wakeAt prim.Int64 // the value of left that calls for the lock, or 0; written under mu
	left   prim.Int64 // members that have ended or were refused, and the bit limited; anyone adds
}

const (
	// limited is set in left once there is a limit, so that each member that ends knows
	// whether the Gate has counted it.
	limited = 1 << 62
	// anyEnd is the wakeAt of a group with a limit.
	anyEnd = -1
)

// Init readies g for members of q. If err is not nil, g has failed with it.
func (g *Group) Init(ctx context.Context, q *engine.Queue, opts *spec.Spec, err error) {
	if g.queue, g.opts = q, opts; err != nil {
		g.failure = &failure{first: err}
	}
	// ctx itself is not kept. If it is a member's, it would keep that one's Group, and so on.
	g.firstCtx.Init(q.ParentFor(ctx, sched.Current(), opts))
	g.ctx = &g.firstCtx
	g.members.Init(&q.Queue, (*bareMembers)(g))
	g.members.SetContext(g.ctx)
}

// IsZero reports whether Init is still to be called.
func (g *Group) IsZero() bool { return g.queue == nil }

// Context returns the members' context.
func (g *Group) Context() context.Context {
	ctx := g.lockWithContext()
	for ; !ctx.HasChildren(); ctx = g.lockWithContext() {
		g.mu.Unlock()
		taskctx.ParentOf(ctx) // for MarkIfIdle, which would else call the user's context under mu
	}
	err, covered := g.failure.cause(), g.cleanup != nil
	if g.pending() == 0 {
		g.members.Emptied()
	}
	g.members.MarkIfIdle()
	g.mu.Unlock()
	if err != nil {
		ctx.Cancel(context.Canceled, err)
	} else if !covered && ctx.ParentCanEnd() {
		g.finishWhenCollected(ctx)
	}
	return ctx
}

// lockWithContext takes mu and returns ctx, making it if there is none.
func (g *Group) lockWithContext() *taskctx.Context {
	if g.mu.Lock(); g.ctx == nil {
		g.ctx = new(taskctx.Context)
		g.ctx.Init(g.firstCtx.Parent(), g.firstCtx.Labels())
		g.members.SetContext(g.ctx)
	}
	return g.ctx
}

// skipUnstarted ends the members that have not started, since ctx, which is theirs, has ended.
func (g *Group) skipUnstarted(ctx *taskctx.Context) {
	g.members.GiveJobs()
	defer list.Each(g.members.Node().Targets(), func(t wait.Target) {
		if m, ok := t.(*member); ok { // and not what a bare member waits for
			m.ContextEnded()
		}
	})
	g.turnAway(job.ContextError(ctx))
}

// pending returns the number of members that have not left. It requires mu.
func (g *Group) pending() int { return int(g.entered - g.left.Load()&^limited) }

// noteIfEmpty requires mu. It reports whether no member is left, while something depends on the context.
func (g *Group) noteIfEmpty() bool {
	if g.ctx == nil || !g.ctx.HasChildren() || g.pending() > 0 {
		return false
	}
	g.members.Emptied()
	g.members.MarkIfIdle()
	return true
}

// unlock releases mu. If no member is left, it returns those who wait for that.
func (g *Group) unlock() (waiters future.Listeners) {
	idle, entrants := g.idle, g.letEntrantsIn()
	if idle == nil {
		g.mu.Unlock()
		return waiters
	}
	g.setWakeAt(g.entered - int64(entrants))
	if entrants > 0 { // again, since wakeAt must be set before left is read
		g.setWakeAt(g.entered - int64(g.letEntrantsIn()))
	}
	if g.pending() > 0 {
		g.mu.Unlock()
		return waiters
	}
	g.idle = nil
	g.setWakeAt(0)
	g.mu.Unlock()
	return idle.Resolve(future.AnyOutcome, nil)
}

// setWakeAt requires mu.
func (g *Group) setWakeAt(at int64) {
	if g.limit == nil && g.wakeAt.Load() != at {
		g.wakeAt.Store(at)
	}
}

// Wait returns the group's error, or nil, once every member has ended.
func (g *Group) Wait() error {
	w, until := sched.Current(), g.firstCtx.Parent()
	for deadlocked := false; ; {
		g.mu.Lock()
		if g.pending() == 0 {
			return g.finish()
		}
		if g.idle == nil {
			if g.idle = &g.firstIdle; g.firstIdle.Task != nil {
				g.idle = new(future.Cell)
			}
			g.idle.Task = (*awaitedGroup)(g)
		}
		idle, ctx := g.idle, g.ctx
		future.Tell(nil, g.unlock())
		switch err := idle.WaitAs(wait.Edge{Until: ctx}, until, w); {
		case err != nil && deadlocked: // a member that has started waits for the caller
			return err
		case err != nil:
			deadlocked = true
			g.cancel(ctx, err, false)
		case !idle.Resolved():
			until = taskctx.Parent{}
			g.skipUnstarted(ctx)
		}
	}
}

// finish ends a round of use, and releases mu. A failed group keeps its context.
func (g *Group) finish() error {
	ctx, failed, errs := g.ctx, g.failure.cause() != nil, g.failure.errors()
	if failed {
		g.noteIfEmpty()
	} else {
		g.ctx = nil
		g.members.Emptied()
	}
	if g.cleanup != nil {
		g.cleanup.Stop()
		g.cleanup = nil
	}
	g.mu.Unlock()
	if ctx != nil && !failed {
		ctx.Finish()
	}
	return errs
}

// finishWhenCollected is for a group that may have something beneath ctx, while nobody
// waits. Perhaps nobody ever will, and ctx must not stay in its parent for ever.
func (g *Group) finishWhenCollected(ctx *taskctx.Context) {
	if prim.Exploring || g.queue.Runtime.Clock.Fake() { // a cleanup would run outside a testing/synctest bubble
		return
	}
	finish := ctx.Finisher()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx == ctx && g.cleanup == nil {
		g.cleanup = new(runtime.AddCleanup(g, func(finish func()) { finish() }, finish))
	}
}

// awaitedGroup is a Group as the [future.Task] of its idle Cell.
type awaitedGroup Group

func (g *awaitedGroup) Node() *wait.Node         { return g.members.Node() }
func (g *awaitedGroup) Waiters() *future.Waiters { return &g.queue.Runtime.Waiters }

// Watch is left to Group.Wait.
func (*awaitedGroup) Watch(taskctx.Parent) {}

func (g *awaitedGroup) ClaimChanged() {
	if g.entering.Load() != nil {
		g.mu.Lock()
		future.Tell(nil, (*Group)(g).unlock())
	}
	g.members.ClaimChanged()
}
