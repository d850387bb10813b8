package job

// One attempt of a job, on a worker.

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// Claim moves j to running if its entry at the given LaneID is live. If not, it
// reports whether [Host.Left] has been or will be called for that entry.
func (j *Job) Claim(at LaneID) (claimed, dead bool) {
	if j.plan == nil && j.state.TryMove(queuedAt(at), running) {
		j.served = int8(at.Level())
		return true, false
	}
	j.state.Lock()
	defer j.state.Unlock()
	if j.state.Load() != queuedAt(at) {
		early := j.inLane
		j.inLane = false
		return false, !early
	}
	j.setState(running)
	j.served = int8(at.Level())
	j.releaseRoom()
	return true, false
}

// Dead reports whether an entry for j at the given LaneID will never start it. It takes no lock.
func (j *Job) Dead(at LaneID) bool {
	s := j.state.Load()
	return s != queuedAt(at) && s != preparing
}

// Run makes an attempt of the job that w has claimed, unless its context has ended.
func (j *Job) Run(w *sched.Worker, s metrics.Stamp) {
	if j.ctx.Err() != nil {
		w.BeginUncounted(&j.task)
		j.state.Lock()
		j.setState(ended)
		j.state.Unlock()
		future.Tell(w, j.end(w, w, task.Canceled, j.plan.interrupted(ContextError(j.ctx))))
		return
	}
	w.SetLabels(j.Labels())
	w.Begin(&j.task)
	j.attempt(w, w, s, task.Started)
}

// RunInPlace runs j, which has been accepted, as a task of s on the goroutine of caller.
func (j *Job) RunInPlace(s *sched.Scheduler, caller *sched.Worker) {
	j.beginAs(running)
	j.served = j.level
	if j.plan == nil {
		j.plan = new(plan)
	}
	j.plan.caller = caller.Task()
	if waiter, ok := j.plan.caller.Traits.(future.Waiter); ok {
		awaited := &list.Node[*future.Cell]{Value: &future.Cell{Task: j}}
		waiter.Awaits(awaited, true)
		defer waiter.Awaits(awaited, false)
	}
	future.Raise(j, caller, j.plan.caller.Rank())
	caller.Nest(s, &j.task, func(w *sched.Worker) { j.attempt(w, nil, 0, task.Submitted) })
}

// Caller returns the task beneath which j runs in place, or nil.
func (j *Job) Caller() *sched.Task {
	if j.plan == nil {
		return nil
	}
	return j.plan.caller
}

// attempt calls the function of the running job, and deals with however it ends.
// The observer has heard of everything before the event first.
func (j *Job) attempt(w, by *sched.Worker, s metrics.Stamp, first task.EventKind) {
	env := j.host.Env()
	j.attempts = min(j.attempts, math.MaxInt32-1) + 1
	if env.Runtime.Aborted.Load() { // w has shown j, so the shutdown has seen it or is seen here
		j.Abort()
	}
	var err error
	returned := false
	stopTimeout := j.beginAttempt(env)
	defer func() {
		if !returned {
			err = FailureError(w.Capture(recover()))
		}
		timedOut := stopTimeout != nil && stopTimeout()
		w.PublishResults()
		if err == nil && j.plan == nil {
			j.endRunning(w, by, task.Completed, nil)
		} else {
			j.endAttempt(w, by, err, !returned, timedOut)
		}
	}()
	switch {
	case env.Observed():
		err = j.callObserved(w, s, first)
	case s.Sampled() || metrics.Recording(w.Scheduler()):
		env.Stats.Probe(j.ctx, w, s, func() { err = j.body.Call(w) })
	default:
		err = j.body.Call(w)
	}
	returned = true
}

// beginAttempt gives the attempt a context with a deadline, if it is to have one.
// The result ends that, and reports whether the deadline has passed.
func (j *Job) beginAttempt(env *Env) (stopTimeout func() (passed bool)) {
	if j.plan == nil {
		return nil
	}
	if j.plan.failures > 0 {
		env.Stats.Retried.Add(1)
	}
	if j.opts == nil || j.opts.Timeout == 0 {
		return nil
	}
	ctx := taskctx.NewTimed(j.ctx, time.Now().Add(j.opts.Timeout))
	j.plan.timed = ctx
	timer := env.Runtime.Timers.AfterFunc(j.opts.Timeout, ctx.Expire)
	return func() bool {
		timer.Stop()
		j.plan.timed = nil
		return ctx.Finish()
	}
}

// endAttempt ends j, or arranges its next attempt.
func (j *Job) endAttempt(w, by *sched.Worker, err error, crashed, timedOut bool) {
	env, outcome := j.host.Env(), task.Failed
	switch {
	case crashed:
	case err == nil:
		outcome = task.Completed
	case timedOut:
		outcome = task.TimedOut
		if !is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w (%w)", err, context.DeadlineExceeded)
		}
	case IsCancellation(j.ctx, err):
		outcome = task.Canceled
	}

	var wait time.Duration
	again := false
	defer func() { // deferred, since each callback below may call Goexit
		if again {
			j.repeat(wait)
		} else {
			j.endRunning(w, by, outcome, err)
		}
	}()
	if crashed {
		env.Report(err)
	}
	switch p := j.plan; {
	case p == nil || outcome == task.Canceled:
	case outcome == task.Completed:
		switch {
		case !j.Periodic():
		case env.Runtime.Closing.Load():
			outcome, err = task.Canceled, env.Runtime.ErrShutDown
		default:
			again, wait = true, j.nextPeriod()
		}
	case p.retry != nil:
		if !crashed {
			wait, again = j.nextRetry(err)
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
		j.setState(ended)
		j.state.Unlock()
	}
	if listeners := j.end(w, by, outcome, err); listeners.Len() > 0 {
		future.Tell(by, listeners)
	}
}
