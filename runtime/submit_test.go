package runtime_test

import (
	"context"
	"fmt"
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

// An executor is what a Runtime and a Queue have in common.
type executor interface {
	runtime.Executor
	Go(context.Context, func()) error
	TryGo(func()) error
	GoBatch(context.Context, []func()) (int, error)
	NewGroup(context.Context, ...task.Option) *runtime.Group
}

// entrances are the ways to hand over a function. Each returns its refusal, and
// none waits for the function.
var entrances = map[string]func(context.Context, executor, func()) error{
	"Go": func(ctx context.Context, to executor, fn func()) error { return to.Go(ctx, fn) },
	"GoBatch": func(ctx context.Context, to executor, fn func()) error {
		_, err := to.GoBatch(ctx, []func(){fn})
		return err
	},
	"Submit": func(ctx context.Context, to executor, fn func()) error {
		_, err := trySubmit(ctx, to, func(context.Context) error { fn(); return nil })
		return err
	},
	"Compute": func(ctx context.Context, to executor, fn func()) error {
		_, err := runtime.Compute(ctx, to, func(*runtime.Worker) (int, error) { fn(); return 0, nil })
		return err
	},
}

// laneKinds are the executors that take different paths inside, each with one
// worker and cfg's bound.
var laneKinds = map[string]func(*testing.T, runtime.Config) (*runtime.Runtime, executor){
	"runtime": ownLane(func(*runtime.Config) {}),
	"ageing":  ownLane(func(c *runtime.Config) { c.Policy = runtime.Ageing }),
	"watched": ownLane(func(c *runtime.Config) { c.Observer = func(task.Event) {} }),
	"queue":   namedLane(0),
	"serial":  namedLane(1),
}

func ownLane(edit func(*runtime.Config)) func(*testing.T, runtime.Config) (*runtime.Runtime, executor) {
	return func(t *testing.T, cfg runtime.Config) (*runtime.Runtime, executor) {
		cfg.Workers = 1
		edit(&cfg)
		rt := newRuntime(t, cfg)
		return rt, rt
	}
}

func namedLane(limit int) func(*testing.T, runtime.Config) (*runtime.Runtime, executor) {
	return func(t *testing.T, cfg runtime.Config) (*runtime.Runtime, executor) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		return rt, newQueue(t, rt, runtime.QueueConfig{Size: cfg.QueueSize, Overflow: cfg.Overflow, MaxConcurrent: limit})
	}
}

// A door is one entrance to one kind of lane.
type door struct {
	kind  string
	rt    *runtime.Runtime
	to    executor
	enter func(context.Context, func()) error
}

// atEachDoor runs test, in a bubble, for every entrance to every kind of lane.
func atEachDoor(t *testing.T, cfg runtime.Config, test func(*testing.T, door)) {
	for kind, build := range laneKinds {
		for name, enter := range entrances {
			inBubble(t, kind+"/"+name, func(t *testing.T) {
				rt, to := build(t, cfg)
				test(t, door{kind, rt, to, func(ctx context.Context, fn func()) error { return enter(ctx, to, fn) }})
			})
		}
	}
}

// upTo returns 0, 1, ... n-1.
func upTo(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func TestOneWorkerStartsOneProducersTasksInOrder(t *testing.T) {
	atEachDoor(t, runtime.Config{QueueSize: 7}, func(t *testing.T, d door) {
		var ran journal[int]
		for i := range 200 {
			require.NoError(t, d.enter(background, ran.fn(i)))
		}
		synctest.Wait()
		assert.Equal(t, upTo(200), ran.all())
	})
}

func TestEveryTaskOfManyProducersRunsOnce(t *testing.T) {
	const producers = 8
	for name, enter := range entrances {
		t.Run(name, func(t *testing.T) {
			rt, each := newRuntime(t, runtime.Config{Workers: 3, QueueSize: 16}), scaled(3000)
			runs := make([]atomic.Int32, producers*each)
			var wg sync.WaitGroup
			for p := range producers {
				wg.Go(func() {
					for i := range each {
						assert.NoError(t, enter(background, rt, func() { runs[p*each+i].Add(1) }))
					}
				})
			}
			wg.Wait()
			require.NoError(t, rt.Close())
			for i := range runs {
				require.EqualValues(t, 1, runs[i].Load(), "task %d", i)
			}
		})
	}
}

func TestNoMoreTasksRunAtOnceThanThereAreWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 3})
		hold := newGate(t)
		var started atomic.Int32
		for range 10 {
			require.NoError(t, rt.Go(background, func() { started.Add(1); hold.wait() }))
		}
		time.Sleep(time.Hour)
		assert.EqualValues(t, 3, started.Load())
	})
}

