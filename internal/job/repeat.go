package job

// Retries and periods: when a job runs again.

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/taskctx"
)

// repeat takes j, which its caller owns, through a pause to another attempt.
func (j *Job) repeat(pause time.Duration) {
	p := j.plan()
	member, _ := j.task.Traits.(Member)
	released := member != nil && pause > 0 && member.ReleasePlace()
	j.Queue().Runtime.Room.Force()
	p.demoted.Store(p.failures > 0 && p.retry.Demote)
	j.state.Lock()
	j.state.Store(preparing)
	if p.hasRoom = true; released {
		p.place = placeNeeded
	}
	if t := j.Tenant(); t != nil {
		t.Defer(j.TenantPlace())
	}
	j.state.Unlock()
	j.joinDeferred()
	j.setTimer(pause)
	j.Watch(taskctx.Parent{})
	j.ContextEnded() // while j ran, watching had no effect
	j.endPreparing()
}

// nextRetry records a failure and returns the backoff, if there is to be another attempt.
// There is none that could only begin after the context's deadline.
func (j *Job) nextRetry(err error) (backoff time.Duration, again bool) {
	p := j.plan()
	if p.failures+1 >= p.retry.Attempts || j.ctx.Load().Err() != nil || is(err, context.Canceled) {
		return 0, false
	}
	if again = p.retry.If == nil; !again {
		guard("Retry.If", func(err error) { again = p.retry.If(err) }, err)
	}
	backoff = p.retry.Wait(p.failures + 1)
	if deadline, ok := j.ctx.Load().Deadline(); !again || ok && backoff >= time.Until(deadline) {
		return 0, false
	}
	p.failures++
	p.lastErr = err
	return backoff, true
}

// nextPeriod ends a run, and returns the time to the next period that has not begun.
func (j *Job) nextPeriod() time.Duration {
	p, now := j.plan(), j.Queue().Runtime.Clock.Now()
	p.failures, p.lastErr = 0, nil
	return p.period - max(now-max(p.firstDue, j.created), 0)%p.period
}

// skipRun has the periodic job wait for its next period, if it is queued.
func (j *Job) skipRun(err error) {
	q := j.Queue()
	q.Runtime.Hold()
	defer q.Runtime.Release()
	j.state.Lock()
	state := j.state.Load()
	if !isQueued(state) {
		j.state.Unlock()
		return
	}
	j.leaveLine(preparing)
	j.state.Unlock()

	// entryDied may sweep, which spares the entries of a job that is preparing. So it follows repeat.
	defer j.entryDied(laneOf(state))
	j.plan().skipped++
	q.countReason(err, false)
	j.countDiscard(err)
	j.repeat(j.nextPeriod())
}
