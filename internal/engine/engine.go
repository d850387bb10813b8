// Package engine is a runtime without its public face. It joins the lanes of package
// admit to the workers of package sched, and is the Host of the jobs between them:
// it has the queues, accepts tasks, and pauses, flushes and shuts down.
//
// Its arguments have been checked by package runtime.
package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
	"github.com/pilfer/pilfer/timerwheel"
)

// Config is the settings of an Engine.
type Config struct {
	Name        string
	Sched       sched.Config // without Source and Clock
	Policy      admit.Policy
	AgeStep     time.Duration
	MaxDeferred int
	Main        QueueConfig

	OnPanic  func(*task.PanicError)
	Observer func(task.Event)
	Around   func(context.Context, task.Event, func(context.Context) error) error
}

// An Engine runs tasks. All its methods are safe for concurrent use.
type Engine struct {
	// Read-only.
	name    string
	policy  admit.Policy
	clock   clock.Clock
	sched   *sched.Scheduler
	lanes   *admit.Set[entry]
	exempt  *admit.Queue[entry] // the jobs that have got past a pause
	main    *Queue
	bounds  admit.Env // of every admit.Bound
	shared  job.Runtime
	tenancy tenancy

	_        prim.Pad
	deferred admit.Bound
	inLine   atomic.Int64 // see Queue.InLine
	pauses   pauses
	life     lifecycle

	queuesMu prim.Mutex    // guards the next two; taken before pauses.mu
	queues   []*Queue      // main first; replaced, never changed
	gone     metrics.Queue // the sum of the queues that have been removed
}

// timerTick is a twentieth of the millisecond in which Go sleeps when idle, so that
// rounding adds little to Go's own lateness.
const timerTick = 50 * time.Microsecond

// exemptRing is small, since the exempt queue grows beyond its ring as needed.
const exemptRing = 16

// New returns an Engine. Workers start when there is work for them.
func New(cfg Config) (*Engine, error) {
	timers, err := timerwheel.NewSerialDriver(timerTick)
	if err != nil {
		return nil, err
	}
	e := &Engine{name: cfg.Name, policy: cfg.Policy, clock: clock.New()}
	e.shared = job.Runtime{
		Timers: timers, OnPanic: cfg.OnPanic, Observer: cfg.Observer, Around: cfg.Around,
		Room: &e.deferred, ErrShutDown: errShutDown,
	}
	e.gone.Init(e.clock, func(bool) int { return 0 }, 1)
	e.bounds = admit.Env{
		Wake:     func() { e.sched.Notify() },
		Now:      e.clock.Now,
		Slots:    func() int { return e.sched.Slots() },
		Busy:     e.busy,
		Tenanted: e.tenanted,
	}
	e.deferred.Init(&e.bounds, cfg.MaxDeferred, admit.ByDeferred)
	e.lanes = admit.NewSet(e.bounds, cfg.Policy, cfg.AgeStep, func(en entry) time.Duration {
		now := e.clock.Now()
		return now - en.stamp.Age(now)
	})
	e.exempt = e.lanes.NewQueue(admit.QueueConfig{Size: exemptRing, RingSize: exemptRing, Weight: 1})
	e.main = e.newQueue(cfg.Main, true)
	e.queues = []*Queue{e.main}

	cfg.Sched.Source, cfg.Sched.Clock = source{e}, e.clock
	if build.Stats {
		cfg.Sched.RanHalf = func(t *sched.Task, d time.Duration) {
			if q := queueOfTask(t); q != nil {
				q.stats.AddTime(d)
			}
		}
	}
	e.sched = sched.New(cfg.Sched)
	e.sched.Meter(cfg.Policy == admit.Fair)
	return e, nil
}

// Main returns the runtime's own queue.
func (e *Engine) Main() *Queue { return e.main }

// Closing reports whether a shutdown has begun.
func (e *Engine) Closing() bool { return e.shared.Closing.Load() }

// Scheduler returns the workers.
func (e *Engine) Scheduler() *sched.Scheduler { return e.sched }

func (e *Engine) allQueues() []*Queue {
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	return e.queues
}
