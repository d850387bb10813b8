// Package group runs tasks that succeed or fail together: it has the members, the
// limit on them, and their errors.
//
// Members share the group's context. In the wait graph the group waits for each of them,
// so what a task in Wait lends to the group reaches them all.
//
// A member that ends may have to wake a waiter, pass its place on, let an entrant in, or mark
// the context as idle and stop watching it. All of that needs the lock, but most ends call for
// none of it. So unlock, which acts on the group's state, also sets a quota: how many members may
// end before anything needs to be done. A member takes one from the quota in one atomic step, and
// takes the lock if there was none left, or if the context has got its first child (see leave).
// A quota that is too small does no harm, so adding a member leaves it alone.
package group

import (
	"context"
	"math"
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
	failure *failure         // nil until there is an error, or KeepGoing is called
	cleanup *runtime.Cleanup // finishes the context when the Group is collected; or nil
	limit   *gate.Gate       // nil until a limit is set
	settled int64            // settled + min(left, usedUp) members have ended or were refused

	mu      prim.Mutex   // guards the fields down to firstIdle; taken before any other lock
	entered int64        // members, ever, from the start of their Go
	idle    *future.Cell // resolved when no member is left; nil unless somebody waits
	spent   bool         // Wait has finished the context, and the next use needs a new one
	long    bool         // the lane was, at the last look

	hadEntrants prim.Bool                      // anyone may load it
	watch       prim.Pointer[taskctx.Listener] // see WatchContext; anyone may load it

	// A bare member's Go does not touch these.
	entering  list.List[*entrant]
	firstIdle future.Cell

	left prim.Int64 // usedUp less the quota; each member adds 1 as it ends, and setQuota swaps it under mu
}

// usedUp is the value of left at which the quota is 0. A Group begins with a quota that
// never runs out, and any other is less than half of that.
const usedUp = 1 << 62

// endless reports whether a value of left stands for the quota that never runs out.
func endless(left int64) bool { return left < usedUp/2 }

// Init readies g for members of q. If err is not nil, g has failed with it.
func (g *Group) Init(ctx context.Context, q *engine.Queue, opts *spec.Spec, err error) {
	if g.queue, g.opts = q, opts; err != nil {
		g.failure = &failure{first: err}
	}
	// ctx itself is not kept. If it is a member's, it would keep that one's Group, and so on.
	g.firstCtx.Init(q.ParentFor(ctx, sched.Current(), opts))
	g.members.Init(&q.Queue, g)
	g.begin(&g.firstCtx)
}

// begin begins a round of use. ctx is a [taskctx.Origin] only from the start of a member
// until no member is left. A count of those that run would cost each two contended writes.
func (g *Group) begin(ctx *taskctx.Context) {
	ctx.SetIdle()
	g.members.SetContext(ctx)
	g.spent = false
}

// IsZero reports whether Init is still to be called.
func (g *Group) IsZero() bool { return g.queue == nil }

// Context returns the members' context.
func (g *Group) Context() context.Context {
	ctx := g.lockWithContext()
	err := g.failure.cause()
	g.mu.Unlock()
	if err != nil {
		ctx.Cancel(context.Canceled, err)
	}
	taskctx.ParentOf(ctx) // so that it counts as having children, which the caller may give it at any time
	g.review()
	return ctx
}

// lockWithContext takes mu and returns the members' context, making a new one if it is spent.
func (g *Group) lockWithContext() *taskctx.Context {
	if g.mu.Lock(); g.spent {
		ctx := new(taskctx.Context)
		ctx.Init(g.firstCtx.Parent(), g.firstCtx.Labels())
		g.begin(ctx)
	}
	return g.members.TaskContext()
}

// skipUnstarted ends the members that have not started, since ctx, which is theirs, has ended.
func (g *Group) skipUnstarted(ctx *taskctx.Context) {
	g.members.GiveJobs()
	defer list.Each(g.members.Node().Targets(), func(t wait.Target) {
		if m, ok := t.(*member); ok { // and not what a bare member waits for
			m.ContextEnded()
		}
	})
	err := job.ContextError(ctx)
	var refused future.Listeners
	if g.mu.Lock(); g.limit != nil {
		refused = g.limit.TurnAway(nil, err)
	}
	g.mu.Unlock()
	future.Tell(nil, refused)
}

