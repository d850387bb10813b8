// Package job is the life of a task from its acceptance to its end: where it waits, how
// it is run, and what it leaves behind.
//
// Most tasks are simply run, and have no state at all (bare.go). Any other is a [Job],
// whose state changes under its lock:
//
//	preparing ──▶ waiting ──▶ queued ──▶ running ──▶ ended
//	    ▲                                   │
//	    └───────── retry or period ─────────┘
//
// These hold:
//
//  1. Whoever moves a job out of waiting or queued owns it: a worker to run it, anyone to
//     cancel it. So it ends exactly once.
//  2. A queued job's state says in which lane its [Entry] is. Any other Entry for it is dead.
//  3. While a job is preparing, its owner sets its timer or tells the observer, outside the
//     lock. A cancellation is then only noted, and the owner carries it out.
//  4. An accepted task that is neither on a worker nor in a lane is covered by a [Runtime.Hold].
//
// A job with no reason to wait begins as queued, and takes no lock in all its life.
package job

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

// A Job is a task that is more than a bare function. It is part of its [Body]'s allocation,
// whose size decides what a task costs, so whatever few jobs need lies behind a pointer.
type Job struct {
	// Set before the job is shared.
	task    sched.Task // its Traits is the Body
	epoch   *epoch     // which leads to its Queue
	extras  *extras    // nil for most
	created time.Duration

	ctx  prim.Pointer[taskctx.Context] // a member's is its group's; see ReleaseContext
	id   atomic.Uint64                 // 0 until somebody asks; anyone sets it, once
	node wait.Node
	rare *rareFields // guarded by the lock

	state  prim.State // has the lock
	level  int8       // read-only: the one that it was submitted with
	kind   kind       // read-only
	served int8       // the level of the lane that the last attempt came from, or notServed; the owner's
	inLane bool       // while it is preparing, its Entry is in a lane already; guarded by the lock
}

// A kind is a set of facts about a job that never change.
type kind uint8

const (
	ownsContext kind = 1 << iota // it cancels and finishes its context, which is no group's
	fromInside                   // a task submitted it
)

const (
	normal    = int(task.Normal - task.Low)
	notServed = -1
)

// rareFields are those that a job may come to need after it has been shared.
type rareFields struct {
	cancelErr error // why it must end, if it was canceled while preparing or running
	watched   bool
	watch     taskctx.Listener
	ahead     wait.Target // what toAhead leads to, or nil: see followLimit
	toAhead   wait.Edge
	started   *wait.Edge // from Queue.started, or nil
}

// A Body embeds a Job, and adds its function and whoever is to hear of its end.
type Body interface {
	sched.Traits
	job() *Job
	// Call makes an attempt, under w.Context().
	Call(w *sched.Worker) error
	// Ended is called once, after the counters and the observer. It returns the
	// listeners that are still to be told. by is as for [sched.Worker.Ready].
	Ended(by *sched.Worker, outcome task.Outcome, err error) future.Listeners
}

// A Member is a Body that belongs to a group, and so may need a place under its limit.
type Member interface {
	// ReleasePlace is called before the job waits for another attempt, and reports
	// whether it has given up its place.
	ReleasePlace() bool
	// RequestPlace is called when a job without a place is otherwise ready. It leads to a
	// call of [Job.Placed], and returns the listeners that are still to be told.
	RequestPlace(by *sched.Worker) future.Listeners
	// Draining is called when a shutdown begins.
	Draining()
}

// A state below laneIDs is queued, at that laneID. The two are related so that the zero
// state is the commonest.
type state = uint32

const (
	preparing state = laneIDs + iota
	waiting         // for a time, for other tasks, or at a gate
	running
	ended
)

func queuedAt(at laneID) state { return state(at) ^ state(normal) }
func laneOf(s state) laneID    { return laneID(s ^ state(normal)) }
func isQueued(s state) bool    { return s < laneIDs }

// Init readies the job of body for q. w is the submitter's Worker, or nil.
// With ownCtx the job has ctx to itself, and cancels and finishes it.
func (q *Queue) Init(body Body, w *sched.Worker, opts *spec.Spec, ctx *taskctx.Context, ownCtx bool) {
	j := body.job()
	j.task.Traits, j.epoch = body, &q.epochs.uncounted
	j.level, j.served = int8(normal), notServed
	prim.Preset(&j.ctx, ctx)
	if ownCtx {
		j.kind |= ownsContext
	}
	if w.Inside() {
		j.kind |= fromInside
	}
	if opts != nil {
		j.applyOptions(opts)
	}
	if q.MaxDelay > 0 && !w.Inside() {
		j.makePlan().mayShed = true
	}
	if ownCtx || j.extras != nil || q.Runtime.Observed() {
		j.created = q.Runtime.Clock.Now()
	}
}

// beginAs sets the state of a job that is not yet shared.
func (j *Job) beginAs(s state) { j.state.TryMove(j.state.Load(), s) }

// rareFields requires the lock.
func (j *Job) rareFields() *rareFields {
	if j.rare == nil {
		j.rare = new(rareFields)
	}
	return j.rare
}

// Announce submits j through push, which puts its Entry in a lane or says why not.
// j starts only once the observer has heard of it.
func (j *Job) Announce(push func() error) (err error) {
	rt := j.Queue().Runtime
	rt.Hold()
	defer rt.Release()
	j.state.Lock()
	j.state.Store(preparing)
	j.inLane = true
	j.state.Unlock()
	defer func() { // deferred, since the observer of a task that j drops may call Goexit
		if err == nil {
			defer j.endPreparing()
			j.tell(task.Submitted, task.Pending, nil)
		}
	}()
	return push()
}

