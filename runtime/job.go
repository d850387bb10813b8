package runtime

// A job is a task with a future. Its state changes under its lock:
//
//	preparing ──▶ waiting ──▶ queued ──▶ running ──▶ ended
//	    ▲                                   │
//	    └───────── retry or period ─────────┘
//
// A plain job begins as queued. Whoever moves a job out of waiting or queued owns
// it: a worker to run it, anyone to cancel it. So it ends exactly once, and an
// entry that finds its job in another state is skipped. While a job is preparing,
// one goroutine is setting its timer or telling the observer, outside the lock.
// A cancellation is then only noted, and that goroutine carries it out in launch.

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/task"
)

type jobState = uint32

const (
	queued jobState = iota
	preparing
	waiting // for a timer, dependencies or a group's limit
	running
	ended
)

type job struct {
	// Set before the job is shared.
	body    jobBody
	q       *Queue
	cohort  *cohort
	plan    *plan // nil without options
	id      task.ID
	created time.Duration
	ctx     taskctx.Context

	state     prim.State // its lock guards all below, and the parts of plan that say so
	inLane    bool       // preparing: an entry for it is in a lane already
	expedited bool       // see pause.go
	wants     int32      // likewise
	attempts  int32      // started, over all periods, up to the type's limit; the owner's alone while running
	notes     *notes
}

// notes are the fields of a job that few ever need. They are guarded by the job's lock.
type notes struct {
	doom    error               // why it must end, if it was canceled while preparing or running
	watched bool                // Watch has been called
	watch   taskctx.Watch[*job] // guarded by Runtime.watchers
}

// jobBody is the part of a job that depends on its result's type.
type jobBody interface {
	call(*sched.Worker) error
	cell() *future.Cell
	drop() // lets go of the function
}

var lastID atomic.Uint64

func (j *job) init(parent context.Context, q *Queue, p *plan) {
	j.q, j.plan = q, p
	j.id = task.ID(lastID.Add(1))
	j.created = q.rt.clock.Now()
	j.ctx.Init(parent, q.sharedFor(parent, j.name()))
}

func (j *job) name() string {
	if j.plan == nil {
		return ""
	}
	return j.plan.Name
}

// noted requires j's lock.
func (j *job) noted() *notes {
	if j.notes == nil {
		j.notes = new(notes)
	}
	return j.notes
}

// setState requires j's lock.
func (j *job) setState(s jobState) {
	j.state.Store(s)
	if j.expedited {
		j.q.rt.pauses.forget(j)
	}
	if s == queued && j.wants > 0 {
		j.q.rt.pauses.expedite(j)
	}
}

// beginAs gives a job that is not yet shared a state other than queued.
func (j *job) beginAs(s jobState) { j.state.TryMove(queued, s) }

// launch ends the preparing: j waits, is queued, or is canceled.
func (j *job) launch() { future.Tell(j.advance(preparing)) }

// advance moves j on, if it is in state from and nothing blocks it any more.
func (j *job) advance(from jobState) future.Listeners {
	j.state.Lock()
	if j.state.Load() != from {
		j.state.Unlock()
		return future.Listeners{}
	}
	var doom error
	switch {
	case j.notes != nil && j.notes.doom != nil:
		doom = j.notes.doom
	case j.plan.blocked() && j.q.rt.life.closing.Load() && j.notDue():
		doom = errShutDown
	case j.plan.blocked():
		j.setState(waiting)
		j.state.Unlock()
		return future.Listeners{}
	}
	if doom != nil {
		j.setState(ended)
		j.state.Unlock()
		return j.endCanceled(doom)
	}

	rt, inLane, lane := j.q.rt, j.inLane, j.q.lanes.Lane(j.Rank())
	j.inLane = false
	j.setState(queued)
	requeued := inLane || lane.Requeue(entry{job: j, sample: j.q.sampleAt(lane)})
	j.state.Unlock()
	if !requeued || rt.life.aborted.Err() != nil {
		listeners, _, _ := j.abandon(errShutDown, unlessRunning)
		return listeners
	}
	return future.Listeners{}
}

// end settles a job whose state its caller has set to ended, on w if that is not
// nil. The books and the observer come before the future, so that whoever wakes
// from it finds them up to date.
func (j *job) end(w *sched.Worker, outcome task.Outcome, err error) future.Listeners {
	j.q.books.end(w, outcome)
	if j.q.rt.cfg.Observer != nil {
		told := false
		defer func() {
			if !told { // the observer called Goexit
				future.Tell(j.resolve(outcome, err))
			}
		}()
		j.tell(task.Ended, outcome, err)
		told = true
	}
	return j.resolve(outcome, err)
}

func (j *job) resolve(outcome task.Outcome, err error) future.Listeners {
	j.ctx.Finish()
	j.body.drop()
	if n := j.notes; n != nil && n.watched { // nobody writes notes after ended
		j.q.rt.watchers.Remove(&n.watch)
	}
	if j.plan != nil {
		j.dismantle()
		defer j.afterResolving(err)
	}
	listeners := j.body.cell().Resolve(int(outcome), err)
	j.cohort.leave(1)
	return listeners
}

// tell calls the observer, if there is one. Only the job's owner does.
func (j *job) tell(kind task.EventKind, outcome task.Outcome, err error) {
	rt := j.q.rt
	if rt.cfg.Observer == nil {
		return
	}
	e := task.Event{
		Kind: kind, ID: j.id, Name: j.name(), Queue: j.q.cfg.Name, Priority: task.Priority(j.Rank() - admit.Normal),
		Age: rt.clock.Now() - j.created, Outcome: outcome, Err: err,
	}
	if kind != task.Submitted {
		e.Attempt = int(j.attempts)
	}
	guard("Config.Observer", rt.cfg.Observer, e)
}

// The rest of future.Task.

func (j *job) Waiters() *future.Waiters { return &j.q.rt.waiters }

func (j *job) Identity() (uint64, string, time.Time) {
	return uint64(j.id), j.name(), j.q.rt.clock.Time(j.created)
}

// sched.Task.

func (j *job) Labels() context.Context { return j.ctx.Shared().Labels }
func (j *job) Suspended(delta int)     { j.q.hold(j.Rank(), delta) }

func (j *job) Context() context.Context {
	if j.plan != nil && j.plan.timed != nil {
		return j.plan.timed
	}
	return &j.ctx
}

func (j *job) Rank() int {
	if j.plan == nil {
		return admit.Normal
	}
	return j.plan.level
}

func (j *job) Span() timeline.Span {
	return timeline.Span{Name: j.name(), Queue: j.q.cfg.Name, ID: uint64(j.id)}
}