// WatchContext implements [job.Group]. It listens to the parent context until no member is left.
func (g *Group) WatchContext() {
	if g.watch.Load() == nil {
		l := &taskctx.Listener{Notifier: g}
		g.firstCtx.Parent().Listen(l)
		if g.mu.Lock(); !g.watch.CompareAndSwap(nil, l) {
			defer l.Stop()
		}
		g.unlockAndTell()
	}
	if g.firstCtx.ParentEnded() {
		g.ContextEnded()
	}
}

// ContextEnded implements [taskctx.Notifier].
func (g *Group) ContextEnded() { g.skipUnstarted(g.members.TaskContext()) }

// pending returns the number of members that have not left. It requires mu.
func (g *Group) pending() int { return int(g.entered - g.settled - min(g.left.Load(), usedUp)) }

// setQuota makes the last keep members take the lock as they end, and lets the others end
// without it. With 0, members that are added later need no lock either. It requires mu.
//
// It returns how many members are left. That includes those that have found no quota and are
// on their way to the lock, where each of them sets the quota again.
func (g *Group) setQuota(keep int) (pending int) {
	for {
		left := g.left.Load()
		counted := min(left, usedUp) // the rest are counted by their own members, under mu
		pending = int(g.entered - g.settled - counted)
		next := usedUp - int64(max(pending-keep, 0))
		if keep == 0 { // no end matters
			next = 0
		}
		if next == counted || keep == 0 && endless(left) {
			return pending
		}
		if g.left.CompareAndSwap(left, next) {
			g.settled += counted - next
			return pending
		}
	}
}

// unlock does whatever the state of the group calls for, and releases mu. It returns told, and
// all others who are to be told.
func (g *Group) unlock(told future.Listeners) future.Listeners {
	ctx, keep := g.members.TaskContext(), 0
	shared, watch := !g.spent && ctx.HasChildren(), g.watch.Load()
	switch {
	case g.limit != nil:
		keep = math.MaxInt
		if g.limit.Limit() == 0 && g.queue.Runtime.Closing.Load() { // the shutdown would wait for them in vain
			told = future.Join(told, g.limit.TurnAway(nil, job.ErrShutDown))
		}
	case g.idle != nil || shared || watch != nil:
		keep = 1 + g.entering.Len()
	}
	pending, idle := g.setQuota(keep), g.idle
	if g.letEntrantsIn(pending); pending > 0 {
		g.mu.Unlock()
		return told
	}
	if shared {
		ctx.SetIdle()
		g.finishWhenCollected(ctx)
	}
	if watch != nil {
		g.watch.Store(nil)
		defer watch.Stop()
	}
	g.idle = nil
	if g.mu.Unlock(); idle == nil {
		return told
	}
	return future.Join(told, idle.Resolve(future.AnyOutcome, nil))
}

// review calls unlock after a change that was made outside the lock.
func (g *Group) review() {
	g.mu.Lock()
	g.unlockAndTell()
}

func (g *Group) unlockAndTell() { future.Tell(nil, g.unlock(future.Listeners{})) }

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
			g.idle.Task = g
		}
		idle, ctx := g.idle, g.members.TaskContext()
		g.unlockAndTell()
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
	ctx, errs := g.members.TaskContext(), g.failure.errors()
	ends := !g.IsZero() && !g.spent && g.failure.cause() == nil
	if ends {
		g.spent = true
	}
	if g.cleanup != nil {
		g.cleanup.Stop()
		g.cleanup = nil
	}
	if g.mu.Unlock(); ends {
		ctx.Finish()
	}
	return errs
}

// finishWhenCollected is for an empty group that may have something beneath ctx. Perhaps
// nobody will ever call Wait, and ctx must not stay in its parent for ever. It requires mu.
func (g *Group) finishWhenCollected(ctx *taskctx.Context) {
	switch {
	case g.idle != nil, g.cleanup != nil, g.failure.cause() != nil, !ctx.ParentCanEnd(): // no need
	case prim.Exploring, g.queue.Runtime.Clock.Fake(): // a cleanup would run outside a testing/synctest bubble
	default:
		g.cleanup = new(runtime.AddCleanup(g, func(finish func()) { finish() }, ctx.Finisher()))
	}
}

// Node implements [wait.Target].
func (g *Group) Node() *wait.Node { return g.members.Node() }

// ClaimChanged implements [wait.Target].
func (g *Group) ClaimChanged() {
	if g.hadEntrants.Load() {
		g.review()
	}
	g.members.ClaimChanged()
}

// Waiters implements [future.Task].
func (g *Group) Waiters() *future.Waiters { return &g.queue.Runtime.Waiters }

// Watch implements [future.Task]. Wait sees to it.
func (*Group) Watch(taskctx.Parent) {}
