// Package job is the life of one task: its states, attempts, retries, periods and
// dependencies. It knows a queue only as a [Host], and the task's function and
// whoever waits for it only as a [Body].
//
// A job's state changes under its lock:
//
//	preparing ──▶ waiting ──▶ queued ──▶ running ──▶ ended
//	    ▲                                   │
//	    └───────── retry or period ─────────┘
//
// A plain job begins as queued. Whoever moves a job out of waiting or queued owns
// it: a worker to run it, anyone to cancel it. So it ends exactly once. A queued job's
// state also says in which [LaneID] its entry is, and any other entry for it is dead.
// While a job is preparing, one goroutine is setting its timer or telling the observer,
// outside the lock. A cancellation is then only noted, and that goroutine carries it out.
package job

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/task"
)

// A LaneID is a level of priority, with or without Exempt.
type LaneID uint32

const (
	// Exempt marks the LaneIDs that no pause affects.
	Exempt LaneID = sched.Ranks
	// LaneIDs is their number.
	LaneIDs = 2 * sched.Ranks

	normal = int(task.Normal - task.Low)
)

// Level returns p without Exempt.
func (p LaneID) Level() int { return int(p &^ Exempt) }

// A state below LaneIDs is queued, at that LaneID. The two are related so that the
// zero state is the commonest.
type state = uint32

const (
	preparing state = LaneIDs + iota
	waiting         // for a timer, dependencies, a key or a group's limit
	running
	ended
)

func queuedAt(p LaneID) state { return state(p) ^ state(normal) }
func laneOf(s state) LaneID   { return LaneID(s ^ state(normal)) }
func isQueued(s state) bool   { return s < LaneIDs }

// A Job is a task that is more than a bare function.
type Job struct {
	// Set before the job is shared.
	task    sched.Task
	body    Body
	host    Host
	opts    *spec.Spec       // nil without options
	plan    *plan            // nil for a job that runs once, now, and without a timeout
	ctx     *taskctx.Context // a member's is its group's
	id      task.ID
	created time.Duration
	ownCtx  bool
	inside  bool // a task submitted it

	level    int8       // changed only between attempts
	served   int8       // the level of the lane that the running attempt came from
	inLane   bool       // preparing: its entry is in a lane already. Guarded by the lock
	state    prim.State // has the lock
	attempts int32      // started, over all periods, up to the type's limit; guarded by the lock, or the owner's while running
	rare     *rareFields

	// See awaited.go. Anyone changes these.
	waiters prim.Int32
	rank    prim.Int32 // less normal
	awaits  prim.Pointer[future.Cell]
}

// rareFields are those that few jobs ever need. They and the pointer to them are
// guarded by the job's lock.
type rareFields struct {
	cancelErr  error // why it must end, if it was canceled while preparing or running
	watched    bool
	watch      taskctx.Listener
	unexpedite func() // see Host.Expedite
}

// A Body is a job's function, and whoever is to hear of its end.
type Body interface {
	// Call makes an attempt, under w.Context().
	Call(w *sched.Worker) error
	// Ended is called once, after the counters and the observer. It returns the
	// listeners that are still to be told. by is as for [sched.Worker.Ready].
	Ended(by *sched.Worker, outcome task.Outcome, err error) future.Listeners
}

// A Member is a Body that belongs to a group.
type Member interface {
	// Awaited reports whether a running task waits for the group.
	Awaited() bool
	// ReleasePlace is called before the job waits for another attempt. If it returns true,
	// RequestPlace is called when that wait is over, and must lead to a call of Satisfy.
	ReleasePlace() bool
	RequestPlace()
}

// Init readies j. A job that has ctx to itself, as ownCtx says, cancels and finishes it.
func (j *Job) Init(body Body, opts *spec.Spec, ctx *taskctx.Context, ownCtx bool) {
	j.task.Traits, j.body, j.opts, j.ctx, j.ownCtx, j.level = j, body, opts, ctx, ownCtx, int8(normal)
	if opts == nil {
		return
	}
	j.plan = newPlan(opts)
	if opts.Priority != 0 {
		j.level += int8(opts.Priority)
		j.rank.Store(int32(opts.Priority))
		j.beginAs(queuedAt(LaneID(j.level)))
	}
}

