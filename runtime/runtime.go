package runtime

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/clock"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/park"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/timerwheel"
)

// A Runtime runs tasks on a set of workers. Make one with [New], and release it
// with [Runtime.Close]. All methods are safe for concurrent use.
type Runtime struct {
	// Read-only.
	cfg    Config
	clock  clock.Clock
	sched  *sched.Scheduler
	lanes  *admit.Set[entry]
	main   *Queue // where the Runtime's own methods submit
	timers *timerwheel.Driver

	workers  atomic.Int32 // the last size set; anyone writes
	waiters  future.Waiters
	watchers taskctx.Watchers[*job]

	_        prim.Pad
	deferred deferred
	pauses   pauses
	life     lifecycle

	queuesMu sync.Mutex
	queues   []*Queue // main first; only appended to, under queuesMu
}

// New returns a Runtime, or an error that names each field of cfg that is wrong.
// Workers start when there is work for them.
func New(cfg Config) (*Runtime, error) {
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	rt := &Runtime{cfg: cfg, clock: clock.New()}
	if rt.timers, err = timerwheel.NewSerialDriver(0); err != nil {
		return nil, err
	}
	rt.workers.Store(int32(cfg.Workers))
	rt.life.init()

	env := admit.Env{
		Wake:   func() { rt.sched.Notify() },
		Inside: park.Inside,
		Own:    rt.inside,
		Now:    rt.clock.Now,
	}
	rt.lanes = admit.NewSet[entry](env, admit.Policy(cfg.Policy), time.Duration(cfg.AgeStep))
	rt.deferred.bound = admit.NewBound(env, cfg.MaxDeferred)
	rt.pauses.exempt = rt.lanes.NewQueue(exemptSize, 1, 0)
	rt.main = rt.newQueue(QueueConfig{Name: mainQueue, Size: cfg.QueueSize, Weight: 1, Overflow: cfg.Overflow})
	rt.queues = []*Queue{rt.main}
	rt.sched = sched.New(sched.Config{
		Source:      source{rt},
		Clock:       rt.clock,
		Slots:       cfg.Workers,
		MaxSlots:    cfg.MaxWorkers,
		ShrinkAfter: time.Duration(cfg.IdleTimeout),
		CPUs:        cfg.CPUs,
	})
	return rt, nil
}

// inside reports whether the caller is a task of rt.
func (rt *Runtime) inside() bool { return sched.Current().Serves(rt.sched) }

// Go queues fn at Normal priority. If the queue is full it does as
// Config.Overflow says, which by default is to wait; ctx bounds that wait and
// nothing else. A task that calls Go never waits.
//
// Go allocates nothing. For a result, a context or options, use [Submit].
func (rt *Runtime) Go(ctx context.Context, fn func()) error { return rt.main.Go(ctx, fn) }

// TryGo is [Runtime.Go] that returns [ErrQueueFull] in place of waiting, also to a task.
func (rt *Runtime) TryGo(fn func()) error { return rt.main.TryGo(fn) }

// GoBatch is [Runtime.Go] for each of fns in order, at less cost. It returns how
// many were accepted, and why the next was not. If any is nil, none is accepted.
func (rt *Runtime) GoBatch(ctx context.Context, fns []func()) (int, error) {
	return rt.main.GoBatch(ctx, fns)
}

// Resize sets the number of workers, from 1 to 4,096. It does not wait: a worker
// too many leaves when its task next returns, waits or forks. Growth up to
// Config.MaxWorkers goes on from the new number.
func (rt *Runtime) Resize(workers int) error {
	if workers < 1 || workers > maxWorkers {
		return fmt.Errorf("pilfer: Resize: %d workers is outside the range 1 to %d", workers, maxWorkers)
	}
	if rt.life.closing.Load() {
		return ErrClosed
	}
	rt.workers.Store(int32(workers))
	rt.sched.Resize(workers)
	return nil
}

func (rt *Runtime) queue() *Queue {
	if rt == nil {
		return nil
	}
	return rt.main
}

func (rt *Runtime) allQueues() []*Queue {
	rt.queuesMu.Lock()
	defer rt.queuesMu.Unlock()
	return rt.queues
}
