package runtime

// Retries and periods: when a job runs again.

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
)

// repeat takes the running job through another wait to another attempt.
func (j *job) repeat(wait time.Duration) {
	p := j.plan
	j.q.rt.deferred.bound.Force()
	j.state.Lock()
	j.setState(preparing)
	p.charged = true
	p.level = admit.Normal + p.Priority
	if p.failures > 0 && p.Retry.Demote {
		p.level = max(p.level-1, admit.Low)
	}
	j.state.Unlock()
	j.enlist()
	j.setTimer(wait)
	j.Watch()
	j.skipIfCanceled() // while j ran, watching had no effect
	j.launch()
}

func (j *job) mayRetry(err error) bool {
	r := j.plan.Retry
	if j.plan.failures+1 >= r.Attempts || j.ctx.Err() != nil || is(err, context.Canceled) {
		return false
	}
	worth := r.If == nil
	if !worth {
		guard("Retry.If", func(err error) { worth = r.If(err) }, err)
	}
	return worth
}

// nextRetry records a failure, and returns the backoff.
func (j *job) nextRetry(err error) time.Duration {
	p := j.plan
	p.failures++
	p.lastErr = err
	return p.Retry.Wait(p.failures)
}

// nextPeriod records a success, and returns the time to the next period that
// has not begun.
func (j *job) nextPeriod() time.Duration {
	p, now := j.plan, j.q.rt.clock.Now()
	p.failures, p.lastErr = 0, nil
	return p.Period - max(now-max(p.firstDue, j.created), 0)%p.Period
}
