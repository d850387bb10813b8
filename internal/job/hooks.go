package job

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

// How Config.Around can go wrong.
var (
	errNotRun     = errors.New("pilfer: Config.Around returned nil, but run had not returned")
	errRunAgain   = errors.New("pilfer: Config.Around called run twice, or after it had returned")
	errRunAside   = errors.New("pilfer: Config.Around called run on another goroutine")
	errRunWithNil = errors.New("pilfer: Config.Around called run with a nil context")
)

// callObserved is Body.Call for a task that is measured, or has an observer or an Around.
func (j *Job) callObserved(w *sched.Worker, s metrics.Stamp, first task.EventKind) (err error) {
	q := j.Queue()
	var started task.Event
	if q.Runtime.Observed() {
		if started = j.event(task.Started); first == task.Submitted {
			j.tell(task.Submitted, task.Pending, nil)
		} else {
			started.Wait = s.Age(q.Runtime.Clock.Now())
		}
	}
	if q.Runtime.Observer != nil {
		guard("Config.Observer", q.Runtime.Observer, started)
	}
	q.Stats.Probe(j.ctx.Load(), w, s, func() {
		if q.Runtime.Around == nil {
			err = j.body().Call(w)
		} else {
			err = j.callAround(w, started)
		}
	})
	return err
}

// callAround lets the hook call the function at most once, and only here and now.
func (j *Job) callAround(w *sched.Worker, e task.Event) error {
	var spent atomic.Bool
	defer spent.Store(true)
	returned := false
	err := j.Queue().Runtime.Around(j.Context(), e, func(ctx context.Context) (err error) {
		switch {
		case ctx == nil:
			return errRunWithNil
		case sched.Current() != w:
			return errRunAside
		case spent.Swap(true):
			return errRunAgain
		}
		w.WithContext(ctx, func() { err = j.body().Call(w) })
		returned = true
		return err
	})
	if err == nil && !returned {
		return errNotRun
	}
	return err
}
