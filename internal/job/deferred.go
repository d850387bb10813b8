package job

// Jobs that wait outside the lanes.
//
// A job waits first for its prerequisites: a time, and other tasks. Once those have come
// it is ready, but may still stand in line at two gates: its key, where it has had its
// position since it was accepted, and then its group's limit. In line it is backlog.

import (
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

// Deferred returns the jobs of q that have waited outside the lanes and not ended: the
// periodic ones, or the others. The oldest come first.
func (q *Queue) Deferred(periodic bool) (jobs []*Job) {
	for t := range q.lister(periodic).EachTarget {
		jobs = append(jobs, t.(*Job))
	}
	return jobs
}

// lister returns the Node whose Edges lead to q's deferred jobs. Those that Flush waits for
// thus get its Claim, and pass it on to their dependencies.
func (q *Queue) lister(periodic bool) *wait.Node {
	if periodic {
		return q.periodic.Node()
	}
	return q.deferred.Node()
}

// joinDeferred adds j to the deferred jobs, unless it is one.
func (j *Job) joinDeferred() {
	if p, q := j.plan(), j.Queue(); p.listed == nil {
		q.Runtime.Hold()
		p.listed = &wait.Edge{Kind: wait.Lends}
		q.lister(j.Periodic()).Link(p.listed, j).Apply()
	}
}

func (j *Job) leaveDeferred() {
	if p, q := j.plan(), j.Queue(); p.listed != nil {
		q.lister(j.Periodic()).Unlink(p.listed).Apply()
		q.Runtime.Release()
	}
}

// Defer has j, which has been accepted and has a place in Runtime.Room, wait for what it must.
func (j *Job) Defer() {
	p, q := j.plan(), j.Queue()
	j.state.Lock()
	j.state.Store(preparing)
	p.hasRoom = true
	p.prerequisites += len(p.after)
	j.state.Unlock()
	p.firstDue = saturatingAdd(q.Runtime.Clock.Now(), max(p.delay, 0))
	if p.key != nil {
		if p.entering.Store(false); p.needsKey && q.Keys.Enter(j.ctx.Load(), p.key, len(p.after) > 0) {
			j.Passed(nil, nil) // returns no listeners, since a preparing job does not end
		}
	}
	j.joinDeferred()

	defer j.endPreparing()
	j.setTimer(p.delay)
	for i := range p.after {
		j.dependOn(&p.after[i])
	}
	j.Watch(taskctx.Parent{})
	j.tell(task.Submitted, task.Pending, nil)
}

// A dependency links a job to the cell of a task that it waits for.
type dependency struct {
	node list.Node[future.Listener]
	edge wait.Edge
	job  *Job
	cell *future.Cell // nil once it has resolved, lest its result be kept; guarded by the job's lock
}

func (j *Job) dependOn(d *dependency) {
	cell := d.cell
	d.node.Value, d.edge.Until = d, j.ctx.Load()
	j.node.Link(&d.edge, cell.Task).Apply()
	if cell.Listen(&d.node) {
		cell.Task.Watch(taskctx.Parent{})
	} else {
		d.Resolved(nil) // returns no listeners, as above
	}
}

// release ends the wait for d, and returns its cell unless somebody else has done so.
func (d *dependency) release() *future.Cell {
	d.job.state.Lock()
	cell := d.cell
	d.cell = nil
	d.job.state.Unlock()
	d.job.node.Unlink(&d.edge).Apply()
	return cell
}

// Resolved implements [future.Listener].
func (d *dependency) Resolved(by *sched.Worker) future.Listeners {
	switch cell := d.release(); {
	case cell == nil: // the job has ended
		return future.Listeners{}
	case task.Outcome(cell.Outcome()) == task.Completed:
		return d.job.satisfy(by, func(p *plan) { p.prerequisites-- })
	default:
		return d.job.stop(dependencyError(cell.Err()), UnlessRunning).listeners
	}
}

// releaseDependencies follows the end of j, which has been accepted.
func (j *Job) releaseDependencies() {
	for i := range j.plan().after {
		d := &j.plan().after[i]
		if cell := d.release(); cell != nil {
			cell.Forget(&d.node)
		}
	}
	j.plan().after = nil
}

// setTimer makes the preparing job wait for d, if that is positive.
func (j *Job) setTimer(d time.Duration) {
	if d <= 0 {
		return
	}
	rt, p := j.Queue().Runtime, j.plan()
	j.state.Lock()
	p.prerequisites++
	p.due = saturatingAdd(rt.Clock.Now(), d)
	j.state.Unlock()
	p.timer = rt.Timers.AfterFunc(d, func() { future.Tell(nil, j.satisfy(nil, func(p *plan) { p.prerequisites-- })) })
}

func saturatingAdd(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// Passed implements [gate.Owner] for j's key.
func (j *Job) Passed(by *sched.Worker, err error) future.Listeners {
	if err != nil {
		return j.stop(err, UnlessRunning).listeners
	}
	return j.satisfy(by, func(p *plan) { p.needsKey = false })
}

// Placed is Passed for the limit of j's group.
func (j *Job) Placed(by *sched.Worker, err error) future.Listeners {
	if err != nil {
		return j.stop(err, UnlessRunning).listeners
	}
	return j.satisfy(by, func(p *plan) { p.place = placed })
}

// satisfy has note record, under the lock, that one of the things that j waits for has come.
func (j *Job) satisfy(by *sched.Worker, note func(*plan)) future.Listeners {
	j.state.Lock()
	note(j.plan())
	ready := j.plan().prerequisites == 0
	j.state.Unlock()
	if !ready {
		return future.Listeners{}
	}
	return j.advance(waiting, by)
}

// waitAndUnlock has j wait for whatever comes next.
func (j *Job) waitAndUnlock(by *sched.Worker) future.Listeners {
	p := j.plan()
	j.state.Store(waiting)
	ready := p.prerequisites == 0
	request := ready && !p.needsKey && p.place == placeNeeded
	if j.setInLine(ready); request {
		p.place = placeRequested
	} else if ready && p.needsKey {
		j.limitDelay()
	}
	j.state.Unlock()
	if j.reconsider(by); request {
		return j.task.Traits.(Member).RequestPlace(by)
	}
	return future.Listeners{}
}

// The rest of the file requires the job's lock.

func (p *plan) waits() bool {
	return p != nil && (p.prerequisites > 0 || p.needsKey || p.place != placed)
}

func (j *Job) notDue() bool { return j.plan().due > j.Queue().Runtime.Clock.Now() }

func (j *Job) setInLine(inLine bool) {
	if p := j.plan(); inLine != p.inLine {
		delta := int64(-1)
		if p.inLine = inLine; inLine {
			delta = +1
		}
		j.Queue().Stats.InLine.Add(delta)
		j.Queue().Runtime.InLine.Add(delta)
	}
}

// leaveLine sets the state of a job that no longer waits to start, and gives back all that
// it had while it did.
func (j *Job) leaveLine(s state) {
	if j.state.Store(s); j.extras != nil {
		j.extras.tenantPlace.Release()
	}
	p := j.plan()
	if p == nil {
		return
	}
	j.setInLine(false)
	if p.shedTimer != nil {
		p.shedTimer.Stop()
		p.shedTimer = nil
	}
	if p.hasRoom {
		p.hasRoom = false
		j.Queue().Runtime.Room.Release()
	}
	if p.keyRoom != nil {
		p.keyRoom.Release()
		p.keyRoom = nil
	}
}
