package runtime

// One attempt of a job, on a worker.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// run starts the job of an entry that w has popped, unless it is stale.
func (j *job) run(w *sched.Worker, s sample) {
	if j.q.lanes.Limited() {
		defer j.q.lanes.Done()
	}
	if j.ctx.Err() != nil {
		w.BeginChore(&j.q.bare)
		j.skipIfCanceled()
	}
	if !j.claim() {
		return
	}
	w.SetLabels(j.Labels())
	w.Begin(j)
	j.attempt(w, s, task.Started)
}

// claim moves j from queued to running.
func (j *job) claim() bool {
	if j.plan == nil && j.state.TryMove(queued, running) {
		j.attempts = 1
		return true
	}
	j.state.Lock()
	defer j.state.Unlock()
	if j.state.Load() != queued {
		j.inLane = false
		return false
	}
	j.setState(running)
	j.attempts = min(j.attempts, math.MaxInt32-1) + 1
	if j.plan != nil {
		j.uncharge()
		if j.plan.failures > 0 {
			j.q.books.retried.Add(1)
		}
	}
	return true
}

// attempt calls the function of the running job, and deals with however it ends.
// The observer has heard of everything before the event first.
func (j *job) attempt(w *sched.Worker, s sample, first task.EventKind) {
	var err error
	returned := false
	stopTimeout := j.startTimeout()
	defer func() {
		if !returned {
			err = failureError(w.Capture(recover()))
		}
		timedOut := stopTimeout != nil && stopTimeout()
		w.FlushResults()
		if err == nil && j.plan == nil {
			j.finish(w, task.Completed, nil)
		} else {
			j.conclude(w, err, !returned, timedOut)
		}
	}()
	for kind := first; kind <= task.Started; kind++ {
		j.tell(kind, task.Pending, nil)
	}
	if s != 0 || j.q.rt.recording() {
		j.q.probe(w, j, s, func() { err = j.body.call(w) })
	} else {
		err = j.body.call(w)
	}
	returned = true
}

// startTimeout gives the attempt a context with a deadline, if it is to have one.
// The result ends that, and reports whether the deadline has passed.
func (j *job) startTimeout() (stop func() (passed bool)) {
	if j.plan == nil || j.plan.Timeout == 0 {
		return nil
	}
	shared := *j.ctx.Shared()
	shared.Deadline = time.Now().Add(j.plan.Timeout)
	ctx := new(taskctx.Context)
	ctx.Init(&j.ctx, &shared)
	j.plan.timed = ctx
	timer := j.q.rt.timers.AfterFunc(j.plan.Timeout, func() {
		ctx.Cancel(context.DeadlineExceeded, context.DeadlineExceeded)
	})
	return func() bool {
		timer.Stop()
		ctx.Finish()
		j.plan.timed = nil
		return !time.Now().Before(shared.Deadline)
	}
}

// conclude ends j after an attempt, or arranges the next.
func (j *job) conclude(w *sched.Worker, err error, crashed, timedOut bool) {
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
	case j.ctx.Err() != nil && (is(err, j.ctx.Err()) || is(err, context.Cause(&j.ctx))):
		outcome = task.Canceled
	}

	var wait time.Duration
	again := false
	defer func() { // deferred, since each callback below may call Goexit
		if again {
			j.repeat(wait)
		} else {
			j.finish(w, outcome, err)
		}
	}()
	if crashed {
		j.q.report(err)
	}
	switch p := j.plan; {
	case p == nil || outcome == task.Canceled:
	case outcome == task.Completed:
		switch {
		case p.Period == 0:
		case j.q.rt.life.closing.Load():
			outcome, err = task.Canceled, errShutDown
		default:
			again, wait = true, j.nextPeriod()
		}
	case p.Retry == nil:
	case !crashed && j.mayRetry(err):
		again, wait = true, j.nextRetry(err)
		j.tell(task.Retried, task.Pending, err)
	case p.Retry.OnFailure != nil:
		guard("Retry.OnFailure", p.Retry.OnFailure, err)
	}
}

// finish ends the running job.
func (j *job) finish(w *sched.Worker, outcome task.Outcome, err error) {
	if !j.state.TryMove(running, ended) {
		j.state.Lock()
		j.setState(ended)
		j.state.Unlock()
	}
	if listeners := j.end(w, outcome, err); listeners.Len() > 0 {
		future.Tell(listeners)
	}
}

func failureError(f *sched.Failure) error {
	if f.Value == nil {
		return task.ErrGoexit
	}
	return &task.PanicError{Value: f.Value, Stack: f.Stack}
}

// report tells OnPanic of the result of failureError, if that is a panic.
func (q *Queue) report(failure error) {
	if p, ok := errors.AsType[*task.PanicError](failure); ok {
		q.books.panicked.Add(1)
		guard("Config.OnPanic", q.rt.cfg.OnPanic, p)
	}
}
