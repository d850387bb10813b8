package engine

// Shutdown against submit.
//
// An accepted task that has not ended is always in one of three places: on an
// active worker, in a lane, or covered by a hold. It enters the next place before
// it leaves the last. Shutdown first closes the lanes and the bound on deferred
// tasks, and with each of those a racing submission from outside is ordered
// either before, and is then in a lane or held, or after, and is refused. From
// then on only running tasks add work.
//
// The scheduler asks drained under its lock, while no worker is active, so tasks
// can only be moving from a hold to a lane, or from a lane by way of a hold. It
// asks when its last worker sleeps, and when the last hold is released.

import (
	"context"

	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/sched"
)

func (e *Engine) drained() bool {
	return !e.Held() && e.lanes.Empty() && !e.Held()
}

// Shutdown is runtime.Runtime.Shutdown.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.beginDrain()
	w := sched.Current()
	if w.Serves(e.Sched) {
		return ErrInsideTask
	}
	if err := waitFor(ctx, w, e.Sched.Done()); err != nil {
		e.abort()
		return err
	}
	e.Timers.Close()
	return nil
}

// Close is runtime.Runtime.Close.
func (e *Engine) Close() error {
	if e.Aborted.Load() && !sched.Current().Serves(e.Sched) {
		return nil
	}
	return e.Shutdown(context.Background())
}

func (e *Engine) beginDrain() {
	e.Hold()
	defer e.Sched.Close() // not left to the last Release, since tasks may hold the runtime for long
	defer e.Release()
	e.lanes.Close()
	e.Room.Close()
	e.Closing.Store(true)
	e.SetPaused(false)
	var deferred []*job.Job
	for _, q := range e.allQueues() {
		q.RefuseOutsiders()
		deferred = append(deferred, q.allDeferred()...)
	}
	list.Each(deferred, (*job.Job).Drain)
}

func (e *Engine) abort() {
	e.Hold()
	defer e.Release()
	// Emptying the lanes comes first: a task that returns because its context has
	// ended then finds nothing more to start.
	e.lanes.Seal()
	var queued []entry
	for _, q := range e.allQueues() {
		queued = append(queued, q.TakeAll()...)
	}
	e.Aborted.Store(true)
	var deferred []*job.Job
	for _, q := range e.allQueues() {
		deferred = append(deferred, q.allDeferred()...)
	}
	var started []*sched.Task
	for t := range e.started {
		started = append(started, t.task)
	}
	defer stopAll(deferred, job.ErrShutDown)
	defer list.Each(queued, func(en entry) { e.QueueOf(en).Discard(en, job.ErrShutDown) })
	list.Each(started, job.Abort)
}