func TestGoBatchReportsHowManyWereAccepted(t *testing.T) {
	for kind, build := range laneKinds {
		inBubble(t, kind, func(t *testing.T) {
			rt, to := build(t, runtime.Config{QueueSize: 100})
			var ran journal[int]
			fns := make([]func(), 150)
			for i := range fns {
				fns[i] = ran.fn(i)
			}
			rt.Pause()
			ctx, cancel := context.WithTimeout(background, time.Second)
			defer cancel()
			n, err := to.GoBatch(ctx, fns)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.Equal(t, 100, n)

			rt.Resume()
			n, err = to.GoBatch(background, fns[n:])
			require.NoError(t, err)
			assert.Equal(t, 50, n)
			synctest.Wait()
			assert.Equal(t, upTo(150), ran.all())
		})
	}
}

func TestFutureHoldsTheTasksValueAndError(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	for outcome, want := range map[task.Outcome]error{task.Completed: nil, task.Failed: errBoom} {
		f, err := runtime.Submit(background, rt, func(context.Context) (string, error) { return "value", want })
		require.NoError(t, err)
		<-f.Done()
		for range 2 {
			value, err := f.Wait(background)
			assert.Equal(t, "value", value)
			assert.Equal(t, want, err)
		}
		assert.Equal(t, outcome, f.Outcome())
		assert.False(t, f.Cancel())
		assert.Equal(t, outcome, f.Outcome(), "after a late Cancel")
	}
}

func TestEveryWaiterOfAFutureWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		hold := newGate(t)
		f := submit(t, rt, hold.task)
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() { assert.NoError(t, errOf(f)) })
			wg.Go(func() { <-f.Done() })
			inner := submit(t, rt, func(context.Context) error { return errOf(f) })
			wg.Go(func() { assert.NoError(t, errOf(inner)) })
		}
		synctest.Wait()
		hold.open()
		wg.Wait()
	})
}

func TestWaitThatGivesUpLeavesTheTaskRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		f := submit(t, rt, func(ctx context.Context) error { time.Sleep(time.Hour); return ctx.Err() })
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		_, err := f.Wait(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, task.Pending, f.Outcome())
		assert.NoError(t, errOf(f))

		_, err = f.Wait(ctx)
		assert.NoError(t, err, "a result goes before an ended context")
	})
}

func TestCancelKeepsAQueuedTaskFromStarting(t *testing.T) {
	for kind, build := range laneKinds {
		inBubble(t, kind, func(t *testing.T) {
			rt, to := build(t, runtime.Config{})
			occupy(t, rt, 1)
			f := submit(t, to, mustNotRun(t))
			assert.True(t, f.Cancel())
			assert.False(t, f.Cancel(), "the second time")
			assert.Equal(t, task.Canceled, f.Outcome(), "without a free worker")
			assert.ErrorIs(t, errOf(f), context.Canceled)
		})
	}
}

func TestCanceledTaskResolvesOnlyOnceItHasReturned(t *testing.T) {
	for outcome, result := range map[task.Outcome]error{
		task.Completed: nil,
		task.Failed:    errBoom,
		task.Canceled:  fmt.Errorf("reading: %w", context.Canceled),
	} {
		inBubble(t, outcome.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			hold := newGate(t)
			f := submit(t, rt, func(ctx context.Context) error { <-ctx.Done(); hold.wait(); return result })
			synctest.Wait()
			assert.False(t, f.Cancel())
			synctest.Wait()
			assert.Equal(t, task.Pending, f.Outcome())
			hold.open()
			assert.Equal(t, result, errOf(f))
			assert.Equal(t, outcome, f.Outcome())
		})
	}
}

