package runtime_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

var cramped = runtime.Config{Workers: 1, QueueSize: 1, MaxDeferred: 1}

func TestTaskSubmitsToItsOwnFullQueue(t *testing.T) {
	for _, overflow := range []runtime.Overflow{runtime.Wait, runtime.Refuse} {
		t.Run(overflow.String(), func(t *testing.T) {
			atEachDoor(t, runtime.Config{QueueSize: 1, Overflow: overflow}, func(t *testing.T, d door) {
				var ran journal[int]
				require.NoError(t, d.enter(background, func() {
					for i := range 100 {
						assert.NoError(t, d.enter(background, ran.fn(i)))
					}
					assert.ErrorIs(t, d.to.TryGo(noop), runtime.ErrQueueFull)
				}))
				synctest.Wait()
				assert.Equal(t, upTo(100), ran.all())
			})
		})
	}
}

// nestedWaits are the ways to have fn run by rt and wait for it, as library code
// would that was handed neither context nor worker.
var nestedWaits = map[string]func(rt *runtime.Runtime, fn func() error) error{
	"Submit":  submitAndWait(),
	"delayed": submitAndWait(task.WithDelay(time.Second)),
	"retried": submitAndWait(task.WithRetry(task.Retry{Attempts: 2}), task.WithTimeout(time.Hour)),
	"no wait": submitAndWait(task.WithMaxWait(0), task.WithPriority(task.Low)),
	"dependent": func(rt *runtime.Runtime, fn func() error) error {
		first, err := trySubmit(background, rt, succeed)
		return errors.Join(err, submitAndWait(task.After(first))(rt, fn))
	},
	"Run": func(rt *runtime.Runtime, fn func() error) error {
		return rt.Run(background, func(*runtime.Worker) error { return fn() })
	},
	"Run in a half": func(rt *runtime.Runtime, fn func() error) error {
		return rt.Run(background, func(w *runtime.Worker) error {
			half := func(*runtime.Worker) error { return submitAndWait()(rt, func() error { return nil }) }
			return runtime.JoinErr(w, half, func(*runtime.Worker) error { return fn() })
		})
	},
	"Group": func(rt *runtime.Runtime, fn func() error) error {
		g := rt.NewGroup(background)
		g.SetLimit(1)
		g.Go(succeed)
		g.Go(func(context.Context) error { return fn() })
		return g.Wait()
	},
}

func submitAndWait(opts ...task.Option) func(*runtime.Runtime, func() error) error {
	return func(rt *runtime.Runtime, fn func() error) error {
		f, err := trySubmit(background, rt, func(context.Context) error { return fn() }, opts...)
		if err != nil {
			return err
		}
		return errOf(f)
	}
}

// nest returns the number of leaves of a binary tree of nested waits, whose levels
// take turns among the runtimes.
func nest(t *testing.T, wait func(*runtime.Runtime, func() error) error, depth int, runtimes ...*runtime.Runtime) int {
	if depth == 0 {
		return 1
	}
	leaves := 0
	for range 2 {
		assert.NoError(t, wait(runtimes[depth%len(runtimes)], func() error {
			leaves += nest(t, wait, depth-1, runtimes...)
			return nil
		}))
	}
	return leaves
}

func TestNestedWaitsFinishOnOneWorkerWithAFullQueue(t *testing.T) {
	for name, wait := range nestedWaits {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, cramped)
			assert.NoError(t, errOf(submit(t, rt, func(context.Context) error {
				assert.NoError(t, rt.Go(background, noop))
				assert.Equal(t, 32, nest(t, wait, 5, rt))
				return nil
			})))
		})
	}
}

func TestNestedWaitsFinishAcrossRuntimes(t *testing.T) {
	for name, wait := range nestedWaits {
		inBubble(t, name, func(t *testing.T) {
			a, b := newRuntime(t, cramped), newRuntime(t, cramped)
			assert.NoError(t, errOf(submit(t, a, func(context.Context) error {
				assert.Equal(t, 32, nest(t, wait, 5, a, b))
				return nil
			})))
		})
	}
}

func TestTaskIsRecognizedBeneathADeepStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, cramped)
		var descend func(int) error
		descend = func(frames int) error {
			if frames > 0 {
				return descend(frames - 1)
			}
			return errors.Join(rt.Go(background, noop), submitAndWait()(rt, func() error { return nil }))
		}
		assert.NoError(t, errOf(submit(t, rt, func(context.Context) error { return descend(500) })))
	})
}

func TestLongChainOfWaitingTasksFinishes(t *testing.T) {
	rt := newRuntime(t, cramped)
	var chain func(int) error
	chain = func(n int) error {
		if n == 0 {
			return errBoom
		}
		return submitAndWait()(rt, func() error { return chain(n - 1) })
	}
	assert.Equal(t, errBoom, chain(scaled(3000)))
}

func TestGoroutineWithATasksContextIsOutside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, cramped)
		assert.ErrorIs(t, errOf(submit(t, rt, func(ctx context.Context) error {
			assert.NoError(t, rt.Go(ctx, noop))
			return <-async(func() error {
				_, err := trySubmit(ctx, rt, mustNotRun(t), task.WithMaxWait(time.Second))
				return err
			})
		})), runtime.ErrQueueFull)
	})
}

func TestRunInsideATaskRunsInPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, other := newRuntime(t, cramped), newRuntime(t, cramped)
		occupy(t, other, 1)
		var order journal[string]
		require.NoError(t, errOf(submit(t, rt, func(context.Context) error {
			assert.NoError(t, rt.Go(background, order.fn("queued")))
			for _, on := range []*runtime.Runtime{rt, other} {
				assert.Equal(t, errBoom, on.Run(background, func(*runtime.Worker) error { order.add("run"); return errBoom }))
			}
			return nil
		})))
		synctest.Wait()
		assert.Equal(t, []string{"run", "run", "queued"}, order.all())
	})
}

func TestBlockingLendsTheSlotAndPlainBlockingKeepsIt(t *testing.T) {
	for name, c := range map[string]struct {
		block func(func())
		lends bool
	}{
		"plain":    {func(wait func()) { wait() }, false},
		"Blocking": {runtime.Blocking, true},
		"nested":   {func(wait func()) { runtime.Blocking(func() { runtime.Blocking(wait) }) }, true},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			hold := newGate(t)
			require.NoError(t, rt.Go(background, func() { c.block(hold.wait) }))
			next := submit(t, rt, succeed)
			time.Sleep(time.Hour)
			assert.Equal(t, c.lends, next.Outcome() == task.Completed)
		})
	}
}

func TestBlockingOutsideATaskOnlyCalls(t *testing.T) {
	called := false
	runtime.Blocking(func() { called = true })
	assert.True(t, called)
}

func TestRecursiveGroupFinishesWithinItsLimit(t *testing.T) {
	for _, workers := range []int{1, 4} {
		synctest.Test(t, func(t *testing.T) {
			g := newRuntime(t, runtime.Config{Workers: workers, QueueSize: 1, MaxDeferred: 1}).NewGroup(background)
			g.SetLimit(2)
			var running, visited atomic.Int32
			var visit func(depth int)
			visit = func(depth int) {
				g.Go(func(context.Context) error {
					assert.LessOrEqual(t, running.Add(1), int32(2))
					defer running.Add(-1)
					visited.Add(1)
					for range min(depth, 2) {
						visit(depth - 1)
					}
					runtime.Blocking(func() { time.Sleep(time.Second) })
					return nil
				})
			}
			visit(7)
			assert.NoError(t, g.Wait())
			assert.EqualValues(t, 127+64, visited.Load())
		})
	}
}
