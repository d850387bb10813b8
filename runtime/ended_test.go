package runtime_test

// What has ended holds no more than its own result.

import (
	"context"
	goruntime "runtime"
	"runtime/trace"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

type bulky [1 << 10]byte

type bulkyKey struct{}

func isCollected(p weak.Pointer[bulky]) bool {
	synctest.Wait() // for the workers to put their last tasks away
	goruntime.GC()
	return p.Value() == nil
}

// bulkyResult returns the future of a task with a large result.
func bulkyResult(t *testing.T, rt *runtime.Runtime, opts ...task.Option) (*task.Future[*bulky], weak.Pointer[bulky]) {
	value := new(bulky)
	f, err := runtime.Submit(background, rt, func(context.Context) (*bulky, error) { return value, nil }, opts...)
	require.NoError(t, err)
	return f, weak.Make(value)
}

func TestResolvedFutureLetsGoOfItsRequest(t *testing.T) {
	for name, opts := range map[string][]task.Option{
		"plain": nil, "a timeout": {task.WithTimeout(time.Hour)}, "a key": {onKey}, "a delay": {task.WithDelay(time.Second)},
		"a retry": {task.WithRetry(task.Retry{Attempts: 2})}, "a tenant": {task.WithTenant("t", 1)},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, value := newRuntime(t, runtime.Config{}), new(bulky)
			request := weak.Make(value)
			var child job
			parent := submitIn(context.WithValue(background, bulkyKey{}, value), t, rt, func(ctx context.Context) error {
				child = submitIn(ctx, t, rt, succeed)
				return failBoom(ctx)
			}, opts...)
			require.ErrorIs(t, errOf(parent), errBoom)
			require.NoError(t, errOf(child))
			assert.True(t, isCollected(request))
			goruntime.KeepAlive([]job{parent, child})
		})
	}
}

func TestDependentLetsGoOfEachPrerequisiteAsItCompletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		done, early := bulkyResult(t, rt)
		synctest.Wait()
		pending, late := bulkyResult(t, rt, task.WithDelay(time.Second))
		dependent := submit(t, rt, succeed, task.After(done, pending, submit(t, rt, succeed, task.WithDelay(time.Minute))))
		time.Sleep(2 * time.Second)
		assert.True(t, isCollected(early))
		assert.True(t, isCollected(late))
		assert.NoError(t, errOf(dependent))
	})
}

func TestAsCompletedLetsGoOfWhatItHasYielded(t *testing.T) {
	for _, inside := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			consume := func(ctx context.Context) error {
				fs, results := make([]*task.Future[*bulky], 3), make([]weak.Pointer[bulky], 3)
				for i := range fs {
					fs[i], results[i] = bulkyResult(t, rt, task.WithDelay(time.Duration(i)*time.Second))
				}
				for i := range task.AsCompleted(ctx, fs...) {
					if fs[i] = nil; i == 2 {
						goruntime.GC()
						assert.Nil(t, results[0].Value())
					}
				}
				return nil
			}
			if inside {
				require.NoError(t, submitThenWait(rt, consume))
			} else {
				require.NoError(t, consume(background))
			}
		})
	}
}

func TestFlushesThatGiveUpLeaveNothing(t *testing.T) {
	const flushes = 5000
	q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{})
	submit(t, q, mustNotRun(t), task.WithDelay(time.Hour))
	ended, cancel := context.WithCancel(background)
	cancel()
	before := liveHeap()
	for range flushes {
		passing := submit(t, q, mustNotRun(t), task.WithDelay(time.Hour))
		require.ErrorIs(t, q.Flush(ended), context.Canceled)
		passing.Cancel()
	}
	assert.Less(t, liveHeap()-before, int64(flushes*16))
}

func TestGoStaysBareUnderTheFlightRecorder(t *testing.T) {
	if prim.Race {
		t.Skip("the race detector allocates")
	}
	rt := newRuntime(t, runtime.Config{Workers: 1})
	recorder := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	require.NoError(t, recorder.Start())
	defer recorder.Stop()
	assert.Zero(t, testing.AllocsPerRun(2000, func() { _ = rt.Go(background, noop) }))
}
