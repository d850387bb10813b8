package runtime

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
// can only be moving from a hold to a lane. Looking in that order misses none. It
// asks when its last worker sleeps, and when the last hold is released.

import (
	"context"
	"sync"

	"github.com/pilfer/pilfer/internal/prim"
)

type lifecycle struct {
	// holds counts deferred tasks, and goroutines other than workers that are in
	// the middle of ending a task. Anyone adds.
	holds prim.Int64
	// closing is set once the lanes are closed, and closed is closed just after.
	closing   prim.Bool
	closed    chan struct{}
	closeOnce sync.Once
	// aborted is canceled when a Shutdown's context ends before the drain does.
	aborted context.Context
	abort   context.CancelCauseFunc
}

func (l *lifecycle) init() {
	l.closed = make(chan struct{})
	l.aborted, l.abort = context.WithCancelCause(context.Background())
}

// hold keeps the runtime from stopping until release.
func (rt *Runtime) hold() { rt.life.holds.Add(1) }

func (rt *Runtime) release() {
	if rt.life.holds.Add(-1) == 0 && rt.life.closing.Load() {
		rt.sched.Close()
	}
}

func (rt *Runtime) drained() bool { return rt.life.holds.Load() == 0 && rt.lanes.Empty() }

// Shutdown stops the runtime gracefully. It refuses work from outside, wakes
// waiting producers with [ErrClosed] and lifts every pause. Delays, retries and
// periods that are not yet due end canceled. It then waits until the accepted
// tasks, and the tasks that they submit, have ended, and the workers are gone.
//
// If ctx ends first, it cancels the tasks that have not started and the contexts
// of those that run, and returns ctx's error without waiting for them.
//
// It may be called any number of times, from anywhere. Called by one of the
// runtime's own tasks, it starts the shutdown and returns [ErrInsideTask].
func (rt *Runtime) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	rt.beginDrain()
	if rt.inside() {
		return ErrInsideTask
	}
	if err := waitFor(ctx, rt.sched.Done()); err != nil {
		rt.abort()
		return err
	}
	rt.timers.Close()
	return nil
}

// Close is [Runtime.Shutdown] with no deadline. After a Shutdown whose context
// ended, it returns nil at once, though tasks that ignore theirs may still run.
func (rt *Runtime) Close() error {
	if rt.life.aborted.Err() != nil && !rt.inside() {
		return nil
	}
	return rt.Shutdown(context.Background())
}

func (rt *Runtime) beginDrain() {
	rt.hold()
	defer rt.release()
	rt.lanes.Close()
	rt.deferred.bound.Close()
	rt.life.closing.Store(true)
	rt.life.closeOnce.Do(func() { close(rt.life.closed) })
	rt.pauses.lift()
	each(rt.deferred.all(), func(j *job) { j.cancel(errShutDown, ifNotDue) })
}

func (rt *Runtime) abort() {
	rt.hold()
	defer rt.release()
	// Sealing comes first: a task that returns because its context has ended
	// then finds nothing more to start.
	queued := rt.lanes.Seal()
	rt.life.abort(errShutDown)
	each(append(queued, rt.deferred.entriesOf(nil)...), func(e entry) { rt.queueOf(e).discard(e, errShutDown) })
}
