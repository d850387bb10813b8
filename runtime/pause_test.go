package runtime_test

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

func TestPauseReturnsAtOnceAndStopsTasksFromStarting(t *testing.T) {
	atEachDoor(t, runtime.Config{}, func(t *testing.T, d door) {
		hold, ran := d.fill(t, 5)
		d.rt.Pause()
		d.rt.Pause()
		require.NoError(t, d.enter(background, ran.fn(5)))
		hold.open()
		time.Sleep(time.Hour)
		assert.Empty(t, ran.all())

		d.rt.Resume()
		synctest.Wait()
		assert.Equal(t, upTo(6), ran.all())
	})
}

func TestPauseStopsAStreamOfTasksAtTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		ran, fns := 0, make([]func(), 1000)
		for i := range fns {
			fns[i] = func() {
				if ran++; ran == 500 {
					rt.Pause()
				}
			}
		}
		_, err := rt.GoBatch(background, fns)
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, 500, ran)
	})
}

func TestQueueAndRuntimePauseIndependently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		q := newQueue(t, rt, runtime.QueueConfig{})
		starts := func(to runtime.Executor, p task.Priority) bool {
			f := submit(t, to, succeed, task.WithPriority(p))
			synctest.Wait()
			return !f.Cancel()
		}
		q.Pause()
		assert.False(t, starts(q, task.Normal))
		assert.True(t, starts(rt, task.Normal))

		rt.Pause()
		assert.False(t, starts(rt, task.Immediate))
		assert.False(t, starts(newQueue(t, rt, runtime.QueueConfig{Name: "new"}), task.Normal))
		rt.Resume()
		assert.False(t, starts(q, task.High), "its own pause stays")

		rt.Pause()
		q.Resume()
		assert.False(t, starts(q, task.Normal), "the runtime's pause stays")
		rt.Resume()
		assert.True(t, starts(q, task.Normal))
	})
}

func TestPauseLetsThroughWhatARunningTaskWaitsFor(t *testing.T) {
	for name, wait := range nestedWaits {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			var bystander job
			require.NoError(t, errOf(submit(t, rt, func(ctx context.Context) (err error) {
				rt.Pause()
				bystander, err = trySubmit(ctx, rt, succeed)
				assert.Equal(t, 8, nest(t, wait, 3, rt))
				return err
			})))
			time.Sleep(time.Hour)
			assert.Equal(t, task.Pending, bystander.Outcome())
		})
	}
}

func TestPauseThatComesDuringAWaitLetsItFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, other := newRuntime(t, runtime.Config{Workers: 1}), newRuntime(t, runtime.Config{Workers: 1})
		hold := occupy(t, other, 1)
		bystander, attempts := submit(t, other, succeed), 0
		first := submit(t, other, func(context.Context) error {
			if attempts++; attempts < 3 {
				return errBoom
			}
			return nil
		}, task.WithRetry(task.Retry{Attempts: 3, Backoff: time.Second}))
		second := submit(t, other, succeed, task.After(first))
		third := submit(t, rt, succeed, task.After(second))
		waiter := submit(t, rt, func(context.Context) error { return errOf(third) })
		synctest.Wait()

		rt.Pause()
		other.Pause()
		hold.open()
		assert.NoError(t, errOf(waiter))
		assert.Equal(t, task.Pending, bystander.Outcome())
	})
}

func TestPauseLetsAnAwaitedGroupGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var ran journal[int]
		require.NoError(t, errOf(submit(t, rt, func(ctx context.Context) error {
			rt.Pause()
			g := rt.NewGroup(ctx)
			var grow func(int)
			grow = func(i int) {
				g.Go(func(context.Context) error {
					if ran.add(i); i < 9 {
						grow(i + 1)
					}
					return nil
				})
			}
			grow(0)
			return g.Wait()
		})))
		assert.Equal(t, upTo(10), ran.all())
	})
}

func TestPausedSerialQueueRunsInOrderUpToTheAwaitedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 4})
		q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 1})
		q.Pause()
		var ran journal[int]
		var jobs []job
		for i := range 6 {
			jobs = append(jobs, submit(t, q, ran.task(i)))
		}
		require.NoError(t, errOf(submit(t, rt, func(context.Context) error { return errOf(jobs[2]) })))
		synctest.Wait()
		assert.Equal(t, upTo(3), ran.all())
	})
}

func TestPauseHoldsWhatNoTaskWaitsForAnyMore(t *testing.T) {
	for name, giveUp := range map[string]func(context.CancelFunc, job){
		"the wait ended":          func(cancel context.CancelFunc, _ job) { cancel() },
		"its dependent was ended": func(_ context.CancelFunc, dependent job) { dependent.Cancel() },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			delayed := submit(t, rt, succeed, task.WithDelay(time.Minute))
			dependent := submit(t, rt, succeed, task.After(delayed))
			ctx, cancel := context.WithCancel(background)
			defer cancel()
			waiter := submit(t, rt, func(context.Context) error { _, err := dependent.Wait(ctx); return err })
			synctest.Wait()
			giveUp(cancel, dependent)
			require.ErrorIs(t, errOf(waiter), context.Canceled)

			rt.Pause()
			time.Sleep(time.Hour)
			assert.Equal(t, task.Pending, delayed.Outcome())
		})
	}
}

func TestWaitFromOutsideDoesNotLiftAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		rt.Pause()
		f, g := submit(t, rt, succeed), rt.NewGroup(background)
		g.Go(succeed)
		waits := []<-chan error{async(func() error { return errOf(f) }), async(g.Wait)}
		time.Sleep(time.Hour)
		assert.Zero(t, rt.Stats().Completed)
		rt.Resume()
		for _, wait := range waits {
			assert.NoError(t, <-wait)
		}
	})
}

func TestHalvesAndTimersGoOnDuringAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		delayed := submit(t, rt, succeed, task.WithDelay(time.Second))
		err := rt.Run(background, func(w *runtime.Worker) error {
			rt.Pause()
			stolen := make(chan struct{})
			runtime.JoinVoid(w, func(*runtime.Worker) { <-stolen }, func(*runtime.Worker) { close(stolen) })
			return untilCanceled(w.Context())
		}, task.WithTimeout(time.Minute))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 1, rt.Stats().Depth, "the delayed task is due and queued")
		assert.Equal(t, task.Pending, delayed.Outcome())
	})
}
