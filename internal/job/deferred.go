package job

// Jobs that wait outside the lanes: for a time, for other tasks, or for a turn.

import (
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// Deferred is the jobs of a queue that have waited outside the lanes. Each holds
// the runtime open from then until it ends.
type Deferred struct {
	mu   prim.Mutex // guards jobs; nothing is locked under it
	jobs list.List[*Job]
}

// All returns the jobs, oldest first.
func (d *Deferred) All() []*Job {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.jobs.Values()
}

// joinDeferred adds j to the deferred jobs, unless it is one.
func (j *Job) joinDeferred() {
	d, n := &j.host.Env().Deferred, &j.plan.listed
	if n.Value != nil {
		return
	}
	j.host.Hold()
	d.mu.Lock()
	defer d.mu.Unlock()
	n.Value = j
	d.jobs.Push(n)
}

func (j *Job) leaveDeferred() {
	if d, n := &j.host.Env().Deferred, &j.plan.listed; n.Value != nil {
		d.mu.Lock()
		d.jobs.Remove(n)
		d.mu.Unlock()
		j.host.Release()
	}
}

// Defer has j, which has been accepted and has a place in Runtime.Room, wait for
// what it must. Unless accepted is nil, it is called once j may be unblocked.
func (j *Job) Defer(accepted func()) {
	p := j.plan
	j.beginAs(preparing)
	p.hasRoom = true
	p.prerequisites += len(p.after)
	p.firstDue = saturatingAdd(j.host.Env().Clock.Now(), max(p.delay, 0))
	after := p.after
	if accepted != nil {
		accepted()
	}
	j.joinDeferred()

	defer j.endPreparing()
	j.setTimer(p.delay)
	for i := range after {
		d := &after[i]
		d.job, d.node.Value = j, d
		if d.cell.Listen(&d.node) {
			d.cell.Task.Watch(taskctx.Parent{})
		} else {
			d.Resolved(nil) // returns no listeners, since a preparing job does not end
		}
	}
	j.Watch(taskctx.Parent{})
	j.tell(task.Submitted, task.Pending, nil)
}

// A dependency links a job to the cell of a task that it waits for.
type dependency struct {
	node list.Node[future.Listener]
	job  *Job
	cell *future.Cell
}

// Resolved implements [future.Listener].
func (d *dependency) Resolved(by *sched.Worker) future.Listeners {
	if task.Outcome(d.cell.Outcome()) == task.Completed {
		return d.job.satisfy(by)
	}
	listeners, _, _ := d.job.stop(dependencyError(d.cell.Err()), UnlessRunning)
	return listeners
}

// Satisfy undoes AddPrerequisite. by is as for [sched.Worker.Ready].
func (j *Job) Satisfy(by *sched.Worker) { future.Tell(by, j.satisfy(by)) }

// satisfy says that one of the things that j waits for has come.
func (j *Job) satisfy(by *sched.Worker) future.Listeners {
	p := j.plan
	j.state.Lock()
	returns := p.prerequisites == 1 && p.placeReleased
	if returns {
		p.placeReleased = false
	} else {
		p.prerequisites--
	}
	free := p.prerequisites == 0
	j.state.Unlock()
	if returns {
		j.body.(Member).RequestPlace()
	}
	if !free {
		return future.Listeners{}
	}
	return j.advance(waiting, by)
}

// setTimer makes the preparing job wait for d, if that is positive.
func (j *Job) setTimer(d time.Duration) {
	if d <= 0 {
		return
	}
	env, p := j.host.Env(), j.plan
	j.state.Lock()
	p.prerequisites++
	p.due = saturatingAdd(env.Clock.Now(), d)
	j.state.Unlock()
	p.timer = env.Runtime.Timers.AfterFunc(d, func() { j.Satisfy(nil) })
}

func saturatingAdd(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// releaseRoom gives back j's place in Runtime.Room, if it has one. It requires the lock.
func (j *Job) releaseRoom() {
	if j.plan != nil && j.plan.hasRoom {
		j.plan.hasRoom = false
		j.host.Env().Runtime.Room.Release()
	}
}
