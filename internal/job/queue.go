package job

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

// A Runtime is what all the tasks of one runtime have in common.
type Runtime struct {
	// Read-only.
	Sched    *sched.Scheduler
	Clock    prim.Clock
	Timers   *timerwheel.Driver
	Exempt   *admit.Queue[Entry] // the jobs that have got past a pause; it is never paused
	Main     *Queue
	OnPanic  func(*task.PanicError)
	Observer func(task.Event)
	Around   func(context.Context, task.Event, func(context.Context) error) error

	// The engine sets these when a shutdown begins, and when it gives up.
	Closing, Aborted prim.Bool

	Waiters future.Waiters

	_ prim.Pad
	// Room counts a deferred job until it starts, not just until it is due, or
	// short delays would get round the bound on the lanes.
	Room   admit.Bound
	InLine atomic.Int64 // the jobs that are ready but for a gate; anyone adds
	holds  prim.Int64   // anyone adds
}

// Observed reports whether a hook of the user's is told of every task.
func (rt *Runtime) Observed() bool { return rt.Observer != nil || rt.Around != nil }

// Hold keeps the runtime from stopping until Release. Each deferred job has a hold, and so
// has a goroutine that is no worker while it moves or ends a task.
func (rt *Runtime) Hold() { rt.holds.Add(1) }

// Release undoes Hold.
func (rt *Runtime) Release() {
	if rt.holds.Add(-1) == 0 && rt.Closing.Load() {
		rt.Sched.Close()
	}
}

// Held reports whether there is a hold.
func (rt *Runtime) Held() bool { return rt.holds.Load() != 0 }

// A Queue is where the accepted tasks of one of a runtime's queues are.
type Queue struct {
	// Set before Start, and read-only from then on.
	Runtime   *Runtime
	Name      string
	Lanes     *admit.Queue[Entry]
	Labels    taskctx.Labels
	MaxDelay  time.Duration
	Stamped   bool   // every task's time of queueing is needed
	ErrClosed error  // what periodic jobs end with once Closed is set
	Remove    func() // is called when the last task of the closed queue has ended

	Paused  prim.Bool // written under pauseMu
	Closed  prim.Bool // the engine sets it, once
	refuses prim.Bool // set by whoever resolves Refusing
	hasBare prim.Bool // a bare member may be queued; anyone writes

	bare       origin             // of the functions whose Entry names none
	memberLane *admit.Lane[Entry] // where bare members go; nil but in the main queue
	noContext  taskctx.Context    // see Job.ReleaseContext
	epochs     epochs
	Keys       gate.Keys

	// Refusing resolves once the queue refuses outside work. It has no Task.
	Refusing future.Cell

	_        prim.Pad
	exempted prim.Int64 // its jobs in Runtime.Exempt; anyone adds
	pauseMu  prim.Mutex // taken before the locks of package admit

	// The queue's part of the wait graph: see initGraph.
	flushed, deferred, periodic, holder, bareWaits wait.Relay
	started                                        startedJobs
	lines                                          [admit.Levels]line
	toBare, toDeferred, toRunning                  wait.Edge

	Stats metrics.Queue
}

// Start readies q for tasks, once its exported fields are set. A runtime's first queue is its main one.
func (q *Queue) Start() {
	if q.Runtime.Main == nil {
		q.Runtime.Main, q.memberLane = q, q.Lanes.Lane(admit.Normal)
	}
	q.noContext.Init(taskctx.ParentOf(context.Background()), &q.Labels)
	q.noContext.Finish()
	q.bare.init(q)
	q.epochs.init(q)
	q.initGraph()
}

// IsMain reports whether q is its runtime's own queue, which is never flushed or closed.
func (q *Queue) IsMain() bool { return q == q.Runtime.Main }

// Depth returns the number of q's tasks that are in a lane.
func (q *Queue) Depth(withChildren bool) int {
	return q.Lanes.Len(withChildren) + int(max(q.exempted.Load(), 0))
}

// RefuseOutsiders ends the waits of producers from outside, and lets no more in.
func (q *Queue) RefuseOutsiders() {
	if q.Lanes.Close(); !q.refuses.Swap(true) {
		future.Tell(nil, q.Refusing.Resolve(future.AnyOutcome, nil))
	}
}

// Stamp returns e, which is at the given position of some sequence, with the time if that is needed.
func (q *Queue) Stamp(e Entry, position uint64) Entry {
	if q.Stats.IsSample(position) || q.Stamped {
		e.Stamp = q.stampNow(e.Stamp, position)
	}
	return e
}

func (q *Queue) stampNow(s metrics.Stamp, position uint64) metrics.Stamp {
	switch {
	case s >= laneIDs: // it has a time already
		return s
	case q.Stats.IsSample(position):
		return s | q.Stats.Sample(position, q.Runtime.Clock.Now())
	default:
		return s | metrics.StampAt(q.Runtime.Clock.Now())
	}
}

// Notify follows a push that took no lock of the lane's.
func (q *Queue) Notify() {
	if q.Runtime.Sched.NeedsWake() {
		q.wake()
	}
}

func (q *Queue) wake() {
	q.Runtime.Sched.Notify()
	q.Stats.NoteIdle()
}

// count counts the end of a task, on w if that is not nil.
func (q *Queue) count(w *sched.Worker, outcome task.Outcome, err error) {
	if q.Stats.Count(w, outcome); outcome == task.Canceled {
		q.countReason(err, w != nil)
	}
}

// countReason counts why a task was canceled, if that has a counter. One that a
// worker has ended was neither dropped nor shed, whichever error it passes on.
func (q *Queue) countReason(err error, byWorker bool) {
	if wrapped, ok := err.(*interrupted); ok { //nolint:errorlint // Only what befell this very task counts.
		err = wrapped.cancelErr
	}
	_, hasReason := err.(*canceledError) //nolint:errorlint // Likewise.
	switch {
	case err == ErrDropped && !byWorker: //nolint:errorlint // Likewise.
		q.Stats.Dropped.Add(1)
	case err == ErrShed && !byWorker: //nolint:errorlint // Likewise.
		q.Stats.Shed.Add(1)
	case !hasReason && is(err, context.DeadlineExceeded):
		q.Stats.Expired.Add(1)
	}
}
