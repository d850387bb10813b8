// Package engine is a runtime without its public face. It decides whether a task is
// accepted, feeds the accepted ones (package job) from the lanes (package admit) to the
// workers (package sched), and pauses, flushes and shuts down.
//
// Its arguments have been checked by package runtime.
package engine

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/wait"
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
	name   string
	policy admit.Policy
	lanes  *admit.Set[job.Entry]
	main   *Queue
	bounds admit.Env // of every admit.Bound

	// Read-only, and nil but in a default runtime.
	face  any // the runtime.Runtime, which this package cannot name
	turns *job.Turns

	job.Runtime

	inPlace wait.Node // lists the jobs that run in place on goroutines that are not the engine's

	queuesMu prim.Mutex    // guards all below; taken before a queue's own lock on pausing
	paused   bool          // by Engine.SetPaused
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
	e := &Engine{name: cfg.Name, policy: cfg.Policy}
	e.Clock, e.Timers, e.OnPanic, e.Observer, e.Around = prim.NewClock(), timers, cfg.OnPanic, cfg.Observer, cfg.Around
	e.gone.Init(e.Clock, func(bool) int { return 0 }, 1)
	e.bounds = admit.Env{
		Wake:     func() { e.Sched.Notify() },
		Now:      e.Clock.Now,
		Slots:    func() int { return e.Sched.Slots() },
		Busy:     e.busy,
		Tenanted: func(delta int) { e.Sched.Meter(delta) },
	}
	e.Room.Init(&e.bounds, cfg.MaxDeferred, admit.ByDeferred)
	e.lanes = admit.NewSet(e.bounds, cfg.Policy, cfg.AgeStep, func(en entry) time.Duration {
		now := e.Clock.Now()
		return now - en.Stamp.Age(now)
	})
	e.Exempt = e.lanes.NewQueue(admit.QueueConfig{Size: exemptRing, RingSize: exemptRing, Weight: 1})

	cfg.Sched.Source, cfg.Sched.Clock = source{e}, e.Clock
	if prim.KeepsStats {
		cfg.Sched.RanHalf = func(t *sched.Task, d time.Duration) {
			if q := job.QueueOf(t); q != nil {
				q.Stats.AddTime(d)
			}
		}
	}
	e.Sched = sched.New(cfg.Sched)
	if cfg.Policy == admit.Fair {
		e.Sched.Meter(+1)
	}
	e.main = e.newQueue(cfg.Main, mainRing, mainStripes)
	e.queues = []*Queue{e.main}
	return e, nil
}

// MainQueue returns the runtime's own queue.
func (e *Engine) MainQueue() *Queue { return e.main }

func (e *Engine) allQueues() []*Queue {
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	return e.queues
}
