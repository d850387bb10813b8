package job

import (
	"context"
	"errors"

	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/share"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

// A Host is what a job needs of its queue. Only Expedite, its undo, Hold and
// Runtime.Room.Release are called under the job's lock.
type Host interface {
	Env() *Env
	// Tenant returns the name of the job's tenant, or "".
	Tenant() string
	// Account and Suspended are those of [sched.Traits].
	Account(level int) *share.Account
	Suspended(level, slot, delta int)

	// Enqueue adds an entry for j, which has been accepted before, and fails only once
	// a shutdown has given up. With fresh, j has just become ready, and by is as for
	// [sched.Worker.Ready]. Otherwise j moves, and by is the calling Worker or nil.
	Enqueue(j *Job, at LaneID, by *sched.Worker, fresh bool) bool
	// Shed says that the job, or one of its runs, has been shed.
	Shed()
	// Repeating says that the job is about to wait for another attempt.
	Repeating()
	// Left says that an entry has become dead.
	Left(at LaneID)
	// Expedite is for a queue whose order keeps jobs from moving. Until undo, it
	// serves all of the level at the given rank, and with exempt in spite of pauses.
	// It returns nil if there is nothing to do.
	Expedite(level, rank int, exempt bool) (undo func())
	// Ended is called once, after [Body.Ended].
	Ended(by *sched.Worker)

	// Hold keeps the runtime from stopping until Release.
	Hold()
	Release()
}

// Env is what the jobs of one queue have in common.
type Env struct {
	// Read-only.
	Runtime *Runtime
	Clock   clock.Clock
	Queue   string
	Ordered bool // see Host.Expedite
	Stats   *metrics.Queue

	ErrClosed error // what periodic jobs end with once Closed is set

	// The queue writes these.
	Paused prim.Bool
	Closed prim.Bool // which ends periodic jobs

	Deferred Deferred
}

// Runtime is what all the jobs of a runtime have in common.
type Runtime struct {
	// Read-only.
	Timers   *timerwheel.Driver
	OnPanic  func(*task.PanicError)
	Observer func(task.Event)
	Around   func(context.Context, task.Event, func(context.Context) error) error
	// Room counts a deferred job until it starts, not just until it is due, or
	// short delays would get round the bound on the lanes.
	Room interface {
		Force()
		Release()
	}
	ErrShutDown error

	// The runtime sets these when a shutdown begins, and when it gives up.
	Closing, Aborted prim.Bool

	Waiters future.Waiters
}

// Observed reports whether a hook of the user's is told of every task.
func (e *Env) Observed() bool { return e.Runtime.Observer != nil || e.Runtime.Around != nil }

// Count counts the end of a task, on w if that is not nil.
func (e *Env) Count(w *sched.Worker, outcome task.Outcome, err error) {
	if e.Stats.Count(w, outcome); outcome == task.Canceled {
		e.countReason(err, w != nil)
	}
}

// countReason counts why a task was canceled, if that has a counter. One that a
// worker has ended was neither dropped nor shed, whichever error it passes on.
func (e *Env) countReason(err error, byWorker bool) {
	if wrapped, ok := err.(*interrupted); ok { //nolint:errorlint // Only what befell this very task counts.
		err = wrapped.cancelErr
	}
	_, hasReason := err.(*canceledError) //nolint:errorlint // Likewise.
	switch {
	case err == ErrDropped && !byWorker: //nolint:errorlint // Likewise.
		e.Stats.Dropped.Add(1)
	case err == ErrShed && !byWorker: //nolint:errorlint // Likewise.
		e.Stats.Shed.Add(1)
	case !hasReason && is(err, context.DeadlineExceeded):
		e.Stats.Expired.Add(1)
	}
}

// Report tells OnPanic of the result of [FailureError], if that is a panic.
func (e *Env) Report(failure error) {
	if p, ok := errors.AsType[*task.PanicError](failure); ok {
		e.Stats.Panicked.Add(1)
		guard("Config.OnPanic", e.Runtime.OnPanic, p)
	}
}