// Submit gives j its Host and its identity. w is the submitter's Worker, or nil.
func (j *Job) Submit(host Host, w *sched.Worker) {
	j.host, j.id, j.inside = host, task.ID(NextID(w)), w.Inside()
	if env := host.Env(); j.ownCtx || j.plan != nil || env.Observed() {
		j.created = env.Clock.Now()
	}
}

// SetHost replaces the Host of a job that is not yet shared.
func (j *Job) SetHost(host Host) { j.host = host }

// beginAs sets the state of a job that is not yet shared.
func (j *Job) beginAs(s state) { j.state.TryMove(j.state.Load(), s) }

// rareFields requires the lock.
func (j *Job) rareFields() *rareFields {
	if j.rare == nil {
		j.rare = new(rareFields)
	}
	return j.rare
}

// setState requires the lock.
func (j *Job) setState(s state) {
	j.state.Store(s)
	if j.rare != nil && j.rare.unexpedite != nil {
		j.rare.unexpedite()
		j.rare.unexpedite = nil
	}
}

// Announce submits j through push, which puts its entry in a lane or says why not.
// j starts only once the observer has heard of it.
func (j *Job) Announce(push func() error) (err error) {
	j.host.Hold()
	defer j.host.Release()
	j.beginAs(preparing)
	j.inLane = true
	defer func() { // deferred, since the observer of a task that j drops may call Goexit
		if err == nil {
			defer j.endPreparing()
			j.tell(task.Submitted, task.Pending, nil)
		}
	}()
	return push()
}

// Refused says that j was never accepted.
func (j *Job) Refused() { j.beginAs(ended) }

// endPreparing has j wait, be queued, or end canceled.
func (j *Job) endPreparing() { future.Tell(nil, j.advance(preparing, nil)) }

// advance moves j on, if it is in state from and nothing blocks it any more.
func (j *Job) advance(from state, by *sched.Worker) future.Listeners {
	env := j.host.Env()
	j.state.Lock()
	if j.state.Load() != from {
		j.state.Unlock()
		return future.Listeners{}
	}
	var cancelErr error
	switch {
	case j.rare != nil && j.rare.cancelErr != nil:
		cancelErr = j.rare.cancelErr
	case j.plan.waits() && env.Runtime.Closing.Load() && j.notDue():
		cancelErr = env.Runtime.ErrShutDown
	case j.Periodic() && env.Closed.Load():
		cancelErr = env.ErrClosed
	case j.plan.waits():
		j.setState(waiting)
		j.state.Unlock()
		return future.Listeners{}
	}
	place, inLane := LaneID(j.level), j.inLane
	j.inLane = false
	if cancelErr != nil {
		j.setState(ended)
		j.state.Unlock()
		if inLane {
			j.host.Left(place)
		}
		return j.endCanceled(nil, cancelErr)
	}

	j.setState(queuedAt(place))
	j.state.Unlock()
	if !inLane && !j.host.Enqueue(j, place, by, true) || env.Runtime.Aborted.Load() {
		listeners, _, _ := j.stop(env.Runtime.ErrShutDown, UnlessRunning)
		return listeners
	}
	j.Reconsider(by)
	return future.Listeners{}
}

// end finishes a job whose state its caller has set to ended, on w if that is not nil.
// The counters and the observer come first, so that whoever wakes finds them up to date.
func (j *Job) end(w, by *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	env := j.host.Env()
	env.Count(w, outcome, err)
	if w == nil && wasShed(err) {
		j.host.Shed()
	}
	if env.Runtime.Observer != nil {
		told := false
		defer func() {
			if !told { // the observer called Goexit
				future.Tell(by, j.resolve(by, outcome, err))
			}
		}()
		j.tell(task.Ended, outcome, err)
		told = true
	}
	return j.resolve(by, outcome, err)
}

