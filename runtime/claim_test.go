package runtime_test

// What a wait lends goes to all that it needs, and comes back when it ends.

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

var atHigh = task.WithPriority(task.High)

func TestLentPriorityReachesEveryHalf(t *testing.T) {
	for name, fork := range map[string]func(*runtime.Worker, func(*runtime.Worker)){
		"a join":            func(w *runtime.Worker, join func(*runtime.Worker)) { join(w) },
		"a join beneath Do": func(_ *runtime.Worker, join func(*runtime.Worker)) { runtime.Do(join) },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Strict})
			half := func(*runtime.Worker) {
				assert.NoError(t, submitThenWait(rt, succeed, atLow, task.WithDelay(time.Second)))
			}
			middle, err := runtime.Compute(background, rt, func(w *runtime.Worker) (struct{}, error) {
				fork(w, func(w *runtime.Worker) { runtime.JoinVoid(w, half, half) })
				return struct{}{}, nil
			}, atLow)
			require.NoError(t, err)
			synctest.Wait() // both halves wait
			began := time.Now()
			for range 100 {
				submit(t, rt, sleeping(100*time.Millisecond))
			}
			require.NoError(t, submitThenWait(rt, waitingFor(middle), atHigh))
			assert.Less(t, time.Since(began), 2*time.Second, "the Normal tasks take 5 s")
		})
	}
}

// backlogs queue 100 Low tasks that call fn, and return a wait for them.
var backlogs = map[string]func(*testing.T, *runtime.Runtime, func(context.Context) error) func(context.Context) error{
	"a task's group": func(t *testing.T, rt *runtime.Runtime, fn func(context.Context) error) func(context.Context) error {
		return waitWithContext(submit(t, rt, func(ctx context.Context) error {
			g := rt.NewGroup(ctx, atLow)
			for range 100 {
				g.Go(fn)
			}
			return g.Wait()
		}, atLow))
	},
	"dependencies": func(t *testing.T, rt *runtime.Runtime, fn func(context.Context) error) func(context.Context) error {
		all := make([]job, 100)
		for i := range all {
			all[i] = submit(t, rt, fn, atLow)
		}
		return waitWithContext(submit(t, rt, succeed, task.AfterAll(all)))
	},
	"a key": func(t *testing.T, rt *runtime.Runtime, fn func(context.Context) error) func(context.Context) error {
		return waitWithContext(lastOf100(t, rt, fn, onKey))
	},
	"a serial queue": func(t *testing.T, rt *runtime.Runtime, fn func(context.Context) error) func(context.Context) error {
		return waitWithContext(lastOf100(t, newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 1}), fn, task.Option{}))
	},
	"Flush": func(t *testing.T, rt *runtime.Runtime, fn func(context.Context) error) func(context.Context) error {
		q := newQueue(t, rt, runtime.QueueConfig{})
		lastOf100(t, q, fn, task.Option{})
		return q.Flush
	},
}

func lastOf100(t *testing.T, to runtime.Executor, fn func(context.Context) error, opt task.Option) (last job) {
	for range 100 {
		last = submit(t, to, fn, atLow, opt)
	}
	return last
}

func waitWithContext(f job) func(context.Context) error {
	return func(ctx context.Context) error { _, err := f.Wait(ctx); return err }
}

func TestWhatIsLentEndsWithTheWait(t *testing.T) {
	for name, queue := range backlogs {
		// lendBriefly returns once a High task has waited for the backlog for some five tasks.
		lendBriefly := func(t *testing.T, rt *runtime.Runtime, first func()) *atomic.Int32 {
			ran := new(atomic.Int32)
			wait := queue(t, rt, func(context.Context) error { time.Sleep(time.Second); ran.Add(1); return nil })
			require.ErrorIs(t, submitThenWait(rt, func(ctx context.Context) error {
				first()
				soon, cancel := context.WithTimeout(ctx, 5500*time.Millisecond)
				defer cancel()
				return wait(soon)
			}, atHigh), context.DeadlineExceeded)
			return ran
		}
		inBubble(t, "priority, "+name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
			ran := lendBriefly(t, rt, noop)
			require.NoError(t, submitThenWait(rt, succeed))
			assert.Less(t, ran.Load(), int32(10), "Low tasks before a Normal one")
			require.NoError(t, rt.Close())
			assert.EqualValues(t, 100, ran.Load())
		})
		if name == "a task's group" { // which goes on waiting for them
			continue
		}
		inBubble(t, "a pause, "+name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			ran := lendBriefly(t, rt, rt.Pause)
			time.Sleep(time.Hour)
			assert.InDelta(t, 7, ran.Load(), 3, "tasks that have passed the pause")
			require.NoError(t, rt.Close())
		})
	}
}

func TestPriorityIsLentToTheTaskThatHoldsASerialQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
		q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 1})
		submit(t, q, waitingFor(submit(t, rt, succeed, atLow, task.WithDelay(time.Second))), atLow)
		synctest.Wait()
		began := time.Now()
		for range 10 {
			submit(t, rt, sleeping(time.Second))
		}
		require.NoError(t, submitThenWait(rt, waitingFor(submit(t, q, succeed, atLow)), atHigh))
		assert.Less(t, time.Since(began), 4*time.Second)
	})
}
