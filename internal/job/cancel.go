package job

// How a job is canceled, in whichever state it is.

import (
	"context"

	"github.com/pilfer/pilfer/internal/admit"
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
	ifNotDue               // only a job that waits for a time to come
	ifReady                // only a job whose MaxDelay is running
)

// Cancel implements [future.Handle].
func (j *Job) Cancel() bool {
	s := j.stop(context.Canceled, Always)
	future.Tell(nil, s.listeners)
	return s.unstarted
}

// Stop cancels j with err.
func (j *Job) Stop(err error, when StopWhen) { future.Tell(nil, j.stop(err, when).listeners) }

// Drain is called for each deferred job when a shutdown begins. It ends one that is not yet due.
func (j *Job) Drain() {
	if member, ok := j.task.Traits.(Member); ok {
		defer member.Draining()
	}
	j.Stop(ErrShutDown, ifNotDue)
}

// Abort ends the context of a task that has started, for a shutdown that has given up. A bare function has none.
func Abort(t *sched.Task) {
	if j := Of(t); j != nil {
		j.ctx.Load().Cancel(context.Canceled, ErrShutDown)
	} else if members := t.Traits.(*origin).members; members != nil {
		members.ctx.Load().Cancel(context.Canceled, ErrShutDown)
	}
}

// A stopping is the result of stop.
type stopping struct {
	listeners future.Listeners // still to be told
	unstarted bool             // the call has kept the job from ever starting
}

func (j *Job) stop(err error, when StopWhen) (s stopping) {
	j.state.Lock()
	state := j.state.Load()
	switch {
	case state == ended, j.rare != nil && j.rare.cancelErr != nil,
		state == running && when != Always,
		when == ifReady && j.plan().shedTimer == nil,
		when == ifNotDue && (state != waiting || !j.notDue()):
		j.state.Unlock()
		return s
	case state == running:
		j.rareFields().cancelErr = err
		j.state.Unlock()
		j.ctx.Load().Cancel(context.Canceled, err)
		return s
	}
	if s.unstarted = j.served == notServed; state == preparing {
		j.rareFields().cancelErr = err
		j.state.Unlock()
		return s
	}
	q := j.Queue()
	q.Runtime.Hold() // a worker may skip the Entry and find the runtime drained
	defer q.Runtime.Release()
	j.leaveLine(ended)
	j.state.Unlock()
	if isQueued(state) {
		j.entryDied(laneOf(state))
	}
	s.listeners = j.endCanceled(err)
	return s
}

// canceledTooLate reports whether stop has found j running, and so has told its caller that j has started.
func (j *Job) canceledTooLate() bool {
	j.state.Lock()
	defer j.state.Unlock()
	return j.rare != nil && j.rare.cancelErr != nil
}

// endCanceled is end for a job that is not running.
//
//nolint:errorlint // Only the runtime passes these very values.
func (j *Job) endCanceled(err error) future.Listeners {
	var discarded error
	if err == ErrShutDown || err == ErrDropped || err == ErrShed {
		discarded = err
	}
	// The children of earlier attempts end with j, unless it is the runtime that gives j up.
	if j.kind&ownsContext != 0 && j.served != notServed && discarded == nil && err != j.Queue().ErrClosed {
		j.ctx.Load().Cancel(context.Canceled, err)
	}
	return j.end(nil, nil, task.Canceled, j.plan().interrupted(err), discarded)
}

// ContextEnded cancels j if its context has ended, unless it is running.
func (j *Job) ContextEnded() {
	if ctx := j.ctx.Load(); ctx.Err() != nil {
		j.Stop(ContextError(ctx), UnlessRunning)
	}
}

// WatchIfNeeded follows the push of j to lane. See sweep.go in package admit.
func (j *Job) WatchIfNeeded(lane *admit.Lane[Entry]) {
	if j.ctx.Load().ParentCanEnd() && lane.Cancelable() {
		j.Watch(taskctx.Parent{})
	}
}

// Watch implements [future.Task].
func (j *Job) Watch(covered taskctx.Parent) {
	ctx := j.ctx.Load()
	if !ctx.ParentCanEnd() || ctx.EndsWith(covered) {
		return
	}
	j.state.Lock()
	if j.state.Load() == ended {
		j.state.Unlock()
		return
	}
	rare := j.rareFields()
	first := !rare.watched
	if first {
		rare.watched, rare.watch.Notifier = true, j
	}
	j.state.Unlock()

	switch {
	case first && !ctx.Parent().Listen(&rare.watch), ctx.ParentEnded():
		j.ContextEnded()
	case first && j.HasEnded(): // too early for releaseRare
		rare.watch.Stop()
	}
}

func (j *Job) releaseRare() {
	j.state.Lock()
	rare := j.rare
	j.rare = nil
	j.state.Unlock()
	if rare.watch.Stop(); rare.started != nil {
		j.Queue().started.node.Unlink(rare.started)
	}
}
