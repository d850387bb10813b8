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
	"slices"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
)

var errShutDown = job.Canceled(admit.ErrClosed)

type lifecycle struct {
	// holds counts deferred tasks, and goroutines other than workers that are in
	// the middle of moving or ending a task. Anyone adds.
	holds prim.Int64

	mu             prim.Mutex // guards all below; nothing is locked under it
	inPlace        list.List[*job.Job]
	drainListeners list.List[DrainListener]
}

// addInPlace lists a job that runs on a goroutine that is not the engine's, until leave is called.
func (l *lifecycle) addInPlace(j *job.Job) (leave func()) {
	n := &list.Node[*job.Job]{Value: j}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inPlace.Push(n)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.inPlace.Remove(n)
	}
}

func (l *lifecycle) jobsInPlace() []*job.Job {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inPlace.Values()
}

// A DrainListener keeps deferred jobs waiting until somebody tells it otherwise, which
// during a drain may be never.
type DrainListener interface {
	// Draining is called when the drain begins, and with idle whenever no task is running.
	Draining(idle bool)
}

// ListenToDrain says whether the DrainListener of n keeps jobs waiting so.
func (e *Engine) ListenToDrain(n *list.Node[DrainListener], listening bool) {
	e.life.mu.Lock()
	defer e.life.mu.Unlock()
	if e.life.drainListeners.Remove(n); listening {
		e.life.drainListeners.Push(n)
	}
}

func (e *Engine) notifyDrain(idle bool) {
	e.life.mu.Lock()
	listeners := e.life.drainListeners.Values()
	e.life.mu.Unlock()
	if len(listeners) > 0 { // on a goroutine of its own, since it leads to callbacks
		prim.Go(func() { list.Each(listeners, func(s DrainListener) { s.Draining(idle) }) })
	}
}

// hold keeps the engine from stopping until release.
func (e *Engine) hold() { e.life.holds.Add(1) }

func (e *Engine) release() {
	if e.life.holds.Add(-1) == 0 && e.shared.Closing.Load() {
		e.sched.Close()
	}
}

func (e *Engine) drained() bool {
	return e.life.holds.Load() == 0 && e.lanes.Empty() && e.life.holds.Load() == 0
}

// Shutdown is runtime.Runtime.Shutdown.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.beginDrain()
	w := sched.Current()
	if w.Serves(e.sched) {
		return ErrInsideTask
	}
	if err := waitFor(ctx, w, e.sched.Done()); err != nil {
		e.abort()
		return err
	}
	e.shared.Timers.Close()
	return nil
}

// Close is runtime.Runtime.Close.
func (e *Engine) Close() error {
	if e.shared.Aborted.Load() && !sched.Current().Serves(e.sched) {
		return nil
	}
	return e.Shutdown(context.Background())
}

func (e *Engine) beginDrain() {
	e.hold()
	defer e.sched.Close() // not left to the last release, which a DrainListener may be holding up
	defer e.release()
	e.lanes.Close()
	e.deferred.Close()
	e.shared.Closing.Store(true)
	e.pauses.lift()
	var deferred []*job.Job
	for _, q := range e.allQueues() {
		q.lanes.Close()
		deferred = append(deferred, q.env.Deferred.All()...)
	}
	e.notifyDrain(false)
	list.Each(deferred, func(j *job.Job) { j.Stop(errShutDown, job.IfNotDue) })
}

func (e *Engine) abort() {
	e.hold()
	defer e.release()
	// Emptying the lanes comes first: a task that returns because its context has
	// ended then finds nothing more to start.
	e.lanes.Seal()
	var queued, deferred []entry
	for _, q := range e.allQueues() {
		queued = append(queued, q.takeAll()...)
	}
	e.shared.Aborted.Store(true)
	for _, q := range e.allQueues() {
		for _, j := range slices.Backward(q.env.Deferred.All()) {
			deferred = append(deferred, entry{job: j})
		}
	}
	var started []*sched.Task
	for t := range e.started {
		started = append(started, t.task)
	}
	defer list.Each(deferred, func(en entry) { en.job.Stop(errShutDown, job.UnlessRunning) })
	defer list.Each(queued, func(en entry) { e.queueOf(en).discard(en, errShutDown) })
	list.Each(started, func(t *sched.Task) {
		switch t := t.Traits.(type) {
		case *job.Job:
			t.Abort()
		case *BareGroup:
			t.abort()
		}
	})
}
