package runtime_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// fill holds the worker and queues tasks 0 to n-1, which write to the journal.
func (d door) fill(t *testing.T, n int) (gate, *journal[int]) {
	hold, ran := occupy(t, d.rt, 1), new(journal[int])
	for i := range n {
		require.NoError(t, d.enter(background, ran.fn(i)))
	}
	return hold, ran
}

func TestWaitingProducersAreServedInOrderOfArrival(t *testing.T) {
	atEachDoor(t, runtime.Config{QueueSize: 3}, func(t *testing.T, d door) {
		hold, ran := d.fill(t, 3)
		var accepted atomic.Int32
		for i := 3; i < 20; i++ {
			go func() {
				assert.NoError(t, d.enter(background, ran.fn(i)))
				accepted.Add(1)
			}()
			synctest.Wait()
		}
		assert.Zero(t, accepted.Load(), "producers that got past a full queue")
		hold.open()
		synctest.Wait()
		assert.EqualValues(t, 17, accepted.Load())
		if d.kind == "watched" { // a task cannot start until its producer has woken and told the observer
			assert.ElementsMatch(t, upTo(20), ran.all())
		} else {
			assert.Equal(t, upTo(20), ran.all())
		}
	})
}

func TestFreedRoomGoesToTheWaitingProducerNotANewcomer(t *testing.T) {
	atEachDoor(t, runtime.Config{QueueSize: 1}, func(t *testing.T, d door) {
		first, second := occupy(t, d.rt, 1), newGate(t)
		require.NoError(t, d.enter(background, func() {
			assert.ErrorIs(t, d.to.TryGo(noop), runtime.ErrQueueFull)
			second.wait()
		}))
		waiting := async(func() error { return d.enter(background, noop) })
		synctest.Wait()
		first.open()
		assert.NoError(t, <-waiting)
	})
}

func TestOneWaitingProducerCanBeCanceled(t *testing.T) {
	atEachDoor(t, runtime.Config{QueueSize: 1}, func(t *testing.T, d door) {
		hold, ran := d.fill(t, 1)
		ctx, cancel := context.WithCancel(background)
		quitter := async(func() error { return d.enter(ctx, ran.fn(-1)) })
		synctest.Wait()
		stayer := async(func() error { return d.enter(background, ran.fn(1)) })
		synctest.Wait()

		cancel()
		assert.ErrorIs(t, <-quitter, context.Canceled)
		hold.open()
		assert.NoError(t, <-stayer)
		synctest.Wait()
		assert.Equal(t, upTo(2), ran.all())
		assert.EqualValues(t, 1, d.rt.Stats().Rejected)
	})
}

func TestGosContextBoundsOnlyTheWaitForRoom(t *testing.T) {
	for kind, build := range laneKinds {
		inBubble(t, kind, func(t *testing.T) {
			rt, to := build(t, runtime.Config{QueueSize: 1})
			hold := occupy(t, rt, 1)
			ctx, cancel := context.WithCancel(background)
			cancel()
			var ran journal[int]
			assert.NoError(t, to.Go(ctx, ran.fn(0)))
			assert.ErrorIs(t, to.Go(ctx, ran.fn(1)), context.Canceled)
			hold.open()
			synctest.Wait()
			assert.Equal(t, upTo(1), ran.all())
		})
	}
}

func TestMaxWaitBoundsTheWaitForRoom(t *testing.T) {
	for _, wait := range []time.Duration{-time.Second, 0, time.Second} {
		inBubble(t, wait.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1})
			hold := occupy(t, rt, 1)
			submit(t, rt, succeed, task.WithMaxWait(wait))

			start := time.Now()
			_, err := trySubmit(background, rt, mustNotRun(t), task.WithMaxWait(wait))
			assert.ErrorIs(t, err, runtime.ErrQueueFull)
			assert.Equal(t, max(wait, 0), time.Since(start))

			time.AfterFunc(time.Second, hold.open)
			assert.NoError(t, errOf(submit(t, rt, succeed, task.WithMaxWait(time.Minute))))
		})
	}
}

func TestFullQueueFollowsItsOverflow(t *testing.T) {
	for overflow, want := range map[runtime.Overflow]struct {
		err               error
		ran               []int
		rejected, dropped uint64
	}{
		runtime.Refuse:     {err: runtime.ErrQueueFull, ran: []int{0, 1, 2}, rejected: 2},
		runtime.DropOldest: {ran: []int{2, 3, 4}, dropped: 2},
		runtime.Unbounded:  {ran: []int{0, 1, 2, 3, 4}},
	} {
		t.Run(overflow.String(), func(t *testing.T) {
			atEachDoor(t, runtime.Config{QueueSize: 3, Overflow: overflow}, func(t *testing.T, d door) {
				hold, ran := d.fill(t, 3)
				assert.ErrorIs(t, d.enter(background, ran.fn(3)), want.err)
				assert.ErrorIs(t, d.to.TryGo(ran.fn(4)), want.err)
				hold.open()
				synctest.Wait()

				assert.Equal(t, want.ran, ran.all())
				s := d.rt.Stats()
				assert.Equal(t, want.rejected, s.Rejected, "rejected")
				assert.Equal(t, want.dropped, s.Dropped, "dropped")
				assert.Equal(t, want.dropped, s.Canceled, "canceled")
			})
		})
	}
}

func TestDroppedTaskEndsCanceledAndIsCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{QueueSize: 3, Overflow: runtime.DropOldest})
		rt.Pause()
		oldest := submit(t, rt, mustNotRun(t))
		g := rt.NewGroup(background)
		for range 4 {
			g.Go(mustNotRun(t))
		}
		assert.Equal(t, task.Canceled, oldest.Outcome())
		assert.ErrorIs(t, errOf(oldest), task.ErrDropped)
		assert.ErrorIs(t, errOf(oldest), context.Canceled)
		assert.ErrorIs(t, g.Wait(), task.ErrDropped)
		assert.EqualValues(t, 2, rt.Stats().Dropped, "the skipped members were not dropped")
	})
}

func TestEachPriorityHasItsOwnBound(t *testing.T) {
	rt := newRuntime(t, runtime.Config{QueueSize: 5})
	rt.Pause()
	for p := task.Low; p <= task.Immediate; p++ {
		assert.Equal(t, 5, acceptedOf(t, 10, rt, succeed, task.WithPriority(p), task.WithMaxWait(0)), p)
	}
}

// acceptedOf submits up to n tasks, and returns how many were accepted before
// the queue was full.
func acceptedOf(t *testing.T, n int, to runtime.Executor, fn func(context.Context) error, opts ...task.Option) int {
	t.Helper()
	for i := range n {
		if _, err := trySubmit(background, to, fn, opts...); err != nil {
			assert.ErrorIs(t, err, runtime.ErrQueueFull)
			return i
		}
	}
	return n
}

func TestWorkFromInsideCountsAgainstOutsideAdmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 4})
		step := make(chan struct{})
		defer close(step)
		submit(t, rt, func(context.Context) error {
			for range 10 {
				assert.NoError(t, rt.Go(background, func() { <-step }))
			}
			return nil
		})
		for queued := 9; queued >= 4; queued-- {
			synctest.Wait()
			require.ErrorIs(t, rt.TryGo(noop), runtime.ErrQueueFull, "with %d queued", queued)
			step <- struct{}{}
		}
		synctest.Wait()
		assert.NoError(t, rt.TryGo(noop))
	})
}

func TestSuspendedTasksCountAgainstOutsideAdmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, size = 2, 8
		rt := newRuntime(t, runtime.Config{Workers: workers, QueueSize: size})
		hold := newGate(t)
		accepted := 0
		for accepted < 1000 && rt.TryGo(func() { runtime.Blocking(hold.wait) }) == nil {
			accepted++
			synctest.Wait()
		}
		assert.Equal(t, workers+size, accepted)

		waiting := async(func() error { return rt.Go(background, noop) })
		synctest.Wait()
		assert.Empty(t, waiting)
		hold.open()
		assert.NoError(t, <-waiting)
	})
}

func TestDeferredTasksHaveABoundThatPushesBack(t *testing.T) {
	for name, deferral := range map[string]func(*testing.T) task.Option{
		"delayed": func(*testing.T) task.Option { return task.WithDelay(time.Hour) },
		"dependent": func(t *testing.T) task.Option {
			return task.After(submit(t, newRuntime(t, runtime.Config{}), succeed, task.WithDelay(time.Hour)))
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{MaxDeferred: 3})
			later, start := deferral(t), time.Now()
			first := submit(t, rt, mustNotRun(t), later)
			assert.Equal(t, 2, acceptedOf(t, 10, rt, succeed, later, task.WithMaxWait(time.Second)))
			assert.NoError(t, errOf(submit(t, rt, succeed)), "a task that is not deferred")

			ctx, cancel := context.WithTimeout(background, time.Second)
			defer cancel()
			_, err := trySubmit(ctx, rt, mustNotRun(t), later)
			assert.ErrorIs(t, err, context.DeadlineExceeded)

			first.Cancel()
			submit(t, rt, succeed, later, task.WithMaxWait(0))
			assert.NoError(t, errOf(submit(t, rt, func(ctx context.Context) error {
				f, err := trySubmit(ctx, rt, succeed, later)
				if err == nil {
					f.Cancel()
				}
				return err
			})), "from inside")

			submit(t, rt, succeed, later)
			assert.GreaterOrEqual(t, time.Since(start), time.Hour, "the wait for room")
		})
	}
}

func TestRetriesAndPeriodsDoNotGetRoundTheBounds(t *testing.T) {
	for name, c := range map[string]struct {
		fn     func(context.Context) error
		option task.Option
	}{
		"retry":  {failBoom, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Hour})},
		"period": {succeed, task.WithPeriod(time.Hour)},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 4, MaxDeferred: 4})
			accepted := acceptedOf(t, 100, rt, c.fn, c.option, task.WithMaxWait(time.Second))
			assert.GreaterOrEqual(t, accepted, 4)
			assert.LessOrEqual(t, accepted, 4+4+1+1, "deferred, queued, running and on its way in")
		})
	}
}

// With room for one task, nearly every submission races with the pop that makes room for it.
func TestProducerWakesWhenRoomFreesAsItGoesToSleep(t *testing.T) {
	for kind, build := range laneKinds {
		inBubble(t, kind, func(t *testing.T) {
			rt, to := build(t, runtime.Config{QueueSize: 1})
			rounds, ran := scaled(10_000), 0
			for range rounds {
				require.NoError(t, to.Go(background, func() { ran++ }))
			}
			require.NoError(t, rt.Close())
			assert.Equal(t, rounds, ran)
		})
	}
}

func TestProducerThatGivesUpAsRoomFreesIsAcceptedOrRefusedNotBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1})
		var accepted, ran int
		for range scaled(3000) {
			ctx, cancel := context.WithTimeout(background, time.Second)
			if rt.Go(ctx, func() { ran++; time.Sleep(time.Second) }) == nil {
				accepted++
			}
			cancel()
		}
		require.NoError(t, rt.Close())
		assert.Equal(t, accepted, ran)
	})
}
