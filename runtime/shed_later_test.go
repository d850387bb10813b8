package runtime_test

// What shedding does to tasks that are awaited, retried or periodic.

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

const shortDelay = runtime.Duration(10 * time.Millisecond)

func TestLateTaskIsShedOnceTheWaitForItHasEnded(t *testing.T) {
	for name, wait := range map[string]func(context.Context, *runtime.Queue, job) error{
		"Wait":  func(ctx context.Context, _ *runtime.Queue, f job) error { _, err := f.Wait(ctx); return err },
		"Flush": func(ctx context.Context, q *runtime.Queue, _ job) error { return q.Flush(ctx) },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2})
			q := newQueue(t, rt, runtime.QueueConfig{MaxDelay: shortDelay, MaxConcurrent: 1})
			occupy(t, q, 1)
			began, late := time.Now(), submit(t, q, mustNotRun(t))
			submit(t, rt, func(ctx context.Context) error { return wait(ctx, q, late) }, task.WithTimeout(time.Second))
			assert.ErrorIs(t, errOf(late), task.ErrShed)
			assert.WithinRange(t, time.Now(), began.Add(time.Second), began.Add(1200*time.Millisecond))
		})
	}
}

func TestDiscardedRetrySparesTheChildrenOfEarlierAttempts(t *testing.T) {
	for want, cfg := range map[error]runtime.QueueConfig{
		task.ErrShed:    {MaxDelay: shortDelay},
		task.ErrDropped: {Size: 1, Overflow: runtime.DropOldest},
	} {
		inBubble(t, want.Error(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			q := newQueue(t, rt, cfg)
			var child job
			parent := submit(t, q, func(ctx context.Context) error {
				child = submitIn(ctx, t, rt, succeed, task.WithDelay(time.Minute))
				q.Pause()
				return errBoom
			}, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second}))
			time.Sleep(10 * time.Second)
			submit(t, q, succeed)
			assert.ErrorIs(t, errOf(parent), want)
			assert.NoError(t, errOf(child))
		})
	}
}

func TestShedRunsOfAPeriodicTaskLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const runs = 10_000
		rt := newRuntime(t, runtime.Config{Workers: 1, MaxDelay: shortDelay})
		rt.Pause()
		submit(t, rt, mustNotRun(t), task.WithPeriod(time.Second))
		time.Sleep(200 * time.Second)
		before := liveHeap()
		time.Sleep(runs * time.Second)
		assert.Less(t, liveHeap()-before, int64(16*runs), "an entry takes 32 bytes")
		time.Sleep(time.Second / 2) // to between two runs
	})
}
