package runtime_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestShutdownRunsAcceptedTasksAndRefusesTheRest(t *testing.T) {
	atEachDoor(t, runtime.Config{QueueSize: 3}, func(t *testing.T, d door) {
		hold, ran := d.fill(t, 3)
		var producers []<-chan error
		for range 5 {
			producers = append(producers, async(func() error { return d.enter(background, ran.fn(-1)) }))
		}
		synctest.Wait()

		closed := async(d.rt.Close)
		for _, waiting := range producers {
			assert.ErrorIs(t, <-waiting, runtime.ErrClosed)
		}
		synctest.Wait()
		assert.ErrorIs(t, d.enter(background, ran.fn(-1)), runtime.ErrClosed, "during the drain")
		assert.Empty(t, closed)
		hold.open()
		assert.NoError(t, <-closed)
		assert.Equal(t, upTo(3), ran.all())
		assert.ErrorIs(t, d.enter(background, ran.fn(-1)), runtime.ErrClosed, "after it")
		assert.EqualValues(t, 7, d.rt.Stats().Rejected)
	})
}

func TestClosedRuntimeRefusesEverything(t *testing.T) {
	rt, other := newRuntime(t, runtime.Config{}), newRuntime(t, runtime.Config{})
	q := newQueue(t, rt, runtime.QueueConfig{Overflow: runtime.Unbounded})
	require.NoError(t, rt.Close())
	refused := func(context.Context) error {
		for _, opt := range []task.Option{{}, task.WithPriority(task.High), task.WithDelay(time.Hour), task.WithPeriod(time.Hour)} {
			_, err := trySubmit(background, q, mustNotRun(t), opt)
			assert.ErrorIs(t, err, runtime.ErrClosed)
			assert.ErrorIs(t, rt.Run(background, func(*runtime.Worker) error { return errBoom }, opt), runtime.ErrClosed)
		}
		assert.ErrorIs(t, rt.TryGo(noop), runtime.ErrClosed)
		assert.ErrorIs(t, rt.Resize(2), runtime.ErrClosed)
		_, err := rt.NewQueue(runtime.QueueConfig{Name: "late"})
		assert.ErrorIs(t, err, runtime.ErrClosed)
		return q.Flush(background)
	}
	assert.NoError(t, refused(background))
	assert.NoError(t, errOf(submit(t, other, refused)), "a task of another runtime")
}

func TestShutdownWakesProducersOfDeferredTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, cramped)
		submit(t, rt, mustNotRun(t), task.WithDelay(time.Hour))
		time.AfterFunc(time.Second, func() { assert.NoError(t, rt.Close()) })
		_, err := trySubmit(background, rt, mustNotRun(t), task.WithDelay(time.Hour))
		assert.ErrorIs(t, err, runtime.ErrClosed)
	})
}

func TestFollowUpWorkRunsDuringTheDrain(t *testing.T) {
	atEachDoor(t, runtime.Config{QueueSize: 1}, func(t *testing.T, d door) {
		var ran journal[int]
		var step func(int) func()
		step = func(i int) func() {
			return func() {
				time.Sleep(time.Second)
				if ran.add(i); i < 9 {
					assert.NoError(t, d.enter(background, step(i+1)))
				}
			}
		}
		require.NoError(t, d.enter(background, step(0)))
		require.NoError(t, d.rt.Close())
		assert.Equal(t, upTo(10), ran.all())
	})
}

func TestNestedWaitsFinishDuringTheDrain(t *testing.T) {
	for name, wait := range nestedWaits {
		if name == "delayed" {
			continue
		}
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, cramped)
			leaves := 0
			require.NoError(t, rt.Go(background, func() { time.Sleep(time.Second); leaves = nest(t, wait, 3, rt) }))
			require.NoError(t, rt.Close())
			assert.Equal(t, 8, leaves)
		})
	}
}

func TestShutdownLiftsEveryPauseForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{})
		rt.Pause()
		q.Pause()
		first := submit(t, q, func(context.Context) error { rt.Pause(); return nil })
		second := submit(t, rt, succeed, task.After(first))
		require.NoError(t, rt.Close())
		assert.Equal(t, task.Completed, second.Outcome())
	})
}

func TestShutdownCancelsWhatIsNotYetDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		retry := task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Hour})
		backingOff := submit(t, rt, failBoom, retry)
		periodic := submit(t, rt, succeed, task.WithPeriod(time.Hour))
		delayed := submit(t, rt, mustNotRun(t), task.WithDelay(time.Hour))
		dependent := submit(t, rt, mustNotRun(t), task.After(delayed))
		var delayedInDrain job
		failsInDrain := submit(t, rt, func(ctx context.Context) error {
			time.Sleep(time.Minute)
			delayedInDrain, _ = trySubmit(ctx, rt, mustNotRun(t), task.WithDelay(time.Hour))
			return errBoom
		}, retry)
		due := submit(t, rt, succeed, task.WithDelay(time.Second))
		time.Sleep(time.Second)

		start := time.Now()
		require.NoError(t, rt.Close())
		assert.Less(t, time.Since(start), time.Minute)
		assert.Equal(t, task.Completed, due.Outcome())
		for i, f := range []job{backingOff, periodic, delayed, dependent, failsInDrain, delayedInDrain} {
			assert.Equal(t, task.Canceled, f.Outcome(), i)
			assert.ErrorIs(t, errOf(f), context.Canceled, i)
			assert.ErrorIs(t, errOf(f), runtime.ErrClosed, i)
		}
		assert.ErrorIs(t, errOf(backingOff), errBoom, "the last attempt's error is kept")
		assert.Zero(t, rt.Stats().PendingTimers)
	})
}