// Accepted follows the acceptance of j into a lane.
func (j *Job) Accepted() {
	p := j.plan()
	if p == nil {
		return
	}
	if p.mayShed {
		j.state.Lock()
		if isQueued(j.state.Load()) {
			j.limitDelay()
		}
		j.state.Unlock()
	}
	if p.entering.Load() {
		p.entering.Store(false)
		j.ClaimChanged()
	}
}

// Refused says that j was never accepted, and gives back whatever it has taken.
func (j *Job) Refused() {
	j.state.Lock()
	j.leaveLine(ended)
	j.state.Unlock()
	j.epoch.leave(nil, 1)
	if j.plan() != nil {
		future.Tell(nil, j.releasePlan(nil))
	}
	j.leaveTenant()
}

// endPreparing has j wait, be queued, or end canceled.
func (j *Job) endPreparing() { future.Tell(nil, j.advance(preparing, nil)) }

// advance moves j on as far as it can go, if it is in state from.
func (j *Job) advance(from state, by *sched.Worker) future.Listeners {
	j.state.Lock()
	if j.state.Load() != from {
		j.state.Unlock()
		return future.Listeners{}
	}
	cancelErr := j.reasonToEnd()
	if cancelErr == nil && j.plan().waits() {
		return j.waitAndUnlock(by)
	}
	q, at, inLane := j.Queue(), laneID(j.Level()), j.inLane
	j.inLane = false
	if cancelErr != nil {
		j.leaveLine(ended)
		j.state.Unlock()
		if inLane {
			j.entryDied(at)
		}
		return j.endCanceled(cancelErr)
	}

	if p := j.plan(); p != nil {
		at = (at + p.skipped*oneMove) % laneIDs
		j.setInLine(false)
		j.limitDelay()
	}
	j.state.Store(queuedAt(at))
	j.state.Unlock()
	if !inLane && !q.enqueue(j, at, by, admit.Sibling) || q.Runtime.Aborted.Load() {
		return j.stop(ErrShutDown, UnlessRunning).listeners
	}
	j.reconsider(by)
	return future.Listeners{}
}

// reasonToEnd returns why j, which is about to wait or be queued, must end instead, or
// nil. It requires the lock.
func (j *Job) reasonToEnd() error {
	switch q := j.Queue(); {
	case j.rare != nil && j.rare.cancelErr != nil:
		return j.rare.cancelErr
	case j.plan().waits() && q.Runtime.Closing.Load() && j.notDue():
		return ErrShutDown
	case j.Periodic() && q.Closed.Load():
		return q.ErrClosed
	}
	return nil
}

// end finishes a job whose state its caller has set to ended, on w if that is not nil.
// The counters and the observer come first, so that whoever wakes finds them up to date.
// Unless discarded is nil, it is why the runtime itself has given j up.
func (j *Job) end(w, by *sched.Worker, outcome task.Outcome, err, discarded error) future.Listeners {
	q := j.Queue()
	if q.count(w, outcome, err); outcome == task.Canceled && j.Tenant() != nil {
		j.Tenant().CountCanceled()
		j.countDiscard(discarded)
	}
	if q.Runtime.Observer != nil {
		told := false
		defer func() {
			if !told { // the observer called Goexit
				future.Tell(by, j.resolve(w, by, outcome, err, discarded))
			}
		}()
		j.tell(task.Ended, outcome, err)
		told = true
	}
	return j.resolve(w, by, outcome, err, discarded)
}

func (j *Job) resolve(w, by *sched.Worker, outcome task.Outcome, err, discarded error) future.Listeners {
	if j.kind&ownsContext != 0 {
		j.ctx.Load().Finish()
	}
	if j.Queue().Lanes.Limited() {
		j.followLimit()
	}
	if j.rare != nil { // nobody else writes it after ended
		j.releaseRare()
	}
	if j.leaveTenant(); j.plan() == nil {
		defer j.epoch.leave(w, 1)
		return j.body().Ended(by, outcome, err)
	}
	// The next holder of the key is told last, since this job must have ended by then.
	defer j.leaveDeferred()
	defer j.epoch.leave(w, 1)
	j.releaseDependencies()
	listeners := j.body().Ended(by, outcome, err)
	return future.Join(listeners, j.releasePlan(discarded))
}

// ReleaseContext lets go of the context of a job that has ended, and so of its request's
// values. A future that is kept, or a dead Entry, keeps the job itself.
func (j *Job) ReleaseContext() {
	if taskctx.HasValues(j.ctx.Load()) {
		j.ctx.Store(&j.Queue().noContext)
	}
}

// tell calls the observer, if there is one. Only the job's owner does.
func (j *Job) tell(kind task.EventKind, outcome task.Outcome, err error) {
	if observer := j.Queue().Runtime.Observer; observer != nil {
		e := j.event(kind)
		e.Outcome, e.Err = outcome, err
		guard("Config.Observer", observer, e)
	}
}

func (j *Job) event(kind task.EventKind) task.Event {
	q := j.Queue()
	e := task.Event{
		Kind: kind, ID: task.ID(j.ID()), Name: j.Name(), Queue: q.Name,
		Priority: task.Low + task.Priority(j.Level()), Periodic: j.Periodic(), Age: q.Runtime.Clock.Now() - j.created,
	}
	if t := j.Tenant(); t != nil {
		e.Tenant = t.Name
	}
	switch {
	case kind == task.Submitted || j.served == notServed:
	case j.plan() == nil:
		e.Attempt = 1
	default:
		e.Attempt = j.plan().attempts
	}
	return e
}
