package runtime

// Whatever a job does besides running once, now: delays, dependencies, retries
// and periods. A job without options pays one nil pointer for all of it.

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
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

// A dependency links a job to the cell of a task that it waits for.
type dependency struct {
	node list.Node[future.Listener]
	job  *job
	cell *future.Cell
}

func (d *dependency) task() *job { return d.cell.Task.(*job) }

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

// deferred is the jobs that have waited outside the lanes. Each holds the
// runtime open from then until it ends.
type deferred struct {
	// bound counts a job until it starts, not just until it is due, or short
	// delays would get round the bound on the lanes.
	bound *admit.Bound

	mu   prim.Mutex
	jobs list.List[*job] // guarded by mu
}

func (d *deferred) all() []*job {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.jobs.Values()
}

// entriesOf returns the jobs of q, or of every queue if q is nil, newest first.
func (d *deferred) entriesOf(q *Queue) []entry {
	var entries []entry
	for _, j := range slices.Backward(d.all()) {
		if q == nil || j.q == q {
			entries = append(entries, entry{job: j})
		}
	}
	return entries
}

// enlist adds j to the deferred jobs, unless it is one.
func (j *job) enlist() {
	rt, n := j.q.rt, &j.plan.listed
	if n.Value != nil {
		return
	}
	rt.hold()
	rt.deferred.mu.Lock()
	defer rt.deferred.mu.Unlock()
	n.Value = j
	rt.deferred.jobs.Push(n)
}

// submitDeferred accepts a job that waits before it is queued.
func (j *job) submitDeferred(r admit.Request) error {
	rt, p := j.q.rt, j.plan
	rt.hold()
	defer rt.release()
	if err := rt.deferred.bound.Acquire(r); err != nil {
		return err
	}
	j.q.books.accepted.Add(1)
	j.beginAs(preparing)
	p.charged = true
	p.blockers += len(p.After)
	p.after = make([]dependency, len(p.After))
	for i, cell := range p.After {
		p.after[i] = dependency{job: j, cell: cell}
	}
	p.After = nil
	p.firstDue = saturatingAdd(rt.clock.Now(), max(p.Delay, 0))
	j.enlist()

	defer j.launch()
	j.setTimer(p.Delay)
	for i := range p.after {
		d := &p.after[i]
		d.node.Value = d
		if d.cell.Listen(&d.node) {
			d.cell.Task.Watch()
		} else {
			d.Resolved() // returns no listeners, since a preparing job does not end
		}
	}
	j.Watch()
	j.tell(task.Submitted, task.Pending, nil)
	return nil
}

// Resolved implements future.Listener.
func (d *dependency) Resolved() future.Listeners {
	if task.Outcome(d.cell.Outcome()) == task.Completed {
		return d.job.unblock()
	}
	listeners, _, _ := d.job.abandon(dependencyError(d.cell.Err()), unlessRunning)
	return listeners
}

// unblock says that one of the things that j waits for has come.
func (j *job) unblock() future.Listeners {
	j.state.Lock()
	j.plan.blockers--
	free := j.plan.blockers == 0
	j.state.Unlock()
	if !free {
		return future.Listeners{}
	}
	return j.advance(waiting)
}

// setTimer makes the preparing job wait for d, if that is positive.
func (j *job) setTimer(d time.Duration) {
	if d <= 0 {
		return
	}
	rt, p := j.q.rt, j.plan
	j.state.Lock()
	p.blockers++
	p.due = saturatingAdd(rt.clock.Now(), d)
	j.state.Unlock()
	p.timer = rt.timers.AfterFunc(d, func() { future.Tell(j.unblock()) })
}

func saturatingAdd(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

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

// uncharge gives back j's place among the deferred. It requires the job's lock.
func (j *job) uncharge() {
	if j.plan.charged {
		j.plan.charged = false
		j.q.rt.deferred.bound.Release()
	}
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
