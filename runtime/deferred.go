package runtime

// Jobs that wait outside the lanes, for a time or for other tasks.

import (
	"math"
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/task"
)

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
	j.joinCohort()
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

// A dependency links a job to the cell of a task that it waits for.
type dependency struct {
	node list.Node[future.Listener]
	job  *job
	cell *future.Cell
}

func (d *dependency) task() *job { return d.cell.Task.(*job) }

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

// uncharge gives back j's place among the deferred. It requires the job's lock.
func (j *job) uncharge() {
	if j.plan.charged {
		j.plan.charged = false
		j.q.rt.deferred.bound.Release()
	}
}
