package job

// The bare members of groups: see bare.go.

import (
	"context"
	"unsafe"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

const (
	// shortLane is the length up to which a sweep takes some 20 µs.
	shortLane = 1024
	// A large group may fill a lane of the default size. To give so many members jobs takes about a millisecond.
	maxSwept = 5 * shortLane
)

// A MemberFunc is the function of a group's member.
type MemberFunc = func(context.Context) error

// Members is what the members of one group have in common. It has the group's node
// in the wait graph, from which the waits of the bare ones start.
type Members struct {
	// Read-only after Init.
	origin
	group Group

	ctx     prim.Pointer[taskctx.Context] // the group sets it while no member is left
	node    wait.Node
	hadBare prim.Bool // some member has been bare; anyone sets it
}

// A Group is what its bare members need of a group.
type Group interface {
	// Left is [Body.Ended] for a bare member.
	Left(by *sched.Worker, err error) future.Listeners
	// NewMember returns the Body of a job for a bare member. It takes no lock.
	NewMember(fn MemberFunc) Body
	// Adopt follows, under no lock, once that job is queued.
	Adopt(Body)
	// WatchContext is [Job.Watch] for all the members at once.
	WatchContext()
}

// Init readies m for members of q.
func (m *Members) Init(q *Queue, g Group) {
	m.init(q)
	m.members, m.group = m, g
}

// SetContext sets the members' context.
func (m *Members) SetContext(ctx *taskctx.Context) { m.ctx.Store(ctx) }

// TaskContext returns the argument of SetContext.
func (m *Members) TaskContext() *taskctx.Context { return m.ctx.Load() }

// LaneIsShort reports whether the main queue's lane is short enough for the bare members of a
// group that has had so many members.
func (m *Members) LaneIsShort(members int64) bool {
	return int64(m.queue.memberLane.ApproxLen()) < min(shortLane+members, maxSwept)
}

// TryGo queues fn as a bare member of the main queue if it can without waiting, and
// reports whether it has. It calls no code of the user's, and the caller must call Queued afterwards.
func (m *Members) TryGo(w *sched.Worker, fn MemberFunc, try bool) bool {
	q, lane := m.queue, m.queue.memberLane
	if m.mustMove() || w.Inside() && w.Task().Rank() > admit.Normal { // it would soon need a job
		return false
	}
	if try && w != nil && !lane.HasRoom() {
		return false
	}
	e := Entry{fn: *(*func())(unsafe.Pointer(&fn)), origin: &m.origin} // every func value is one pointer
	if _, ok := q.TryPush(lane, w, e); !ok {
		return false
	}
	setOnce(&m.hadBare)
	setOnce(&q.hasBare)
	return true
}

// setOnce leaves b's cache line alone if b is set already.
func setOnce(b *prim.Bool) {
	if !b.Load() {
		b.Store(true)
	}
}

func (e Entry) memberFunc() MemberFunc { return *(*MemberFunc)(unsafe.Pointer(&e.fn)) }

// Queued follows a TryGo that returned true.
func (m *Members) Queued() {
	m.queue.Notify()
	m.watchIfNeeded()
	m.ClaimChanged()
}

// watchIfNeeded is [Job.WatchIfNeeded] for a bare member.
func (m *Members) watchIfNeeded() {
	if m.ctx.Load().ParentCanEnd() && m.queue.memberLane.Cancelable() {
		m.group.WatchContext()
	}
}

// ClaimChanged implements [wait.Target]. Only a job can move.
func (m *Members) ClaimChanged() {
	if m.mustMove() {
		m.GiveJobs()
	}
}

// mustMove reports whether a waiting task needs the members in another lane than the bare ones have.
func (m *Members) mustMove() bool {
	claim := m.node.Claim()
	return claim.Level() > admit.Normal || claim.Awaited() && m.queue.Paused.Load()
}

// GiveJobs sees to it that every member that has not started has a job, or is about to be adopted.
func (m *Members) GiveJobs() {
	if q := m.queue; m.hadBare.Load() && q.hasBare.Load() {
		q.Sweep(q.memberLane, nil)
	}
}

// An adoption is a job that a sweep has made, and of which its group has yet to hear.
type adoption struct {
	group Group
	body  Body
}

func (m *Members) giveJob(e Entry) adoption {
	body := m.group.NewMember(e.memberFunc())
	m.queue.Init(body, nil, nil, m.ctx.Load(), false)
	return adoption{m.group, body}
}

// run is [Runtime.Run] for a bare member.
func (m *Members) run(w *sched.Worker, e Entry) {
	q, ctx, fn := m.queue, m.ctx.Load(), e.memberFunc()
	w.SetLabels(ctx.Labels().Context)
	w.Begin(&m.task)
	ctx.SetBusy()
	if q.Runtime.Aborted.Load() { // w has shown m, so the shutdown has seen it or is seen here
		Abort(&m.task)
	}
	end := func(err error, crashed bool) {
		outcome := task.Completed
		if err != nil {
			if outcome = task.Failed; !crashed && IsCancellation(ctx, err) {
				outcome = task.Canceled
			}
		}
		w.EndTask()
		q.count(w, outcome, err)
		future.Tell(w, m.group.Left(w, err))
	}
	r := runner{queue: q, worker: w}
	defer r.catch(end)
	var err error
	switch {
	case ctx.Err() != nil:
		err = ContextError(ctx)
	case measured(w, e.Stamp):
		q.Stats.Probe(ctx, w, e.Stamp, func() { err = fn(ctx) })
	default:
		err = fn(ctx)
	}
	r.finish(end, err)
}
