package runtime_test

// What a task may rely on across a wait, however its worker is handed on.

import (
	"context"
	goruntime "runtime"
	"slices"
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

// inTask runs body as a task of to, and waits for it.
func inTask(t *testing.T, to runtime.Executor, body func(context.Context), opts ...task.Option) {
	t.Helper()
	assert.NoError(t, errOf(submit(t, to, func(ctx context.Context) error { body(ctx); return nil }, opts...)))
}

func TestChildrenStartInOrderWhicheverIsAwaited(t *testing.T) {
	const n = 1000
	for _, awaited := range []int{0, n / 2, n - 1} {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var order journal[int]
		inTask(t, rt, func(ctx context.Context) {
			var children []job
			for i := range n {
				children = append(children, submitIn(ctx, t, rt, order.task(i)))
			}
			assert.NoError(t, errOf(children[awaited]))
		})
		require.NoError(t, rt.Close())
		assert.True(t, slices.Equal(upTo(n), order.all()), "awaiting child %d", awaited)
	}
}

func TestWaitInATaskEndsWithItsContext(t *testing.T) {
	for name, sleep := range map[string]func(func()){"Blocking": runtime.Blocking, "holding the worker": func(f func()) { f() }} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			inTask(t, rt, func(ctx context.Context) {
				child := submitIn(ctx, t, rt, func(context.Context) error { sleep(func() { time.Sleep(time.Hour) }); return nil })
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				began := time.Now()
				_, err := child.Wait(brief)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.Less(t, time.Since(began), 2*time.Second)
				assert.NoError(t, errOf(child))
			})
		})
	}
}

func TestChildsGoexitSparesItsWaiter(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	exit := func(context.Context) error { goruntime.Goexit(); return nil }
	inTask(t, rt, func(ctx context.Context) {
		g := rt.NewGroup(ctx)
		g.Go(exit)
		assert.ErrorIs(t, g.Wait(), task.ErrGoexit)
		assert.ErrorIs(t, errOf(submitIn(ctx, t, rt, exit)), task.ErrGoexit)
	})
}

func TestEarlierSiblingMayWaitForItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		later := newGate(t)
		inTask(t, rt, func(ctx context.Context) {
			first := submitIn(ctx, t, rt, func(context.Context) error { runtime.Blocking(later.wait); return nil })
			assert.NoError(t, errOf(submitIn(ctx, t, rt, succeed)))
			later.open()
			assert.NoError(t, errOf(first))
		})
	})
}

func TestWaitsWorkOnLockedThreads(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	var descend func(depth int) error
	descend = func(depth int) error {
		if depth == 0 {
			return errBoom
		}
		if depth%3 != 0 {
			goruntime.LockOSThread()
			defer goruntime.UnlockOSThread()
		}
		return submitAndWait()(rt, func() error { return descend(depth - 1) })
	}
	for range 2 { // the second time on goroutines that are used again
		assert.Equal(t, errBoom, descend(8))
	}
}

func TestResumersStayNearTheWorkerCountWhileOthersCompute(t *testing.T) {
	const tasks = 48
	rt := newRuntime(t, runtime.Config{Workers: 2})
	var computing fjPeak
	var blocked sync.WaitGroup
	blocked.Add(tasks)
	stop := time.Now().Add(300 * time.Millisecond) // time for all, were one let in every 5 ms
	for range tasks {
		require.NoError(t, rt.Go(background, func() {
			runtime.Blocking(func() { blocked.Done(); blocked.Wait() })
			computing.enter()
			defer computing.leave()
			burnFor(time.Until(stop))
		}))
	}
	require.NoError(t, rt.Close())
	_, most := computing.read()
	assert.LessOrEqual(t, most, tasks/2, "it is 7 if every guess is right, and a wrong one adds a few")
}

func TestLocksHolderDoesNotWaitBehindEveryResumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		lock := make(chan struct{}, 1) // fake time stands still for a sync.Mutex
		var resumed, longest atomic.Int32
		for range 200 {
			require.NoError(t, rt.Go(background, func() {
				runtime.Blocking(func() { time.Sleep(time.Millisecond) })
				resumed.Add(1)
				lock <- struct{}{}
				defer func() { <-lock }()
				var before int32
				runtime.Blocking(func() { time.Sleep(100 * time.Microsecond); before = resumed.Load() })
				longest.Store(max(longest.Load(), resumed.Load()-before))
			}))
		}
		require.NoError(t, rt.Close())
		assert.Less(t, longest.Load(), int32(10), "resumers that went before the holder")
	})
}
