package runtime_test

// A waiting task lends its priority to whatever it waits for, and resumers go by priority.

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

var atLow = task.WithPriority(task.Low)

func waitingFor(f job) func(context.Context) error {
	return func(context.Context) error { return errOf(f) }
}

// lowWork are ways to queue Low work on a paused runtime. Each returns a wait for it.
var lowWork = map[string]func(*testing.T, *runtime.Runtime) func(context.Context) error{
	"a future": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		return waitingFor(submit(t, rt, succeed, atLow))
	},
	"its own child": func(_ *testing.T, rt *runtime.Runtime) func(context.Context) error {
		return func(context.Context) error { return submitAndWait(atLow)(rt, func() error { return nil }) }
	},
	"a chain of waits": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		f := submit(t, rt, succeed, atLow)
		for range 10 {
			f = submit(t, rt, waitingFor(f), atLow)
		}
		return waitingFor(f)
	},
	"a task that already waits": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		hold := newGate(t)
		rt.Resume()
		defer rt.Pause()
		inner := submit(t, rt, succeed, atLow, task.WithDelay(time.Millisecond))
		outer := submit(t, rt, func(context.Context) error {
			defer runtime.Blocking(hold.wait)
			return errOf(inner)
		}, atLow)
		synctest.Wait()
		return func(context.Context) error { hold.open(); return errOf(outer) }
	},
	"dependencies": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		f := submit(t, rt, succeed, atLow)
		for range 10 {
			f = submit(t, rt, succeed, atLow, task.After(f, submit(t, rt, succeed, atLow)))
		}
		return waitingFor(f)
	},
	"a demoted retry": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		return waitingFor(submit(t, rt, inTurn(errBoom, errBoom, nil), task.WithRetry(task.Retry{Attempts: 3, Demote: true})))
	},
	"a group": func(_ *testing.T, rt *runtime.Runtime) func(context.Context) error {
		g := rt.NewGroup(background, atLow)
		for range 10 {
			g.Go(func(context.Context) error { g.Go(succeed); return nil })
		}
		return func(context.Context) error { return g.Wait() }
	},
	"a plain member that already waits": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		rt.Resume()
		defer rt.Pause()
		g := rt.NewGroup(background)
		g.Go(waitingFor(submit(t, rt, succeed, atLow, task.WithDelay(time.Millisecond))))
		synctest.Wait()
		return func(context.Context) error { return g.Wait() }
	},
	"a tree of plain groups": func(_ *testing.T, rt *runtime.Runtime) func(context.Context) error {
		branch := branchings["group"]
		return func(ctx context.Context) error {
			return branch(ctx, rt, func(ctx context.Context) error { return branch(ctx, rt, succeed, nil) }, nil)
		}
	},
	"a tree of limited groups": func(_ *testing.T, rt *runtime.Runtime) func(context.Context) error {
		branch, opts := branchings["limited group"], []task.Option{atLow}
		return func(ctx context.Context) error {
			return branch(ctx, rt, func(ctx context.Context) error { return branch(ctx, rt, succeed, opts) }, opts)
		}
	},
	"a serial queue": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 1})
		var order journal[int]
		for i := range 10 {
			submit(t, q, order.task(i), atLow)
		}
		return waitingFor(submit(t, q, func(context.Context) error {
			assert.Equal(t, upTo(10), order.all())
			return nil
		}, atLow))
	},
	"a key": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		var last job
		for range 10 {
			last = submit(t, rt, succeed, atLow, task.WithKey("k"))
		}
		return waitingFor(last)
	},
	"Flush": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		q := newQueue(t, rt, runtime.QueueConfig{})
		submit(t, q, succeed, atLow)
		submit(t, q, succeed, atLow, task.After(submit(t, rt, succeed, atLow)))
		return q.Flush
	},
	"First": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		failing, good := submit(t, rt, failBoom, atLow), submit(t, rt, succeed, atLow)
		return func(ctx context.Context) error { _, err := task.First(ctx, failing, good); return err }
	},
	"beneath Run": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		f := submit(t, rt, succeed, atLow)
		return func(ctx context.Context) error {
			return rt.Run(ctx, func(*runtime.Worker) error { return errOf(f) }, atLow)
		}
	},
	"beneath Do": func(t *testing.T, rt *runtime.Runtime) func(context.Context) error {
		f := submit(t, rt, succeed, atLow)
		return func(context.Context) (err error) {
			runtime.Do(func(*runtime.Worker) { err = errOf(f) })
			return err
		}
	},
}

func TestWaitingTaskLendsItsPriority(t *testing.T) {
	const backlog = 1000
	for name, queue := range lowWork {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
			rt.Pause()
			wait := queue(t, rt)
			var ahead atomic.Int32
			for range backlog {
				require.NoError(t, rt.Go(background, func() { ahead.Add(1); time.Sleep(time.Millisecond) }))
			}
			urgent := submit(t, rt, func(ctx context.Context) error {
				defer func() { assert.Less(t, ahead.Load(), int32(backlog/20), "Normal tasks that went first") }()
				return wait(ctx)
			}, task.WithPriority(task.High))
			rt.Resume()
			assert.NoError(t, errOf(urgent))
		})
	}
}

func TestWaitFromOutsideLendsNoPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
		hold := occupy(t, rt, 1)
		var order journal[string]
		low := submit(t, rt, order.task("Low"), atLow)
		submit(t, rt, order.task("Normal"))
		waited := async(func() error { return errOf(low) })
		synctest.Wait()
		hold.open()
		assert.NoError(t, <-waited)
		assert.Equal(t, []string{"Normal", "Low"}, order.all())
	})
}

func TestResumersGoByPriority(t *testing.T) {
	for name, suspend := range map[string]func(gate, job){
		"Blocking": func(wake gate, _ job) { runtime.Blocking(wake.wait) },
		"Wait":     func(_ gate, elsewhere job) { _ = errOf(elsewhere) },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, other := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict}), newRuntime(t, runtime.Config{})
			wake := newGate(t)
			elsewhere := submit(t, other, wake.task)
			var order journal[rune]
			for _, letter := range "LNHILNHI" {
				submit(t, rt, func(context.Context) error {
					suspend(wake, elsewhere)
					order.add(letter)
					return nil
				}, task.WithPriority(priorityOf[letter]))
				synctest.Wait()
			}
			hold := occupy(t, rt, 1)
			wake.open()
			synctest.Wait()
			hold.open()
			synctest.Wait()
			assert.Equal(t, "IIHHNNLL", string(order.all()))
		})
	}
}

func TestUrgentJobGoesBeforeLowOnesThatHaveStarted(t *testing.T) {
	const lowJobs, steps = 4, 20_000
	fjProcs(t, 1) // or Low jobs would rightly go on while the system holds up the urgent one's thread

	synctest.Test(t, func(t *testing.T) { // where slices are counted in steps
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
		var stop atomic.Bool
		defer stop.Store(true)
		var lowSteps atomic.Int64
		var started sync.WaitGroup
		started.Add(lowJobs)
		for range lowJobs {
			submit(t, rt, func(context.Context) error {
				for started.Done(); !stop.Load(); runtime.Yield() {
					lowSteps.Add(1)
				}
				return nil
			}, atLow)
		}
		started.Wait()
		inTask(t, rt, func(context.Context) {
			before := lowSteps.Load()
			for range steps {
				runtime.Yield()
			}
			assert.Less(t, lowSteps.Load()-before, int64(steps/2))
		}, task.WithPriority(task.Immediate))
	})
}
