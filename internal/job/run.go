package job

// Running a task. Bare functions, bare members and jobs all have a runner, which is the
// one place that deals with panics and Goexit.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

// Run runs the task of an Entry that w has taken from a lane, unless the Entry is dead.
//
// After a bare function it may go on with those that more returns, which saves tiny tasks
// a fifth of their time. If more has returned an Entry of another kind, Run returns it.
func (rt *Runtime) Run(w *sched.Worker, e Entry, more *admit.Picker[Entry]) (next Entry, ok bool) {
	q := rt.QueueOf(e)
	if q.Lanes.Limited() {
		defer q.Lanes.Done()
	}
	switch {
	case e.job != nil:
		if j := e.job; j.start(w, e) {
			if q.Lanes.Limited() {
				j.followLimit()
				defer q.takeLimit(w, j, j.Account())()
			}
			j.attempt(w, w, e.Stamp, task.Started)
		}
	case e.origin == nil:
		return q.bare.runFunc(w, e, more)
	case e.origin.members != nil:
		e.origin.members.run(w, e)
	case e.origin.turns:
		e.fn() // which recovers no panic
	default:
		return e.origin.runFunc(w, e, more)
	}
	return Entry{}, false
}

// A runner sees to it that the task which a Worker has begun is ended, however its function ends.
//
// Its user defers catch, calls the function, and passes the result to finish. A wrapper
// around the call would be two more frames to return through after each wait.
type runner struct {
	queue    *Queue
	worker   *sched.Worker
	returned bool
}

// An ending is how a kind of task ends. With crashed, its function has panicked or called
// Goexit, which goes on afterwards. It is no field of runner, where it would be allocated.
type ending func(err error, crashed bool)

func (r *runner) finish(end ending, err error) {
	r.returned = true
	end(err, false)
}

func (r *runner) catch(end ending) {
	if !r.returned {
		err := FailureError(r.worker.Capture(recover()))
		defer end(err, true) // deferred, since OnPanic may call Goexit
		r.queue.report(err)
	}
}

// report tells OnPanic of the result of [FailureError], if that is a panic.
func (q *Queue) report(failure error) {
	if p, ok := errors.AsType[*task.PanicError](failure); ok {
		q.Stats.Panicked.Add(1)
		guard("Config.OnPanic", q.Runtime.OnPanic, p)
	}
}

// measured reports whether a task must go through [metrics.Queue.Probe].
func measured(w *sched.Worker, s metrics.Stamp) bool {
	return s.Sampled() || metrics.Recording(w.Scheduler())
}

// takeLimit is for a task that has started under MaxConcurrent, and returns what must
// follow it. Tenants compete for the places, so a task pays for its own while it waits.
// And all that is queued in a serial queue waits for this task.
func (q *Queue) takeLimit(w *sched.Worker, t wait.Target, account *share.Account) (leave func()) {
	before := w.TimeSuspensions(+1)
	if q.Lanes.Serial() {
		q.holder.Node().Link(&q.toRunning, t).Apply()
	}
	return func() {
		if q.Lanes.Serial() {
			q.holder.Node().Unlink(&q.toRunning).Apply()
		}
		account.Owe(w.TimeSuspensions(-1) - before)
	}
}

// start has w begin j, and reports whether an attempt is to follow. It is not if the Entry is
// dead, j is overdue, or its context has ended.
func (j *Job) start(w *sched.Worker, e Entry) bool {
	q, at := j.Queue(), e.laneID()
	if j.plan() != nil && j.plan().mayShed && j.overdue() {
		w.SetLabels(q.Labels.Context)
		w.BeginUncounted(&q.bare.task)
		q.Discard(e, ErrShed)
		return false
	}
	if !j.claim(at) {
		return false
	}
	if at&exempt != 0 {
		q.exempted.Add(-1)
	}
	w.SetLabels(j.Labels())
	if ctx := j.ctx.Load(); ctx.Err() != nil && (ctx.ParentEnded() || !j.canceledTooLate()) {
		w.BeginUncounted(&j.task)
		j.endRunning(w, w, task.Canceled, j.plan().interrupted(ContextError(ctx)))
		return false
	}
	j.served = int8(at.level())
	w.Begin(&j.task)
	if q.started.gated() {
		q.started.add(j)
	}
	return true
}

