package runtime_test

// Groups that fill the queue.

import (
	"context"
	goruntime "runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

const defaultQueueSize = 4096

// fillWithGroup pauses rt, and fills its queue with the members of one group.
func fillWithGroup(ctx context.Context, t *testing.T, rt *runtime.Runtime, member func(context.Context) error) *runtime.Group {
	rt.Pause()
	g := rt.NewGroup(ctx)
	for range defaultQueueSize {
		g.Go(member)
	}
	require.False(t, g.TryGo(member))
	return g
}

func TestMembersOfAGroupThatFillsTheQueueAreNotAllocated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var before, after goruntime.MemStats
		goruntime.ReadMemStats(&before)
		g := fillWithGroup(t.Context(), t, rt, succeed)
		goruntime.ReadMemStats(&after)
		assert.Less(t, after.Mallocs-before.Mallocs, uint64(defaultQueueSize/4))
		rt.Resume()
		assert.NoError(t, g.Wait())
	})
}

func TestCanceledGroupThatNobodyWaitsForMakesRoom(t *testing.T) {
	for name, producerFirst := range map[string]bool{"for a producer that waits": true, "for a later one": false} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			g := fillWithGroup(ctx, t, rt, mustNotRun(t))
			if !producerFirst {
				cancel()
			}
			entered := async(func() error { return rt.Go(background, noop) })
			synctest.Wait()
			cancel()
			require.NoError(t, <-entered)
			synctest.Wait()
			assert.Equal(t, 1, rt.Stats().Depth)
			assert.ErrorIs(t, g.Wait(), context.Canceled)
		})
	}
}

func TestGroupThatFillsTheQueueIsLentAPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var ran atomic.Int32
		var g *runtime.Group
		filled := newGate(t)
		waiter := submit(t, rt, func(context.Context) error { filled.wait(); return g.Wait() }, task.WithPriority(task.High))
		synctest.Wait()
		g = fillWithGroup(t.Context(), t, rt, func(context.Context) error { ran.Add(1); return nil })
		filled.open()
		require.NoError(t, errOf(waiter))
		assert.EqualValues(t, defaultQueueSize, ran.Load())
	})
}

func TestGroupThatFilledTheQueueIsNotKeptByItsContext(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	g := weak.Make(fillWithGroup(t.Context(), t, rt, succeed))
	rt.Resume()
	assert.Eventually(t, func() bool { goruntime.GC(); return g.Value() == nil }, time.Minute, time.Millisecond)
}