func (j *Job) resolve(by *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	if j.ownCtx {
		j.ctx.Finish()
	}
	if j.rare != nil { // nobody else writes it after ended
		j.stopWatching()
	}
	if j.plan != nil {
		j.releasePlan()
		defer j.leaveDeferred()
	}
	defer j.host.Ended(by)
	return j.body.Ended(by, outcome, err)
}

// tell calls the observer, if there is one. Only the job's owner does.
func (j *Job) tell(kind task.EventKind, outcome task.Outcome, err error) {
	if observer := j.host.Env().Runtime.Observer; observer != nil {
		e := j.event(kind)
		e.Outcome, e.Err = outcome, err
		guard("Config.Observer", observer, e)
	}
}

func (j *Job) event(kind task.EventKind) task.Event {
	env := j.host.Env()
	e := task.Event{
		Kind: kind, ID: j.id, Name: j.Name(), Queue: env.Queue, Tenant: j.host.Tenant(),
		Priority: task.Low + task.Priority(j.level), Periodic: j.Periodic(), Age: env.Clock.Now() - j.created,
	}
	if kind != task.Submitted {
		e.Attempt = int(j.attempts)
	}
	return e
}

// Host returns the argument of Submit or SetHost.
func (j *Job) Host() Host { return j.host }

// Options returns the argument of Init.
func (j *Job) Options() *spec.Spec { return j.opts }

// Level returns the level at which j is submitted.
func (j *Job) Level() int { return int(j.level) }

// FromInside reports whether a task submitted j.
func (j *Job) FromInside() bool { return j.inside }

// Task returns j as the scheduler knows it.
func (j *Job) Task() *sched.Task { return &j.task }

// ID returns j's ID.
func (j *Job) ID() uint64 { return uint64(j.id) }

// Created returns when j was submitted, unless it is a member that nobody asks that of.
func (j *Job) Created() time.Duration { return j.created }

// Queued reports whether j is in a lane, or on its way into one for the first time.
func (j *Job) Queued() bool { return isQueued(j.state.Load()) }

// Waiting reports whether j waits outside the lanes.
func (j *Job) Waiting() bool { return j.state.Load() == waiting }

// Running reports whether an attempt is under way.
func (j *Job) Running() bool { return j.state.Load() == running }

// HasEnded reports whether j has ended or was refused.
func (j *Job) HasEnded() bool { return j.state.Load() == ended }

// Name returns the name among j's options, if any.
func (j *Job) Name() string {
	if j.opts == nil {
		return ""
	}
	return j.opts.Name
}

// Waiters implements [future.Task].
func (j *Job) Waiters() *future.Waiters { return &j.host.Env().Runtime.Waiters }

// Identity implements [future.Handle].
func (j *Job) Identity() (uint64, string, time.Time) {
	return uint64(j.id), j.Name(), j.host.Env().Clock.Time(j.created)
}

// Context implements [sched.Traits].
func (j *Job) Context() context.Context {
	if j.plan != nil && j.plan.timed != nil {
		return j.plan.timed
	}
	return j.ctx
}

// Labels implements [sched.Traits].
func (j *Job) Labels() context.Context { return j.ctx.Labels().Context }

// Inside implements [sched.Traits].
func (*Job) Inside() bool { return true }

// Account implements [sched.Traits].
func (j *Job) Account() *share.Account { return j.host.Account(int(j.served)) }

// Suspended implements [sched.Traits].
func (j *Job) Suspended(slot, delta int) { j.host.Suspended(j.Level(), slot, delta) }

// Span implements [sched.Traits].
func (j *Job) Span() timeline.Span {
	return timeline.Span{Name: j.Name(), Queue: j.host.Env().Queue, ID: uint64(j.id)}
}