func TestCancelRacingWithTheStartTellsTheTruth(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for range scaled(20_000) {
		ran := false
		f := submit(t, rt, func(context.Context) error { ran = true; return nil })
		stopped := f.Cancel()
		err := errOf(f)
		require.Equal(t, stopped, !ran)
		require.Equal(t, stopped, err != nil)
	}
}

func TestTasksHaveUniqueIDsNamesAndCreationTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := map[task.ID]bool{0: true}
		for range 2 {
			rt := newRuntime(t, runtime.Config{})
			for i := range 50 {
				time.Sleep(time.Second)
				f := submit(t, rt, succeed, task.WithName(fmt.Sprint("task ", i)), task.WithDelay(time.Millisecond))
				created := time.Now()
				require.NoError(t, errOf(f))
				require.False(t, seen[f.ID()], "ID %d", f.ID())
				seen[f.ID()] = true
				require.Equal(t, fmt.Sprint("task ", i), f.Name())
				require.WithinDuration(t, created, f.Created(), 0)
			}
			assert.Empty(t, submit(t, rt, succeed).Name())
		}
	})
}

func TestRunNeverReturnsWhileItsFunctionRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		returned := false
		err := rt.Run(ctx, func(w *runtime.Worker) error {
			<-w.Context().Done()
			time.Sleep(time.Hour)
			returned = true
			return errBoom
		})
		assert.Equal(t, errBoom, err)
		assert.True(t, returned)
	})
}

func TestNilArgumentsAreRefused(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	q, never := newQueue(t, rt, runtime.QueueConfig{}), mustNotRun(t)
	bare := func() { _ = never(background) }
	var noContext context.Context

	for _, to := range []executor{rt, q} {
		assert.ErrorIs(t, to.Go(background, nil), runtime.ErrNilFunc)
		assert.ErrorIs(t, to.TryGo(nil), runtime.ErrNilFunc)
		_, err := runtime.Submit[int](background, to, nil)
		assert.ErrorIs(t, err, runtime.ErrNilFunc)
		_, err = runtime.Compute[int](background, to, nil)
		assert.ErrorIs(t, err, runtime.ErrNilFunc)

		n, err := to.GoBatch(background, []func(){bare, nil})
		assert.Zero(t, n)
		assert.ErrorIs(t, err, runtime.ErrNilFunc)
		assert.ErrorContains(t, err, "index 1")
		n, err = to.GoBatch(background, nil)
		assert.Zero(t, n)
		assert.NoError(t, err)

		for name, enter := range entrances {
			assert.ErrorContains(t, enter(noContext, to, bare), "context is nil", name)
		}
	}
	for _, to := range []runtime.Executor{nil, (*runtime.Runtime)(nil), (*runtime.Queue)(nil)} {
		_, err := trySubmit(background, to, never)
		assert.ErrorContains(t, err, "executor is nil")
	}
	assert.ErrorIs(t, rt.Run(background, nil), runtime.ErrNilFunc)
	assert.ErrorContains(t, q.Flush(noContext), "context is nil")
	assert.ErrorContains(t, rt.Shutdown(noContext), "context is nil")
	assert.PanicsWithValue(t, runtime.ErrNilFunc, func() { runtime.Blocking(nil) })
	assert.Zero(t, rt.Stats().Submitted)
}

func TestSenselessOptionsAreRefusedByName(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	for name, option := range map[string]task.Option{
		"WithPriority": task.WithPriority(7),
		"WithPeriod":   task.WithPeriod(0),
		"WithTimeout":  task.WithTimeout(-time.Second),
		"WithRetry":    task.WithRetry(task.Retry{}),
		"After":        task.After(nil),
		"AfterAll":     task.AfterAll([]job{nil}),
	} {
		f, err := trySubmit(background, rt, mustNotRun(t), task.WithName("fine"), option)
		assert.Nil(t, f)
		assert.ErrorContains(t, err, "task."+name+":")
		assert.Equal(t, err, rt.Run(background, func(*runtime.Worker) error { return nil }, option))

		g := rt.NewGroup(background, option)
		g.Go(mustNotRun(t))
		assert.Equal(t, err, g.Wait())
	}
	assert.Zero(t, rt.Stats().Submitted)
}
