package runtime

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/timeline"
	"github.com/pilfer/pilfer/task"
)

// Do calls fn, on the caller's goroutine, with a Worker to fork with. It is for
// libraries that want parallelism without asking their users for a Runtime: it
// needs no set-up, is never refused, and may be nested.
//
// The forks are stolen by GOMAXPROCS workers that all callers share, which start
// when needed and exit soon after. A panic in fn or in a half goes on in the
// caller, with its value. If it began on another goroutine, and the caller is no
// task whose error could carry its stack, that is logged through log/slog.
func Do(fn func(*Worker)) {
	mustHave(fn != nil)
	var s *sched.Scheduler
	if now := clock.New(); now.Fake() {
		// Goroutines and channels cannot be shared with a testing/synctest bubble.
		s = sched.New(sched.Config{Source: noTasks{}, Clock: now, Slots: helperCount()})
		defer s.Close()
	} else {
		s = helpers.scheduler()
	}
	s.Visit(doTask{}, func(c *sched.Worker) {
		w, returned := enterTask(c), false
		defer func() {
			w.leave()
			if f := c.Relayed(); f != nil && !returned {
				keepStack(f)
			}
		}()
		fn(w)
		returned = true
	})
}

// DoContext is [Do] with w.Context() = ctx. In a task it goes on with the
// caller's workers, priority and labels. Elsewhere it uses Do's shared workers.
func DoContext(ctx context.Context, fn func(*Worker) error) (err error) {
	if ctx == nil {
		return errNilContext
	}
	if fn == nil {
		return ErrNilFunc
	}
	nest := func(c *sched.Worker) {
		c.Nest(c.Scheduler(), &contextTask{c.Task(), ctx}, func(c *sched.Worker) {
			w := enterTask(c)
			defer w.leave()
			err = fn(w)
		})
	}
	if c := sched.Current(); c != nil {
		nest(c)
	} else {
		Do(func(w *Worker) { nest(w.core()) })
	}
	return err
}

type contextTask struct {
	sched.Task
	ctx context.Context
}

func (t *contextTask) Context() context.Context { return t.ctx }

// keepStack sees to it that the stack of a stolen half's panic is not lost when
// the panic leaves Do.
func keepStack(f *sched.Failure) {
	if host := sched.Current(); host != nil {
		host.Relay(f)
	} else {
		logPanic(&task.PanicError{Value: f.Value, Stack: f.Stack})
	}
}

// helperLinger bridges the gaps in a series of calls, at a thousand times the
// cost of starting a worker, yet is over before a leak detector gives up.
const helperLinger = 20 * time.Millisecond

// sharedHelpers is the scheduler behind Do.
type sharedHelpers struct {
	once  sync.Once
	sched *sched.Scheduler // set by once
	size  atomic.Int32     // its slots; anyone swaps
}

var helpers sharedHelpers

// helperCount leaves no P for the caller, who may well spend its time parked in a join.
func helperCount() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

func (h *sharedHelpers) scheduler() *sched.Scheduler {
	h.once.Do(func() {
		h.sched = sched.New(sched.Config{Source: noTasks{}, Clock: clock.New(), Slots: 1, Linger: helperLinger})
	})
	if n := int32(helperCount()); h.size.Load() != n && h.size.Swap(n) != n {
		h.sched.Resize(int(n))
	}
	return h.sched
}

// noTasks is the Source of a scheduler that only steals.
type noTasks struct{}

func (noTasks) NewFeed(int) sched.Feed     { return noTasks{} }
func (noTasks) RunNext(*sched.Worker) bool { return false }
func (noTasks) Pending() bool              { return false }
func (noTasks) Share(int) float64          { return 0 }
func (noTasks) Drained() bool              { return true }

// doTask stands for every call of Do.
type doTask struct{}

var doLabels = sync.OnceValue(func() context.Context {
	return pprof.WithLabels(context.Background(), pprof.Labels(labelRuntime, "Do"))
})

func (doTask) Context() context.Context { return context.Background() }
func (doTask) Labels() context.Context  { return doLabels() }
func (doTask) Rank() int                { return 0 }
func (doTask) Suspended(int)            {}
func (doTask) Span() timeline.Span      { return timeline.Span{} }