// claim moves j to running, and reports whether its Entry in the given lane was live.
func (j *Job) claim(at laneID) bool {
	if j.plan() == nil && j.Tenant() == nil && j.state.TryMove(queuedAt(at), running) {
		return true
	}
	j.state.Lock()
	defer j.state.Unlock()
	if j.state.Load() != queuedAt(at) {
		j.entryRemoved(at)
		return false
	}
	j.leaveLine(running)
	return true
}

// RunInPlace runs j, which has been accepted, in the middle of caller's task, which waits
// for it. The Caller of j's Body must be that task.
func (j *Job) RunInPlace(caller *sched.Worker) {
	j.beginAs(running)
	j.served = j.level
	edges := sched.StashOf[wait.Edge](caller)
	edge := edges.Take()
	from := future.Link(caller, edge, j)
	defer func() {
		from.Unlink(edge) // j has ended, so a Claim on it no longer matters
		edges.Put(edge)
	}()
	caller.Nest(j.Queue().Runtime.Sched, &j.task, func(w *sched.Worker) { j.attempt(w, nil, 0, task.Submitted) })
}

// attempt calls the function of the running job, and deals with however it ends.
// The observer has heard of everything before the event first.
func (j *Job) attempt(w, by *sched.Worker, s metrics.Stamp, first task.EventKind) {
	q := j.Queue()
	if q.Runtime.Aborted.Load() { // w has shown j, so the shutdown has seen it or is seen here
		Abort(&j.task)
	}
	stopTimeout := j.beginAttempt()
	end := func(err error, crashed bool) {
		timedOut := stopTimeout != nil && stopTimeout()
		w.PublishResults()
		if err == nil && !j.Periodic() {
			j.endRunning(w, by, task.Completed, nil)
		} else {
			j.endAttempt(w, by, err, crashed, timedOut)
		}
	}
	r := runner{queue: q, worker: w}
	defer r.catch(end)
	if q.Runtime.Observed() || measured(w, s) {
		r.finish(end, j.callObserved(w, s, first))
	} else {
		r.finish(end, j.body().Call(w))
	}
}

// beginAttempt gives the attempt a context with a deadline, if it is to have one.
// The result ends that, and reports whether the deadline has passed.
func (j *Job) beginAttempt() (stopTimeout func() (passed bool)) {
	p, q := j.plan(), j.Queue()
	if p == nil {
		return nil
	}
	if p.attempts = min(p.attempts, math.MaxInt32-1) + 1; p.failures > 0 {
		q.Stats.Retried.Add(1)
	}
	if p.timeout == 0 {
		return nil
	}
	ctx := taskctx.NewTimed(j.ctx.Load(), time.Now().Add(p.timeout))
	p.timed = ctx
	timer := q.Runtime.Timers.AfterFunc(p.timeout, ctx.Expire)
	return func() bool {
		timer.Stop()
		p.timed = nil
		return ctx.Finish()
	}
}

// endAttempt ends j, or arranges its next attempt.
func (j *Job) endAttempt(w, by *sched.Worker, err error, crashed, timedOut bool) {
	outcome := task.Failed
	switch {
	case crashed:
	case err == nil:
		outcome = task.Completed
	case timedOut:
		outcome = task.TimedOut
		if !is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w (%w)", err, context.DeadlineExceeded)
		}
	case IsCancellation(j.ctx.Load(), err):
		outcome = task.Canceled
	}

	var pause time.Duration
	again := false
	defer func() { // deferred, since each callback below may call Goexit
		if again {
			j.repeat(pause)
		} else {
			j.endRunning(w, by, outcome, err)
		}
	}()
	switch p := j.plan(); {
	case p == nil || outcome == task.Canceled:
	case outcome == task.Completed && j.Queue().Runtime.Closing.Load():
		outcome, err = task.Canceled, ErrShutDown
	case outcome == task.Completed:
		again, pause = true, j.nextPeriod()
	case p.retry != nil:
		if !crashed {
			pause, again = j.nextRetry(err)
		}
		if again {
			j.tell(task.Retried, task.Pending, err)
		} else if p.retry.OnFailure != nil {
			guard("Retry.OnFailure", p.retry.OnFailure, err)
		}
	}
}

func (j *Job) endRunning(w, by *sched.Worker, outcome task.Outcome, err error) {
	if !j.state.TryMove(running, ended) {
		j.state.Lock()
		j.state.Store(ended)
		j.state.Unlock()
	}
	future.Tell(by, j.end(w, by, outcome, err, nil))
}
