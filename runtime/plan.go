package runtime

// Whatever a job does besides running once, now: delays, dependencies, retries
// and periods. A job without options pays one nil pointer for all of it.

import (
	"fmt"
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

// Unless a field says otherwise, it belongs to the job's owner.
type plan struct {
	spec.Spec

	level    int              // changed only between attempts, when the job is in no lane
	timed    *taskctx.Context // the running attempt's context, under a timeout
	failures int              // failed attempts since the last success
	lastErr  error            // of the last of those
	firstDue time.Duration    // from which periods are counted
	timer    *timerwheel.Timer
	member   *member // nil outside a group

	listed list.Node[*job] // guarded by deferred.mu; its Value is set once the job is held

	// Guarded by the job's lock.
	blockers int           // timer, dependencies and group place still to come
	due      time.Duration // when the timer is; 0 without one
	charged  bool          // it has a place in deferred.bound
	after    []dependency
}

// newPlan returns the sum of opts, or nil if there are none.
func newPlan(opts []task.Option) (*plan, error) {
	if len(opts) == 0 {
		return nil, nil
	}
	p := new(plan)
	for _, o := range opts {
		if err := p.Apply(spec.Option(o)); err != nil {
			return nil, err
		}
	}
	p.level = admit.Normal + p.Priority
	if !p.Start.IsZero() {
		p.Delay = time.Until(p.Start)
	}
	p.After = slices.DeleteFunc(p.After, func(c *future.Cell) bool { return task.Outcome(c.Outcome()) == task.Completed })
	return p, nil
}

// defers reports whether the job must wait for something before it is queued.
func (p *plan) defers() bool { return p != nil && (p.Delay > 0 || len(p.After) > 0 || p.blockers > 0) }

// immediate reports whether the job runs at once and only once.
func (p *plan) immediate() bool { return p == nil || !p.defers() && p.Period == 0 && p.Retry == nil }

// blocked requires the job's lock.
func (p *plan) blocked() bool { return p != nil && p.blockers > 0 }

// notDue requires the job's lock.
func (j *job) notDue() bool { return j.plan.due > j.q.rt.clock.Now() }

// interrupted adds to a cancellation the error that was about to be retried.
func (p *plan) interrupted(err error) error {
	if p == nil || p.lastErr == nil {
		return err
	}
	return fmt.Errorf("%w; the last attempt failed: %w", err, p.lastErr)
}

// dismantle unhooks the ended job from all that could keep it alive, and lets go
// of all that it kept alive.
func (j *job) dismantle() {
	p := j.plan
	j.state.Lock()
	after, wanted := p.after, j.wants > 0
	p.after = nil
	j.uncharge()
	j.state.Unlock()
	for i := range after {
		if d := &after[i]; d.cell.Forget(&d.node) && wanted {
			d.task().Want(-1)
		}
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer, p.Retry, p.lastErr = nil, nil, nil
}

// afterResolving does what must not come before the job's future has resolved.
func (j *job) afterResolving(err error) {
	rt, p := j.q.rt, j.plan
	if p.listed.Value != nil {
		rt.deferred.mu.Lock()
		rt.deferred.jobs.Remove(&p.listed)
		rt.deferred.mu.Unlock()
		defer rt.release()
	}
	if p.member != nil {
		p.member.leave(err)
	}
}
