package runtime_test

// A wait that can never end returns ErrDeadlock, and no other does.

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A behind submits a task that cannot start before the running one has ended.
type behind func(opts ...task.Option) job

// waysToWait are given the runtime, and wait for something that behind has submitted.
var waysToWait = map[string]func(context.Context, *testing.T, *runtime.Runtime, behind) error{
	"Wait": func(_ context.Context, _ *testing.T, _ *runtime.Runtime, b behind) error { return errOf(b()) },
	"the last of many": func(_ context.Context, _ *testing.T, _ *runtime.Runtime, b behind) error {
		for range 200 {
			b()
		}
		return errOf(b())
	},
	"a delayed one": func(_ context.Context, _ *testing.T, _ *runtime.Runtime, b behind) error {
		return errOf(b(task.WithDelay(time.Second)))
	},
	"a long chain of dependents": func(_ context.Context, t *testing.T, rt *runtime.Runtime, b behind) error {
		f := b()
		for range 200 {
			f = submit(t, rt, succeed, task.After(f))
		}
		return errOf(f)
	},
	"in a child": func(_ context.Context, t *testing.T, rt *runtime.Runtime, b behind) error {
		return errOf(submit(t, rt, func(context.Context) error { return errOf(b()) }))
	},
	"in a member": func(ctx context.Context, _ *testing.T, rt *runtime.Runtime, b behind) error {
		g := rt.NewGroup(ctx)
		g.Go(func(context.Context) error { return errOf(b()) })
		return g.Wait()
	},
	"in a stolen half": func(ctx context.Context, _ *testing.T, rt *runtime.Runtime, b behind) error {
		return rt.Run(ctx, func(w *runtime.Worker) (err error) {
			fjSteal(w, fjNothing, func(*runtime.Worker) { err = errOf(b()) })
			return err
		})
	},
	"First": func(ctx context.Context, t *testing.T, rt *runtime.Runtime, b behind) error {
		_, err := task.First(ctx, b(), submit(t, rt, failBoom), b())
		return err
	},
	"AsCompleted": func(ctx context.Context, _ *testing.T, _ *runtime.Runtime, b behind) (err error) {
		for _, f := range task.AsCompleted(ctx, b(), b()) {
			err = errOf(f)
		}
		return err
	},
}

func TestWaitForOnesOwnKeyOrSerialQueueFailsAtOnce(t *testing.T) {
	for name, wait := range waysToWait {
		for gate, c := range map[string]struct {
			cfg  runtime.QueueConfig
			opt  task.Option
			bare bool
		}{
			"key":                  {opt: onKey},
			"serial queue":         {cfg: runtime.QueueConfig{MaxConcurrent: 1}},
			"serial queue, and Go": {cfg: runtime.QueueConfig{MaxConcurrent: 1}, bare: true},
		} {
			inBubble(t, gate+", "+name, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 2})
				q, began := newQueue(t, rt, c.cfg), time.Now()
				holder := func(ctx context.Context) error {
					err := wait(ctx, t, rt, func(opts ...task.Option) job { return submit(t, q, succeed, append(opts, c.opt)...) })
					assert.ErrorIs(t, err, runtime.ErrDeadlock)
					assert.Zero(t, time.Since(began))
					return nil
				}
				if c.bare {
					require.NoError(t, q.Go(background, func() { _ = holder(background) }))
				} else {
					submit(t, q, holder, c.opt)
				}
				synctest.Wait()
				require.NoError(t, q.Flush(background))
				assert.Zero(t, rt.Stats().Canceled, "what was awaited still runs")
			})
		}
	}
}

func TestRunAndGroupsCancelWhatTheyCannotWaitFor(t *testing.T) {
	for name, call := range map[string]func(context.Context, *testing.T, *runtime.Runtime) error{
		"Run": func(ctx context.Context, t *testing.T, rt *runtime.Runtime) error {
			return rt.Run(ctx, func(*runtime.Worker) error { return mustNotRun(t)(ctx) }, onKey)
		},
		"a group": func(ctx context.Context, t *testing.T, rt *runtime.Runtime) error {
			g := rt.NewGroup(ctx, onKey)
			g.SetLimit(1)
			g.KeepGoing()
			for range 3 {
				g.Go(mustNotRun(t))
			}
			return g.Wait()
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			assert.ErrorIs(t, submitThenWait(rt, func(ctx context.Context) error { return call(ctx, t, rt) }, onKey), runtime.ErrDeadlock)
		})
	}
}

