// Package group runs tasks that succeed or fail together: it has the members, the
// limit on them, and the first error.
//
// Members share the group's context. One that ends adds to a counter, and takes the
// lock only if somebody has asked to hear of it:
//
//	A member that ends                  Whoever waits, under mu
//	1. add to left                      1. set wakeAt
//	2. if left has reached wakeAt,      2. read left
//	   lock and apply
package group

import (
	"context"
	"runtime"
	"slices"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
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
	bare     engine.BareGroup

	// Guarded by mu, and seldom written.
	err     error
	cleanup *runtime.Cleanup // finishes ctx when the Group is collected; or nil
	limit   *limit           // nil until a limit is set

	mu        prim.Mutex       // guards the fields down to rank; taken before any other lock
	ctx       *taskctx.Context // the members'; nil between a Wait and the next Go
	entered   int64            // members, ever, from the start of their Go
	members   []*member        // the accepted ones that have jobs, and some that have ended
	idle      *future.Cell     // resolved when no member is left; nil unless somebody waits
	firstIdle future.Cell
	waits     list.List[*future.Cell] // what the bare members wait for

	rank    int32      // of the most urgent task that waits; guarded by mu
	awaited prim.Bool  // a running task waits; written under mu
	wakeAt  prim.Int64 // 0 for never, and anyEnd for the end of any member; written under mu
	left    prim.Int64 // members that have ended or were refused; anyone adds
}

// anyEnd is the wakeAt at which every member that ends takes the lock.
const anyEnd = -1

// Init readies g for members of q. If err is not nil, g has failed with it.
func (g *Group) Init(ctx context.Context, q *engine.Queue, opts *spec.Spec, err error) {
	g.queue, g.opts, g.err = q, opts, err
	// ctx itself is not kept. If it is a member's, it would keep that one's Group, and so on.
	g.firstCtx.Init(q.ParentFor(ctx, sched.Current(), opts))
	g.ctx = &g.firstCtx
	g.bare.Init(q, (*bareMembers)(g))
	g.bare.SetContext(g.ctx)
}

// IsZero reports whether Init is still to be called.
func (g *Group) IsZero() bool { return g.queue == nil }

// Context returns the members' context.
func (g *Group) Context() context.Context {
	ctx := g.lockWithContext()
	err, covered := g.err, g.cleanup != nil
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
		g.bare.SetContext(g.ctx)
	}
	return g.ctx
}

// fail records err and cancels the group, unless it has failed before. The caller is a member.
func (g *Group) fail(err error) {
	g.mu.Lock()
	first, ctx := g.err == nil, g.ctx
	if first {
		g.err = err
	}
	g.mu.Unlock()
	if first {
		defer g.skipUnstarted()
		ctx.Cancel(context.Canceled, err)
	}
}

// skipUnstarted ends the members that have not started, since their context has ended.
func (g *Group) skipUnstarted() {
	g.bare.GiveJobs()
	g.mu.Lock()
	members := slices.Clone(g.members)
	g.mu.Unlock()
	list.Each(members, func(m *member) { m.ContextEnded() })
}

// pending returns the number of members that have not left. It requires mu.
func (g *Group) pending() int { return int(g.entered - g.left.Load()) }

// applyAndUnlock does whatever the state calls for, and releases mu. It returns the waiters
// that are to be told. by is as for [sched.Worker.Ready].
func (g *Group) applyAndUnlock(by *sched.Worker) (waiters future.Listeners) {
	if g.limit == nil && g.idle == nil { // and so wakeAt is 0
		g.mu.Unlock()
		return waiters
	}
	g.setWakeAt()
	placed, stuck := g.fillPlaces(), g.stuck(false)
	idle := g.idle
	if idle != nil && g.pending() == 0 {
		g.idle, g.rank = nil, 0
		g.bare.SetRank(0)
		g.awaited.Store(false)
	} else {
		idle = nil
	}
	g.setWakeAt()
	g.mu.Unlock()

	if idle != nil {
		return idle.Resolve(future.AnyOutcome, nil)
	}
	defer g.cancelStuck(stuck)
	list.Each(placed, func(m *member) { m.Satisfy(by) })
	return waiters
}

// unlock is applyAndUnlock for a caller that is no member that has just ended.
func (g *Group) unlock() {
	if waiters := g.applyAndUnlock(nil); waiters.Len() > 0 {
		future.Tell(nil, waiters)
	}
}

// setWakeAt requires mu.
func (g *Group) setWakeAt() {
	var at int64
	if g.limit != nil && g.limit.unplaced > 0 {
		at = anyEnd
	} else if g.idle != nil {
		at = g.entered
	}
	if g.wakeAt.Load() != at {
		g.wakeAt.Store(at)
	}
}

// Wait returns the first error, or nil, once every member has ended.
func (g *Group) Wait() error {
	for until := g.firstCtx.Parent(); ; {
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
		idle := g.idle
		g.unlock()
		if !idle.WaitUntil(until, sched.Current()) {
			until = taskctx.Parent{}
			g.skipUnstarted()
		}
	}
}

// finish ends a round of use, and releases mu. A failed group keeps its context.
func (g *Group) finish() error {
	ctx, err := g.ctx, g.err
	if err == nil {
		g.ctx = nil
	}
	if g.cleanup != nil {
		g.cleanup.Stop()
	}
	g.members, g.cleanup = nil, nil
	g.mu.Unlock()
	if ctx != nil && err == nil {
		ctx.Finish()
	}
	return err
}

// finishWhenCollected is for a group that may have something beneath ctx, while nobody
// waits. Perhaps nobody ever will, and ctx must not stay in its parent for ever.
func (g *Group) finishWhenCollected(ctx *taskctx.Context) {
	if prim.Exploring || g.queue.Env().Clock.Fake() { // a cleanup would run outside a testing/synctest bubble
		return
	}
	finish := ctx.Finisher()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx == ctx && g.cleanup == nil {
		g.cleanup = new(runtime.AddCleanup(g, func(finish func()) { finish() }, finish))
	}
}
