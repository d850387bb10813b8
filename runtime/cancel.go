package runtime

// How a job is canceled, in whichever state it is. See job.go for the states.

import (
	"context"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/task"
)

// A reach says which jobs a cancellation applies to.
type reach uint8

const (
	always        reach = iota
	unlessRunning       // a running job is left alone
	ifNotDue            // only a job that waits for a time to come
)

// Cancel implements future.Task.
func (j *job) Cancel() bool {
	_, unstarted := j.cancel(context.Canceled, always)
	return unstarted
}

// cancel reports whether it has kept j from starting again, and from ever starting.
func (j *job) cancel(err error, r reach) (stopped, unstarted bool) {
	listeners, stopped, unstarted := j.abandon(err, r)
	future.Tell(listeners)
	return stopped, unstarted
}

// skipIfCanceled cancels j if its context has ended, unless it is running.
func (j *job) skipIfCanceled() {
	if j.ctx.Err() != nil {
		j.cancel(contextError(&j.ctx), unlessRunning)
	}
}

// abandon is cancel that leaves the telling of listeners to its caller.
func (j *job) abandon(err error, r reach) (listeners future.Listeners, stopped, unstarted bool) {
	j.state.Lock()
	state := j.state.Load()
	unstarted = state != running && state != ended && j.attempts == 0
	switch {
	case state == ended, j.notes != nil && j.notes.doom != nil,
		state == running && r != always,
		r == ifNotDue && (state != waiting || !j.notDue()):
		j.state.Unlock()
		return listeners, false, false
	case state == running:
		j.noted().doom = err
		j.state.Unlock()
		j.ctx.Cancel(context.Canceled, err)
		return listeners, false, false
	case state == preparing:
		j.noted().doom = err
		j.state.Unlock()
		return listeners, true, unstarted
	}
	rt := j.q.rt
	rt.hold() // a worker may skip the entry and find the runtime drained
	defer rt.release()
	j.setState(ended)
	j.state.Unlock()
	return j.endCanceled(err), true, unstarted
}

// endCanceled is end for a job that is not running.
func (j *job) endCanceled(err error) future.Listeners {
	if j.attempts > 0 && err != errShutDown { //nolint:errorlint // Only the drain passes this very value.
		j.ctx.Cancel(context.Canceled, err) // for the children of earlier attempts, which a drain lets finish
	}
	return j.end(nil, task.Canceled, j.plan.interrupted(err))
}

// Watch implements future.Task.
func (j *job) Watch() {
	if !j.ctx.ParentCanEnd() {
		return
	}
	j.state.Lock()
	skip := j.state.Load() == ended || j.noted().watched
	if !skip {
		j.notes.watched = true
	}
	j.state.Unlock()
	if !skip {
		j.q.rt.watchers.Add(&j.notes.watch, &j.ctx, j, skipCanceled)
	}
}

func skipCanceled(jobs []*job) { each(jobs, (*job).skipIfCanceled) }