func TestTasksThatWaitForThemselvesFail(t *testing.T) {
	inBubble(t, "two futures", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		rt.Pause()
		var a, b job
		a = submit(t, rt, func(context.Context) error { return errOf(b) })
		b = submit(t, rt, func(context.Context) error { return errOf(a) })
		rt.Resume()
		assert.ErrorIs(t, errOf(a), runtime.ErrDeadlock)
		assert.ErrorIs(t, errOf(b), runtime.ErrDeadlock)
	})
	for name, opts := range map[string][]task.Option{"a plain member": nil, "a named member": {task.WithName("m")}} {
		inBubble(t, name, func(t *testing.T) {
			g := newRuntime(t, runtime.Config{}).NewGroup(background, opts...)
			g.Go(func(context.Context) error { return g.Wait() })
			assert.ErrorIs(t, g.Wait(), runtime.ErrDeadlock)
		})
	}
}

func TestWaitThatCanEndIsNoDeadlock(t *testing.T) {
	inBubble(t, "First has another candidate", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		assert.NoError(t, submitThenWait(rt, func(ctx context.Context) error {
			_, err := task.First(ctx, submit(t, rt, succeed, onKey), submit(t, rt, succeed, task.WithDelay(time.Second)))
			return err
		}, onKey))
	})
	inBubble(t, "the holder gives up in time", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		var child job
		require.ErrorIs(t, submitThenWait(rt, func(ctx context.Context) error {
			child = submit(t, rt, func(context.Context) error { return submitThenWait(rt, succeed, onKey) }, task.WithDelay(time.Second))
			soon, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			_, err := child.Wait(soon)
			return err
		}, onKey), context.DeadlineExceeded)
		assert.NoError(t, errOf(child))
	})
	inBubble(t, "the queue has a second place", func(t *testing.T) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{MaxConcurrent: 2})
		assert.NoError(t, submitThenWait(q, func(context.Context) error { return submitThenWait(q, succeed) }))
	})
}

func TestWaitForOneInLineBehindOnesOwnDependentFails(t *testing.T) {
	for _, leaves := range []string{"never", "before", "after"} {
		inBubble(t, "another dependent between them leaves "+leaves, func(t *testing.T) {
			rt, key := newRuntime(t, runtime.Config{Workers: 2}), task.WithKey("k")
			holder, last := newGate(t), make(chan job)
			submit(t, rt, holder.task, key)
			waiter := submit(t, rt, func(context.Context) error { return errOf(<-last) })
			submit(t, rt, succeed, key, task.After(waiter))
			between := submit(t, rt, succeed, key, task.After(submit(t, rt, succeed, task.WithDelay(time.Second))))
			if leaves == "before" {
				between.Cancel()
			}
			awaited := submit(t, rt, succeed, key)
			if leaves == "after" {
				between.Cancel()
			}
			last <- awaited
			assert.ErrorIs(t, errOf(waiter), runtime.ErrDeadlock)
		})
	}
}

func TestWaitForOneInLineBehindADependentThatExpiresIsNoDeadlock(t *testing.T) {
	for name, held := range map[string]bool{"in line": true, "with the key": false} {
		inBubble(t, name, func(t *testing.T) {
			rt, key := newRuntime(t, runtime.Config{Workers: 2}), task.WithKey("k")
			if held {
				submit(t, rt, func(context.Context) error { time.Sleep(time.Minute); return nil }, key)
			}
			last := make(chan job)
			waiter := submit(t, rt, func(context.Context) error { return errOf(<-last) })
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			submitIn(ctx, t, rt, mustNotRun(t), key, task.After(waiter))
			last <- submit(t, rt, succeed, key)
			assert.NoError(t, errOf(waiter))
		})
	}
}

func TestWaitForOneInLineAheadOfOnesOwnDependentIsNoDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, key := newRuntime(t, runtime.Config{Workers: 2}), task.WithKey("k")
		begin := newGate(t)
		submit(t, rt, func(context.Context) error { time.Sleep(time.Second); return nil }, key)
		ahead := submit(t, rt, succeed, key)
		waiter := submit(t, rt, func(context.Context) error { begin.wait(); return errOf(ahead) })
		submit(t, rt, succeed, key, task.After(waiter))
		begin.open()
		assert.NoError(t, errOf(waiter))
	})
}
