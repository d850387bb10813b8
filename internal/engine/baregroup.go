package engine

// Bare members.
//
// Most members of a group have no options, and are simply run. Such a member needs no
// job: its entry has its function and its group's BareGroup. Whatever else may befall it
// (to be skipped, dropped, raised, watched, or let through a pause) is rare, and begins
// with a sweep that gives every bare member of the lane a job.
//
// Bare members enter only a short lane, so that sweep is cheap, or else is not needed
// again until the lane has become short.

import (
	"context"
	"unsafe"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/task"
)

const (
	// shortLane is the length up to which a sweep takes some 20 µs.
	shortLane = 1024
	// measureEvery is how many members follow each look at that length, which takes a
	// cache line from the workers.
	measureEvery = 64
)

// A MemberFunc is the function of a group's member.
type MemberFunc = func(context.Context) error

// A BareGroup is what the bare members of one group have in common. It is their [sched.Traits].
type BareGroup struct {
	// Read-only after Init.
	origin origin
	task   sched.Task
	queue  *Queue
	group  Group

	ctx  prim.Pointer[taskctx.Context] // the group sets it while no member is left
	rank prim.Int32                    // that has been lent to the group, or 0; the group sets it under its lock
	long bool                          // the lane was, at the last look; guarded by that lock
}

// A Group is what a BareGroup needs of its group.
type Group interface {
	future.Waiter
	// Left is [job.Body.Ended] for a bare member.
	Left(by *sched.Worker, err error) future.Listeners
	// NewMember returns the job and the Body for a bare member. It takes no lock.
	NewMember(fn MemberFunc) (*job.Job, job.Body)
	// Adopt follows, under no lock, once that job is queued.
	Adopt(job.Body)
}

// Init readies b for members of q.
func (b *BareGroup) Init(q *Queue, g Group) {
	b.origin.bareGroup, b.task.Traits, b.queue, b.group = b, b, q, g
}

// SetContext sets the members' context.
func (b *BareGroup) SetContext(ctx *taskctx.Context) { b.ctx.Store(ctx) }

// SetRank sets the rank that has been lent to the group.
func (b *BareGroup) SetRank(rank int) {
	if int(b.rank.Load()) != rank {
		b.rank.Store(int32(rank))
	}
}

// TryGo queues fn as a bare member if it can without waiting, and reports whether it
// has. n counts the group's members. It calls no code of the user's, and the caller
// must call Queued afterwards.
func (b *BareGroup) TryGo(w *sched.Worker, fn MemberFunc, n int64, try bool) bool {
	q := b.queue
	if !q.directPush || q.needsJob(w) || w.Inside() && w.Task().Rank() > admit.Normal || b.Rank() > admit.Normal {
		return false
	}
	lane := q.normal
	if lane.Watching() {
		return false
	}
	if n%measureEvery == 0 && b.long != (lane.ApproxLen() >= shortLane) {
		b.long = !b.long
	}
	if b.long {
		return false
	}
	e := entry{fn: *(*func())(unsafe.Pointer(&fn)), origin: &b.origin} // every func value is one pointer
	if w = w.RootIn(q.engine.sched); w == nil {
		if e.stamp = q.stamp(lane.Position()); !lane.TryPush(e) {
			return false
		}
	} else if e.stamp = q.stamp(job.NextID(w)); try && !lane.HasRoom() || !lane.PushLocal(w.Home(), &w.Children, e, admit.NewChild) {
		return false
	}
	if !q.hasBare.Load() {
		q.hasBare.Store(true)
	}
	return true
}

// Queued follows a TryGo that returned true. awaited says whether a running task waits for the group.
func (b *BareGroup) Queued(awaited bool) {
	q := b.queue
	q.notify()
	if b.ctx.Load().ParentCanEnd() && q.normal.Cancelable() || awaited && q.env.Paused.Load() {
		b.GiveJobs()
	}
}

// GiveJobs sees to it that every member that has not started has a job, or is about to be adopted.
func (b *BareGroup) GiveJobs() {
	if q := b.queue; q.hasBare.Load() {
		q.sweep(q.normal, nil)
	}
}

