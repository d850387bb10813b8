package runtime

import (
	"context"
	"fmt"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/stats"
)

// A Runtime runs tasks on a set of workers. Make one with [New] and release it
// with [Runtime.Close], or use [Default]. All methods are safe for concurrent use.
type Runtime struct {
	// Read-only.
	name      string
	queueSize int
	isDefault bool
	engine    *engine.Engine
	main      Queue // where the Runtime's own methods submit
}

// New returns a Runtime, or an error that names each field of cfg that is wrong.
// Workers start when there is work for them.
func New(cfg Config) (*Runtime, error) {
	listedCPUs := len(cfg.CPUs)
	cfg, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	e, err := engine.New(cfg.engineConfig(listedCPUs))
	if err != nil {
		return nil, err
	}
	return &Runtime{name: cfg.Name, queueSize: cfg.QueueSize, engine: e, main: Queue{e.MainQueue()}}, nil
}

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
// too many leaves when its task next returns, waits or forks. Like a number in
// Config.Workers, it is a cap: blocked workers are replaced only up to Config.MaxWorkers.
func (rt *Runtime) Resize(workers int) error {
	if rt.isDefault {
		return errDefault
	}
	if workers < 1 || workers > maxWorkers {
		return fmt.Errorf("pilfer: Resize: %d workers is outside the range 1 to %d", workers, maxWorkers)
	}
	if rt.engine.Closing.Load() {
		return ErrClosed
	}
	rt.engine.Sched.Resize(workers)
	return nil
}

// Pause stops tasks from starting, in every queue, and returns at once. Tasks
// are still accepted. Running tasks, their forks, timers and whatever a running
// task waits for, in a Wait, Run or Flush, go on. Shutdown lifts a pause.
func (rt *Runtime) Pause() { rt.engine.SetPaused(!rt.isDefault) }

// Resume undoes [Runtime.Pause]. A queue that was paused by itself stays so.
func (rt *Runtime) Resume() { rt.engine.SetPaused(false) }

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
	if rt.isDefault {
		return errDefault
	}
	return rt.engine.Shutdown(ctx)
}

// Close is [Runtime.Shutdown] with no deadline. After a Shutdown whose context
// ended, it returns nil at once, though tasks that ignore theirs may still run.
func (rt *Runtime) Close() error {
	if rt.isDefault {
		return errDefault
	}
	return rt.engine.Close()
}

// Stats returns the runtime's statistics. It takes a few microseconds, and some
// 50 ns for each started task, and does not stop the workers.
func (rt *Runtime) Stats() stats.Snapshot { return rt.engine.Stats() }

func (rt *Runtime) queue() *Queue {
	if rt == nil {
		return nil
	}
	return &rt.main
}
