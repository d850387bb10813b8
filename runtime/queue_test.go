package runtime_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestBadQueueConfigNamesTheCause(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	assert.Equal(t, "taken", newQueue(t, rt, runtime.QueueConfig{Name: "taken"}).Name())
	for want, cfg := range map[string]runtime.QueueConfig{
		"Name: a queue needs a name":       {},
		`"taken" exists already`:           {Name: "taken"},
		`"default" exists already`:         {Name: "default"},
		"not valid UTF-8":                  {Name: "\xff"},
		"Size: -1 is outside":              {Name: "q", Size: -1},
		"Size: 16777217 is outside":        {Name: "q", Size: 1<<24 + 1},
		"Weight: 1001 is outside":          {Name: "q", Weight: 1001},
		"MaxConcurrent: -1 is outside":     {Name: "q", MaxConcurrent: -1},
		"Overflow: unknown overflow 9 (wa": {Name: "q", Overflow: 9},
	} {
		q, err := rt.NewQueue(cfg)
		assert.Nil(t, q)
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, rt.Stats().Queues, 2)
}

func TestQueuesHaveALimit(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	for i := range 1024 {
		newQueue(t, rt, runtime.QueueConfig{Name: fmt.Sprint(i)})
	}
	_, err := rt.NewQueue(runtime.QueueConfig{Name: "extra"})
	assert.ErrorContains(t, err, "limit of 1024")
}

func TestFullQueueLeavesTheOthersOpen(t *testing.T) {
	rt := newRuntime(t, runtime.Config{QueueSize: 5})
	small := newQueue(t, rt, runtime.QueueConfig{Name: "small", Size: 2})
	usual := newQueue(t, rt, runtime.QueueConfig{Name: "usual"})
	rt.Pause()
	assert.Equal(t, 2, acceptedOf(t, 10, small, succeed, task.WithMaxWait(0)))
	assert.Equal(t, 5, acceptedOf(t, 10, usual, succeed, task.WithMaxWait(0)))
	assert.Equal(t, 5, acceptedOf(t, 10, rt, succeed, task.WithMaxWait(0)))
}

func TestMaxConcurrentCountsWaitingTasksAndHoldsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 8})
		q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 3})
		var started atomic.Int32
		for range 9 {
			require.NoError(t, q.Go(background, func() {
				started.Add(1)
				runtime.Blocking(func() { time.Sleep(time.Second) })
			}))
		}
		for _, want := range []int32{3, 6, 9} {
			synctest.Wait()
			assert.Equal(t, want, started.Load())
			occupy(t, rt, 8).open()
			time.Sleep(time.Second)
		}
	})
}

func TestSerialQueueIsOrderedAcrossWaits(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 4})
	q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 1, Size: 8})
	var steps []int // without a lock, for the race detector to judge
	n := scaled(2000)
	for i := range n {
		body := func() {
			steps = append(steps, 2*i)
			assert.NoError(t, submitAndWait()(rt, func() error { return nil }))
			steps = append(steps, 2*i+1)
		}
		require.NoError(t, entrances[[]string{"Go", "Submit", "Compute"}[i%3]](background, q, body))
	}
	require.NoError(t, q.Flush(background))
	assert.Equal(t, upTo(2*n), steps)
}

func TestFlushWaitsForEarlierTasksOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 8})
		q := newQueue(t, rt, runtime.QueueConfig{})
		require.NoError(t, q.Flush(background), "of an empty queue")

		start := time.Now()
		occupy(t, rt, 1)
		submit(t, q, succeed, task.WithPeriod(time.Minute))
		require.NoError(t, q.Go(background, func() { time.Sleep(time.Second) }))
		submit(t, q, failBoom, task.WithDelay(time.Second), task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second}))
		first := async(func() error { return q.Flush(background) })
		synctest.Wait()
		second := async(func() error { return q.Flush(background) })
		synctest.Wait()
		occupy(t, q, 1)

		for _, flushed := range []<-chan error{second, first} {
			assert.NoError(t, <-flushed)
			assert.WithinRange(t, time.Now(), start.Add(2*time.Second), start.Add(3*time.Second))
		}
	})
}

func TestFlushGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{})
		hold := occupy(t, q, 1)
		for range 2 {
			ctx, cancel := context.WithTimeout(background, time.Second)
			assert.ErrorIs(t, q.Flush(ctx), context.DeadlineExceeded)
			cancel()
		}
		hold.open()
		assert.NoError(t, q.Flush(background))
	})
}

func TestFlushDoesNotWaitForAProducerAtMaxDeferred(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{MaxDeferred: 1})
		q := newQueue(t, rt, runtime.QueueConfig{})
		start := newGate(t)
		flusher := submit(t, rt, func(ctx context.Context) error { start.wait(); return q.Flush(ctx) })
		submit(t, rt, succeed, task.After(flusher))
		submitting := async(func() error {
			_, err := trySubmit(background, q, succeed, task.WithDelay(time.Second))
			return err
		})
		synctest.Wait()
		require.Empty(t, submitting)
		start.open()
		require.NoError(t, errOf(flusher))
		assert.NoError(t, <-submitting)
	})
}

func TestFlushInsideATask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{})
		assert.ErrorIs(t, errOf(submit(t, q, q.Flush)), runtime.ErrInsideTask, "of its own queue")

		q.Pause()
		f := submit(t, q, succeed)
		assert.NoError(t, errOf(submit(t, rt, q.Flush)), "of a paused queue, on one worker")
		assert.Equal(t, task.Completed, f.Outcome())

		f = submit(t, q, succeed)
		synctest.Wait()
		assert.Equal(t, task.Pending, f.Outcome(), "the pause is back")
	})
}

func TestFlushInsideATaskLetsDependenciesPassAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		flushed, paused := newQueue(t, rt, runtime.QueueConfig{Name: "flushed"}), newQueue(t, rt, runtime.QueueConfig{Name: "paused"})
		paused.Pause()
		unrelated := submit(t, paused, succeed)
		dependent := submit(t, flushed, succeed, task.After(submit(t, paused, succeed)))

		flush := submit(t, rt, flushed.Flush)
		synctest.Wait()
		assert.Equal(t, task.Completed, flush.Outcome())
		assert.Equal(t, task.Completed, dependent.Outcome())
		assert.Equal(t, task.Pending, unrelated.Outcome())
	})
}

func TestClearCancelsAllOfAQueueThatIsNotRunning(t *testing.T) {
	for _, limit := range []int{0, 1} {
		inBubble(t, fmt.Sprint("MaxConcurrent ", limit), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 3, MaxConcurrent: limit})
			hold := newGate(t)
			running := submit(t, q, func(ctx context.Context) error { hold.wait(); return ctx.Err() })
			synctest.Wait()

			never := mustNotRun(t)
			queued := submit(t, q, never)
			doomed := []job{
				queued,
				submit(t, q, never, task.WithPriority(task.Low)),
				submit(t, q, never, task.WithDelay(time.Second)),
				submit(t, q, never, task.After(queued)),
			}
			require.NoError(t, q.Go(background, func() { _ = never(background) }))
			submit(t, q, never).Cancel() // which frees its room at once
			doomed = append(doomed, submit(t, q, never))
			elsewhere := submit(t, rt, succeed, task.WithDelay(time.Second))
			var ran journal[int]
			waiting := async(func() error { return q.Go(background, ran.fn(0)) })
			synctest.Wait()

			assert.Equal(t, 6, q.Clear())
			for _, f := range doomed {
				assert.Equal(t, task.Canceled, f.Outcome())
				assert.ErrorIs(t, errOf(f), context.Canceled)
			}
			assert.NoError(t, <-waiting, "a waiting producer gets the room")
			hold.open()
			assert.NoError(t, errOf(running))
			assert.NoError(t, errOf(elsewhere))
			assert.Equal(t, upTo(1), ran.all())
			assert.Zero(t, q.Clear())
		})
	}
}

func TestClearCountsTheMembersThatEndWithTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{Name: "q"})
		q.Pause()
		plain, keyed := q.NewGroup(background), q.NewGroup(background, task.WithKey("k"))
		for range 5 {
			plain.Go(mustNotRun(t))
			keyed.Go(mustNotRun(t))
		}
		assert.Equal(t, 10, q.Clear())
		assert.ErrorIs(t, plain.Wait(), context.Canceled)
		assert.ErrorIs(t, keyed.Wait(), context.Canceled)
	})
}