// sweep is lane.Sweep that removes the dead entries, and gives the bare members jobs. Unless
// take is nil it is called, under locks, for each live entry, and says whether to remove it.
func (q *Queue) sweep(lane *admit.Lane[entry], take func(entry) bool) {
	type adoption struct {
		group Group
		job   *job.Job
		body  job.Body
	}
	var adoptions []adoption
	if lane == q.normal && q.hasBare.Load() {
		q.hasBare.Store(false)
	}
	lane.Sweep(func(e entry) (entry, admit.Verdict) {
		if b := e.bareGroup(); b != nil {
			j, body := b.group.NewMember(e.memberFunc())
			j.Init(body, nil, b.ctx.Load(), false)
			j.Submit(&b.queue.epochs.uncounted, nil)
			adoptions = append(adoptions, adoption{b.group, j, body})
			e = entry{job: j, stamp: e.stamp | admit.Normal}
		}
		switch {
		case e.dead():
			return e, admit.Remove
		case take != nil && take(e):
			return e, admit.Take
		}
		return e, admit.Keep
	})
	list.Each(adoptions, func(a adoption) {
		a.group.Adopt(a.body)
		watchIfNeeded(lane, a.job)
	})
}

func (e entry) memberFunc() MemberFunc { return *(*MemberFunc)(unsafe.Pointer(&e.fn)) }

// run is job.Job.Run for a bare member.
func (b *BareGroup) run(w *sched.Worker, e entry) {
	q, ctx, fn := b.queue, b.ctx.Load(), e.memberFunc()
	w.SetLabels(ctx.Labels().Context)
	w.Begin(&b.task)
	if q.engine.shared.Aborted.Load() { // w has shown b, so the shutdown has seen it or is seen here
		b.abort()
	}
	var err error
	returned := false
	defer func() {
		if returned && err == nil {
			w.EndTask()
			q.stats.CompletedBy(w).Add(1)
			if waiters := b.group.Left(w, nil); waiters.Len() > 0 {
				future.Tell(w, waiters)
			}
			return
		}
		if !returned {
			err = job.FailureError(w.Capture(recover()))
		}
		b.fail(ctx, w, err, !returned)
	}()
	switch {
	case ctx.Err() != nil:
		err = job.ContextError(ctx)
	case e.stamp.Sampled() || metrics.Recording(q.engine.sched):
		q.stats.Probe(ctx, w, e.stamp, func() { err = fn(ctx) })
	default:
		err = fn(ctx)
	}
	returned = true
}

func (b *BareGroup) fail(ctx context.Context, w *sched.Worker, err error, crashed bool) {
	outcome := task.Failed
	if !crashed && job.IsCancellation(ctx, err) {
		outcome = task.Canceled
	}
	defer func() { // deferred, since OnPanic may call Goexit
		w.EndTask()
		b.queue.env.Count(w, outcome, err)
		future.Tell(w, b.group.Left(w, err))
	}()
	if crashed {
		b.queue.env.Report(err)
	}
}

func (b *BareGroup) abort() { b.ctx.Load().Cancel(context.Canceled, errShutDown) }

// Awaits implements [future.Waiter].
func (b *BareGroup) Awaits(n *list.Node[*future.Cell], waiting bool) { b.group.Awaits(n, waiting) }

// Context implements [sched.Traits].
func (b *BareGroup) Context() context.Context { return b.ctx.Load() }

// Labels implements [sched.Traits].
func (b *BareGroup) Labels() context.Context { return b.ctx.Load().Labels().Context }

// Rank implements [sched.Traits].
func (b *BareGroup) Rank() int { return max(admit.Normal, int(b.rank.Load())) }

// Inside implements [sched.Traits].
func (*BareGroup) Inside() bool { return true }

// Account implements [sched.Traits].
func (b *BareGroup) Account() *share.Account { return b.queue.normal.Account() }

// Suspended implements [sched.Traits].
func (b *BareGroup) Suspended(slot, delta int) { b.queue.normal.Suspend(slot, delta) }

// Span implements [sched.Traits].
func (b *BareGroup) Span() timeline.Span { return timeline.Span{Queue: b.queue.cfg.Name} }
