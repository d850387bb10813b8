package runtime_test

// Groups against the bounds. A failure here is mostly a deadlock of the bubble.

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

// The members that a task adds at the limit fill MaxDeferred, and wait for a place.
// An outside caller that took the place and then waited for them would never return.
func TestGroupsLimitAndMaxDeferredDoNotWaitForEachOther(t *testing.T) {
	for name, opt := range map[string]task.Option{
		"retry": task.WithRetry(task.Retry{Attempts: 2}),
		"delay": task.WithDelay(time.Second),
	} {
		for when, limit := range map[string]int{"limit from the start": 1, "limit set later": -1} {
			inBubble(t, name+", "+when, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{MaxDeferred: 2})
				g := rt.NewGroup(background, opt)
				g.SetLimit(limit)
				hold := newGate(t)
				g.Go(func(context.Context) error {
					hold.wait()
					g.Go(succeed)
					g.Go(succeed)
					return nil
				})
				time.Sleep(2 * time.Second)
				if limit < 0 { // the caller below finds a place, but no room
					submit(t, rt, succeed, task.WithDelay(time.Minute))
					submit(t, rt, succeed, task.WithDelay(time.Minute))
				}
				adding := async(func() error { g.Go(succeed); return nil })
				synctest.Wait()
				g.SetLimit(1)
				hold.open()
				<-adding
				require.NoError(t, g.Wait())
				assert.EqualValues(t, 4, rt.Stats().Completed, "the members, and nothing that waits a minute")
			})
		}
	}
}

func TestGroupsDelayedMembersKeepWithinMaxDeferred(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{MaxDeferred: 2})
		g := rt.NewGroup(background, task.WithDelay(time.Second))
		g.SetLimit(0)
		var adding []<-chan error
		for range 6 {
			adding = append(adding, async(func() error { g.Go(succeed); return nil }))
		}
		synctest.Wait()
		g.SetLimit(-1)
		synctest.Wait()
		assert.EqualValues(t, 2, rt.Stats().Submitted)
		for _, done := range adding {
			<-done
		}
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 6, rt.Stats().Completed)
	})
}

func TestGroupsCallerGivesWayToMembersInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1})
		g := rt.NewGroup(background)
		g.SetLimit(1)
		start := newGate(t)
		addAndWait := func(context.Context) error {
			runtime.Blocking(start.wait)
			ran := make(chan struct{})
			g.Go(func(context.Context) error { close(ran); return nil })
			runtime.Blocking(func() { <-ran })
			return nil
		}
		submit(t, rt, func(context.Context) error {
			for range 4 { // suspended, they keep the lane full
				submit(t, rt, addAndWait)
			}
			return nil
		})
		synctest.Wait()
		adding := async(func() error { g.Go(succeed); return nil })
		synctest.Wait()
		require.Empty(t, adding, "the grace has not passed")
		start.open()
		<-adding
		synctest.Wait()
		assert.NoError(t, g.Wait())
		assert.EqualValues(t, 10, rt.Stats().Completed)
	})
}

func TestGroupsCallerGetsPastTheTasksThatWaitForIt(t *testing.T) {
	for name, fill := range map[string]func(*testing.T, *runtime.Runtime, func(context.Context) error){
		"they fill the lane": func(t *testing.T, rt *runtime.Runtime, wait func(context.Context) error) {
			submit(t, rt, func(ctx context.Context) error {
				submit(t, rt, wait)
				submit(t, rt, wait)
				return wait(ctx)
			})
		},
		"a dependent fills MaxDeferred": func(t *testing.T, rt *runtime.Runtime, wait func(context.Context) error) {
			submit(t, rt, succeed, task.After(submit(t, rt, wait)))
		},
		"a pause keeps the lane full": func(t *testing.T, rt *runtime.Runtime, wait func(context.Context) error) {
			submit(t, rt, wait)
			synctest.Wait()
			rt.Pause()
			require.NoError(t, rt.TryGo(noop))
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2, QueueSize: 1, MaxDeferred: 1})
			g := rt.NewGroup(background, task.WithRetry(task.Retry{Attempts: 2}))
			hold := newGate(t)
			g.Go(func(context.Context) error { runtime.Blocking(hold.wait); return nil })
			synctest.Wait()
			fill(t, rt, func(context.Context) error { return g.Wait() })
			synctest.Wait()

			adding := async(func() error { g.Go(succeed); return nil })
			synctest.Wait()
			require.Empty(t, adding, "the grace has not passed")
			hold.open()
			<-adding
			assert.NoError(t, g.Wait())
		})
	}
}

func TestAwaitedGroupStillPushesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		q := newQueue(t, rt, runtime.QueueConfig{Size: 2, MaxConcurrent: 1})
		g := q.NewGroup(background)
		member := func(context.Context) error {
			time.Sleep(time.Second)
			assert.LessOrEqual(t, rt.Stats().Depth, 2)
			return nil
		}
		g.Go(member)
		waiter := submit(t, rt, func(context.Context) error { return g.Wait() })
		for range 20 {
			g.Go(member)
		}
		assert.NoError(t, errOf(waiter))
	})
}

func TestGroupsLimitKeepsItsMembersFromBeingRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{MaxDeferred: 2, Overflow: runtime.Refuse})
		g := rt.NewGroup(background, task.WithDelay(time.Second))
		g.SetLimit(2)
		for range 5 {
			g.Go(succeed)
		}
		assert.NoError(t, g.Wait())
	})
}

func TestGroupsCallersThatCloseTurnsAwayAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{MaxDeferred: 1})
		submit(t, rt, mustNotRun(t), task.WithDelay(time.Hour))
		g := rt.NewGroup(background, task.WithDelay(time.Second))
		g.SetLimit(2)
		for range 4 { // two wait for room, and two for a place
			go g.Go(mustNotRun(t))
		}
		synctest.Wait()
		require.NoError(t, rt.Close())
		require.ErrorIs(t, g.Wait(), runtime.ErrClosed)
		assert.EqualValues(t, 4, rt.Stats().Rejected)
	})
}
