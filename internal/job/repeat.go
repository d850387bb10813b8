package job

// Retries and periods: when a job runs again.

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/taskctx"
)

// repeat takes j, which its caller owns, through another wait to another attempt.
func (j *Job) repeat(wait time.Duration) {
	p := j.plan
	member, _ := j.body.(Member)
	resting := member != nil && wait > 0 && member.ReleasePlace()
	j.host.Env().Runtime.Room.Force()
	j.host.Repeating()
	j.state.Lock()
	j.setState(preparing)
	p.hasRoom, p.placeReleased = true, resting
	j.setLevel()
	j.state.Unlock()
	j.joinDeferred()
	j.setTimer(wait)
	j.Watch(taskctx.Parent{})
	j.ContextEnded() // while j ran, watching had no effect
	j.endPreparing()
}

// setLevel demotes a retry, or undoes that. It requires the lock.
func (j *Job) setLevel() {
	level := normal + j.opts.Priority
	if j.plan.failures > 0 && j.plan.retry.Demote {
		level = max(level-1, 0)
	}
	if level != j.Level() {
		j.level = int8(level)
		j.rank.Store(int32(max(level, j.plan.passedRank) - normal))
	}
}

// nextRetry records a failure and returns the backoff, if there is to be another attempt.
// There is none that could only begin after the context's deadline.
func (j *Job) nextRetry(err error) (backoff time.Duration, again bool) {
	p := j.plan
	if p.failures+1 >= p.retry.Attempts || j.ctx.Err() != nil || is(err, context.Canceled) {
		return 0, false
	}
	if again = p.retry.If == nil; !again {
		guard("Retry.If", func(err error) { again = p.retry.If(err) }, err)
	}
	backoff = p.retry.Wait(p.failures + 1)
	if deadline, ok := j.ctx.Deadline(); !again || ok && backoff >= time.Until(deadline) {
		return 0, false
	}
	p.failures++
	p.lastErr = err
	return backoff, true
}

// nextPeriod ends a run, and returns the time to the next period that has not begun.
func (j *Job) nextPeriod() time.Duration {
	p, period, now := j.plan, j.opts.Period, j.host.Env().Clock.Now()
	p.failures, p.lastErr = 0, nil
	return period - max(now-max(p.firstDue, j.created), 0)%period
}

// skipRun has the periodic job wait for its next period, if it is queued.
func (j *Job) skipRun(err error) {
	j.host.Hold()
	defer j.host.Release()
	j.state.Lock()
	state := j.state.Load()
	if !isQueued(state) {
		j.state.Unlock()
		return
	}
	j.setState(preparing)
	j.releaseRoom()
	j.state.Unlock()

	j.host.Left(laneOf(state))
	j.host.Env().countReason(err, false)
	if err == ErrShed { //nolint:errorlint // Only what befell this very task counts.
		j.host.Shed()
	}
	j.repeat(j.nextPeriod())
}