func TestShutdownEndsAPeriodThatIsAlwaysDue(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	f := submit(t, rt, succeed, task.WithPeriod(time.Nanosecond))
	ctx, cancel := context.WithTimeout(background, patience)
	defer cancel()
	require.NoError(t, rt.Shutdown(ctx))
	assert.Equal(t, task.Canceled, f.Outcome())
}

func TestShutdownRunsTheChildrenOfATaskItCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		var child job
		submit(t, rt, func(ctx context.Context) (err error) {
			child, err = trySubmit(ctx, rt, func(ctx context.Context) error { time.Sleep(time.Second); return ctx.Err() })
			return err
		}, task.WithPeriod(time.Hour))
		synctest.Wait()
		require.NoError(t, rt.Close())
		assert.NoError(t, errOf(child))
	})
}

func TestShutdownWaitsForADependencyInAnotherRuntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, other := newRuntime(t, runtime.Config{}), newRuntime(t, runtime.Config{})
		f := submit(t, rt, succeed, task.After(submit(t, other, succeed, task.WithDelay(time.Hour))))
		require.NoError(t, rt.Close())
		assert.Equal(t, task.Completed, f.Outcome())
	})
}

func TestShutdownThatExpiresCancelsWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		q := newQueue(t, rt, runtime.QueueConfig{})
		hold, never := newGate(t), mustNotRun(t)
		obedient := submit(t, rt, untilCanceled, task.WithRetry(task.Retry{Attempts: 5}))
		stubborn := submit(t, rt, func(context.Context) error {
			hold.wait()
			return rt.Go(background, func() { _ = never(background) })
		})
		synctest.Wait()
		unstarted := []job{submit(t, rt, never), submit(t, q, never), submit(t, rt, never, task.After(stubborn))}
		require.NoError(t, q.Go(background, func() { _ = never(background) }))
		g := rt.NewGroup(background)
		g.Go(never)

		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		assert.Equal(t, context.DeadlineExceeded, rt.Shutdown(ctx))
		for _, f := range unstarted {
			assert.Equal(t, task.Canceled, f.Outcome())
			assert.ErrorIs(t, errOf(f), runtime.ErrClosed)
		}
		assert.ErrorIs(t, g.Wait(), runtime.ErrClosed)
		assert.NoError(t, q.Flush(background))
		assert.ErrorIs(t, errOf(obedient), context.Canceled)
		assert.Equal(t, task.Canceled, obedient.Outcome())

		assert.NoError(t, rt.Close(), "Close after that does not wait")
		assert.Equal(t, task.Pending, stubborn.Outcome())
		hold.open()
		assert.ErrorIs(t, errOf(stubborn), runtime.ErrClosed, "nothing more is accepted, even from inside")
	})
}

func TestShutdownHasAnyNumberOfCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, other := newRuntime(t, runtime.Config{}), newRuntime(t, runtime.Config{Workers: 1})
		f := submit(t, rt, func(context.Context) error {
			time.Sleep(time.Second)
			return submitAndWait()(other, func() error { return nil })
		})
		closeAndCheck := func() {
			assert.NoError(t, rt.Close())
			assert.Equal(t, task.Completed, f.Outcome())
		}
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(closeAndCheck)
			require.NoError(t, other.Go(background, closeAndCheck)) // which lends the worker that f needs
		}
		wg.Wait()
		closeAndCheck()
	})
}

func TestShutdownFromInsideStartsTheDrain(t *testing.T) {
	for name, wait := range nestedWaits {
		inBubble(t, name, func(t *testing.T) {
			rt, other := newRuntime(t, cramped), newRuntime(t, cramped)
			err := errOf(submit(t, other, func(context.Context) error { return wait(rt, rt.Close) }))
			assert.ErrorIs(t, err, runtime.ErrInsideTask)
			assert.NotErrorIs(t, err, runtime.ErrClosed)
			assert.ErrorIs(t, rt.TryGo(noop), runtime.ErrClosed)
		})
	}
}

func TestSubmissionRacingWithShutdownRunsOrIsRefused(t *testing.T) {
	for name, enter := range entrances {
		t.Run(name, func(t *testing.T) {
			for range scaled(300) {
				rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 4})
				var accepted, ran atomic.Int32
				var wg sync.WaitGroup
				begun := newGate(t)
				for range 3 {
					wg.Go(func() {
						for enter(background, rt, func() { ran.Add(1); begun.open() }) == nil {
							accepted.Add(1)
						}
					})
				}
				begun.wait()
				require.NoError(t, rt.Close())
				ranByClose := ran.Load()
				wg.Wait()
				require.Equal(t, accepted.Load(), ranByClose)
			}
		})
	}
}

func TestWorkerThatGoesIdleAsTheRuntimeClosesIsNotLeft(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for i := range scaled(2000) {
		rt, err := runtime.New(runtime.Config{Workers: 2, MaxWorkers: 3})
		require.NoError(t, err)
		submit(t, rt, succeed, task.WithDelay(time.Hour))
		require.NoError(t, errOf(submit(t, rt, succeed, task.WithTimeout(time.Hour))))
		for range i % 64 * 16 { // Close comes at each point of the worker's search
			_ = rand.Int()
		}
		require.NoError(t, rt.Close())
	}
}

func TestNewStartsNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	rt := newRuntime(t, runtime.Config{Workers: 2, MaxWorkers: 4})
	newQueue(t, rt, runtime.QueueConfig{})
}
