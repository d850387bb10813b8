package job

// Whatever a job does besides running once, now: delays, dependencies, timeouts,
// retries and periods. Any other job pays one nil pointer for all of it.

import (
	"errors"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

// Unless a field says otherwise, it belongs to the job's owner.
type plan struct {
	caller *sched.Task // read-only: see RunInPlace

	delay    time.Duration
	retry    *spec.Retry
	timed    *taskctx.Timed // the running attempt's context, under a timeout
	failures int            // failed attempts since the last success
	lastErr  error          // of the last of those
	firstDue time.Duration  // from which periods are counted
	timer    *timerwheel.Timer

	listed list.Node[*Job] // guarded by Deferred.mu; its Value is set once the job is held

	// Guarded by the job's lock.
	prerequisites int           // the timer, dependencies and calls of Satisfy still to come
	due           time.Duration // when the timer is; 0 without one
	hasRoom       bool          // it has a place in Runtime.Room
	placeReleased bool          // see Member.ReleasePlace
	after         []dependency
	ahead         future.Awaited // see WaitBehind
	awaited       bool           // those two count the job as a waiter
	passedRank    int            // the rank that has been passed on to those two
}

// Options returns the sum of opts, or nil if there are none.
func Options(opts []task.Option) (*spec.Spec, error) {
	if len(opts) == 0 {
		return nil, nil
	}
	s := new(spec.Spec)
	for _, o := range opts {
		if err := s.Apply(spec.Option(o)); err != nil {
			return nil, err
		}
	}
	if s.Key != "" && s.Period != 0 {
		return nil, errors.New("pilfer: task.WithKey: a periodic task would never give up its turn")
	}
	return s, nil
}

// newPlan returns nil if a job with these options needs none.
func newPlan(opts *spec.Spec) *plan {
	if opts.Delay <= 0 && opts.Start.IsZero() && opts.Period == 0 && opts.Timeout == 0 && opts.Retry == nil && opts.After == nil {
		return nil
	}
	p := &plan{delay: opts.Delay, retry: opts.Retry}
	if !opts.Start.IsZero() {
		p.delay = time.Until(opts.Start)
	}
	for _, cell := range opts.After {
		if task.Outcome(cell.Outcome()) != task.Completed {
			if p.after == nil {
				p.after = make([]dependency, 0, len(opts.After))
			}
			p.after = append(p.after, dependency{cell: cell})
		}
	}
	return p
}

// AddPrerequisite makes j, which is not yet shared, wait for one call of Satisfy.
func (j *Job) AddPrerequisite() {
	if j.plan == nil {
		j.plan = new(plan)
	}
	j.plan.prerequisites++
}

// Defers reports whether j, which is not yet shared, must wait before it is queued.
func (j *Job) Defers() bool {
	p := j.plan
	return p != nil && (p.delay > 0 || len(p.after) > 0 || p.prerequisites > 0)
}

// Repeats reports whether j, which is not yet shared, may be deferred after an attempt.
func (j *Job) Repeats() bool { return j.plan != nil && (j.plan.retry != nil || j.Periodic()) }

// Periodic reports whether j has a period.
func (j *Job) Periodic() bool { return j.opts != nil && j.opts.Period != 0 }

// waits requires the job's lock.
func (p *plan) waits() bool { return p != nil && p.prerequisites > 0 }

// notDue requires the job's lock.
func (j *Job) notDue() bool { return j.plan.due > j.host.Env().Clock.Now() }

// interrupted adds to a cancellation the error that was about to be retried.
func (p *plan) interrupted(err error) error {
	if p == nil || p.lastErr == nil {
		return err
	}
	return &interrupted{err, p.lastErr}
}

// releasePlan unhooks the ended job from all that could keep it alive, and lets go
// of all that it kept alive.
func (j *Job) releasePlan() {
	p := j.plan
	j.state.Lock()
	after, ahead, awaited := p.after, p.ahead, p.awaited
	p.after, p.ahead = nil, nil
	j.releaseRoom()
	j.state.Unlock()
	for i := range after {
		if d := &after[i]; d.cell.Forget(&d.node) && awaited {
			future.AddWaiter(d.cell.Task, -1)
		}
	}
	if ahead != nil && awaited {
		future.AddWaiter(ahead, -1)
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer, p.retry, p.lastErr = nil, nil, nil
	if j.ownCtx && j.opts != nil {
		j.opts.Retry, j.opts.After = nil, nil
	}
}
