package engine

// A Run that a task calls is run in place, on the task's own goroutine.

import (
	"runtime/pprof"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/wait"
)

// RunsInPlace reports whether p, which has prepared j, can run it itself.
func RunsInPlace(p *Producer, j *job.Job) bool {
	return p.Worker.Inside() && !j.Defers() && !j.Repeats() && !j.HasKey()
}

// RunInPlace accepts j and runs it on the goroutine of p, or returns why not.
func (q *Queue) RunInPlace(p *Producer, j *job.Job) error {
	e, w := q.engine, p.Worker
	if w.RootIn(e.Sched) == nil { // no worker of e keeps it open, or shows j
		e.Hold()
		defer e.Release()
		listed := new(wait.Edge)
		e.inPlace.Link(listed, j)
		defer e.inPlace.Unlink(listed)
	}
	if e.Closing.Load() && (!w.Serves(e.Sched) || e.Aborted.Load()) {
		return q.refuseJob(j, admit.ErrClosed)
	}
	q.Stats.Accepted.Add(1)
	if t := j.Tenant(); t != nil {
		t.CountAccepted()
	}
	if j.Name() != "" || w.Scheduler() != e.Sched { // or else it has nothing to add to the caller's labels
		defer goroutine.SetLabels(goroutine.CurrentLabels())
		pprof.SetGoroutineLabels(j.Labels())
	}
	j.RunInPlace(w)
	return nil
}
