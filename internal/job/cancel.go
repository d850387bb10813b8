package job

// How a job is canceled, in whichever state it is.

import (
	"context"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
)

// A StopWhen says which jobs a cancellation applies to.
type StopWhen uint8

// The values of StopWhen.
const (
	Always        StopWhen = iota
	UnlessRunning          // a running job is left alone
	IfNotDue               // only a job that waits for a time to come
	ifQueued
)

// Cancel implements [future.Handle].
func (j *Job) Cancel() bool {
	listeners, _, unstarted := j.stop(context.Canceled, Always)
	future.Tell(nil, listeners)
	return unstarted
}

// Stop cancels j with err, and reports whether it has kept j from starting again.
func (j *Job) Stop(err error, r StopWhen) bool {
	listeners, stopped, _ := j.stop(err, r)
	future.Tell(nil, listeners)
	return stopped
}

// Skip gives up j, if it is queued, with ErrDropped or ErrShed. A periodic job loses
// only this run.
func (j *Job) Skip(err error) {
	if j.Periodic() {
		j.skipRun(err)
	} else {
		j.Stop(err, ifQueued)
	}
}

// EntryRemoved says that an entry for j has left its lane, and will not be claimed.
// The caller must see to it that j is no longer queued there. It reports whether
// [Host.Left] has then been called for that entry, as Claim does.
func (j *Job) EntryRemoved() (dead bool) {
	j.state.Lock()
	defer j.state.Unlock()
	early := j.inLane
	j.inLane = false
	return !early
}

// Abort ends the context of a running job, for a shutdown that has given up.
func (j *Job) Abort() { j.ctx.Cancel(context.Canceled, j.host.Env().Runtime.ErrShutDown) }

// stop is Stop that leaves the telling of listeners to its caller, and also reports
// whether it has kept j from ever starting.
func (j *Job) stop(err error, r StopWhen) (listeners future.Listeners, stopped, unstarted bool) {
	j.state.Lock()
	state := j.state.Load()
	unstarted = state != running && state != ended && j.attempts == 0
	switch {
	case state == ended, j.rare != nil && j.rare.cancelErr != nil,
		state == running && r != Always,
		r == ifQueued && !isQueued(state),
		r == IfNotDue && (state != waiting || !j.notDue()):
		j.state.Unlock()
		return listeners, false, false
	case state == running:
		j.rareFields().cancelErr = err
		j.state.Unlock()
		j.ctx.Cancel(context.Canceled, err)
		return listeners, false, false
	case state == preparing:
		j.rareFields().cancelErr = err
		j.state.Unlock()
		return listeners, true, unstarted
	}
	j.host.Hold() // a worker may skip the entry and find the runtime drained
	defer j.host.Release()
	j.setState(ended)
	j.state.Unlock()
	if isQueued(state) {
		j.host.Left(laneOf(state))
	}
	return j.endCanceled(nil, err), true, unstarted
}

// endCanceled is end for a job that is not running.
func (j *Job) endCanceled(by *sched.Worker, err error) future.Listeners {
	switch env := j.host.Env(); {
	case !j.ownCtx:
	case j.attempts == 0:
		j.ctx.Discard() // its entry and its future may last
	case err != env.Runtime.ErrShutDown && err != env.ErrClosed: //nolint:errorlint // Only a drain passes these very values.
		j.ctx.Cancel(context.Canceled, err) // for the children of earlier attempts, which a drain lets finish
	}
	return j.end(nil, by, task.Canceled, j.plan.interrupted(err))
}

// ContextCanEnd reports whether Watch could ever have an effect. It takes no lock.
func (j *Job) ContextCanEnd() bool { return j.ctx.ParentCanEnd() }

// ContextEnded cancels j if its context has ended, unless it is running.
func (j *Job) ContextEnded() {
	ctx := j.ctx
	if j.ownCtx {
		// A copy, since whoever ends j discards the original.
		j.state.Lock()
		if s := j.state.Load(); s == running || s == ended || !ctx.ParentEnded() {
			j.state.Unlock()
			return
		}
		ctx = new(taskctx.Context)
		ctx.Init(j.ctx.Parent(), j.ctx.Labels())
		j.state.Unlock()
	}
	if ctx.Err() != nil {
		j.Stop(ContextError(ctx), UnlessRunning)
	}
}

// Watch implements [future.Task].
func (j *Job) Watch(covered taskctx.Parent) {
	if !j.ctx.ParentCanEnd() || j.ctx.EndsWith(covered) {
		return
	}
	j.state.Lock()
	if j.state.Load() == ended {
		j.state.Unlock()
		return
	}
	rare, parent := j.rareFields(), j.ctx.Parent()
	first := !rare.watched
	if first {
		rare.watched, rare.watch.Notifier = true, j
	}
	j.state.Unlock()

	switch {
	case first && !parent.Listen(&rare.watch), j.ctx.ParentEnded():
		j.ContextEnded()
	case first && j.HasEnded(): // too early for stopWatching
		rare.watch.Stop()
	}
}

func (j *Job) stopWatching() {
	j.state.Lock()
	rare := j.rare
	j.rare = nil
	j.state.Unlock()
	rare.watch.Stop()
}
