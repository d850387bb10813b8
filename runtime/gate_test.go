package runtime_test

// Work that stands in line, for a key or for a group's limit.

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

func TestOnlyReadyWorkInLineIsBacklog(t *testing.T) {
	withKeyRig(t, "a key", runtime.QueueConfig{}, func(t *testing.T, r *keyRig) {
		r.hold(t)
		r.add(t, "ready")
		r.add(t, "delayed", task.WithDelay(time.Second))
		assert.Equal(t, 1, r.rt.Stats().Depth)
		time.Sleep(2 * time.Second)
		assert.Equal(t, 2, r.rt.Stats().Depth)
	})
	inBubble(t, "a limit", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		g, hold := rt.NewGroup(background), newGate(t)
		g.SetLimit(1)
		g.Go(func(ctx context.Context) error { g.Go(succeed); g.Go(succeed); return hold.task(ctx) })
		synctest.Wait()
		assert.Equal(t, 2, rt.Stats().Depth)
	})
}

func TestOverloadedKeyShedsItsLineAndStaysUseful(t *testing.T) {
	const work, maxDelay, offered = 10 * time.Millisecond, 95 * time.Millisecond, 1000
	withKeyRig(t, "twice the load", runtime.QueueConfig{MaxDelay: runtime.Duration(maxDelay)}, func(t *testing.T, r *keyRig) {
		var served atomic.Int32
		for range offered {
			sent := time.Now()
			submit(t, r.q, func(context.Context) error {
				assert.LessOrEqual(t, time.Since(sent), maxDelay)
				time.Sleep(work)
				served.Add(1)
				return nil
			}, onKey)
			time.Sleep(work/2 + time.Microsecond)
		}
		require.NoError(t, r.q.Flush(background))
		assert.Greater(t, served.Load(), int32(offered*45/100), "half can be served")
		assert.EqualValues(t, offered-served.Load(), r.rt.Stats().Shed)
	})
}

func TestDiscardedTaskLeavesNoHoleInItsKey(t *testing.T) {
	withKeyRig(t, "shed", runtime.QueueConfig{MaxDelay: runtime.Duration(time.Second)}, func(t *testing.T, r *keyRig) {
		held := r.hold(t)
		first := r.add(t, "first")
		time.Sleep(900 * time.Millisecond)
		behind := r.add(t, "behind")
		assert.ErrorIs(t, errOf(first), task.ErrShed)
		held.open()
		assert.ErrorIs(t, errOf(behind), task.ErrShed)
		require.NoError(t, errOf(r.add(t, "later")))
		r.assertRan(t, "later")
	})
	withKeyRig(t, "not shed while a task waits for one behind it", runtime.QueueConfig{MaxDelay: runtime.Duration(time.Second)}, func(t *testing.T, r *keyRig) {
		submit(t, r.q, sleeping(time.Minute), onKey)
		r.add(t, "first")
		require.NoError(t, submitThenWait(r.rt, waitingFor(r.add(t, "awaited"))))
		r.assertRan(t, "first", "awaited")
	})
	withKeyRig(t, "a shutdown during a backoff", runtime.QueueConfig{Overflow: runtime.Unbounded}, func(t *testing.T, r *keyRig) {
		r.add(t, "before")
		submit(t, r.q, failBoom, onKey, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Hour}))
		var last job
		for range scaled(20_000) {
			last = r.add(t, "behind")
		}
		synctest.Wait()
		require.NoError(t, r.rt.Close())
		assert.ErrorIs(t, errOf(last), runtime.ErrClosed)
		r.assertRan(t, "before")
	})
}

func TestLimitHoldsBackATaskThatFeedsAGroup(t *testing.T) {
	const limit = 4
	for name, within := range map[string]func(*runtime.Runtime, func(context.Context) error) error{
		"a task": func(rt *runtime.Runtime, feed func(context.Context) error) error { return submitThenWait(rt, feed) },
		"a member of another limited group": func(rt *runtime.Runtime, feed func(context.Context) error) error {
			return submitThenWait(rt, func(ctx context.Context) error {
				outer := rt.NewGroup(ctx)
				outer.SetLimit(1)
				outer.Go(feed)
				outer.Go(succeed)
				return outer.Wait()
			})
		},
		"a task during a pause": func(rt *runtime.Runtime, feed func(context.Context) error) error {
			return submitThenWait(rt, func(ctx context.Context) error { rt.Pause(); return feed(ctx) })
		},
		"a task during a shutdown": func(rt *runtime.Runtime, feed func(context.Context) error) error {
			return submitThenWait(rt, func(ctx context.Context) error { _ = rt.Close(); return feed(ctx) })
		},
	} {
		for _, opts := range [][]task.Option{nil, {task.WithName("upload")}, {onKey}} {
			inBubble(t, fmt.Sprint(name, ", options ", len(opts)), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1})
				var held, ran atomic.Int32
				require.NoError(t, within(rt, func(ctx context.Context) error {
					g := rt.NewGroup(ctx, opts...)
					g.SetLimit(limit)
					for range 100 {
						assert.LessOrEqual(t, held.Add(1), int32(limit+1))
						g.Go(func(context.Context) error { held.Add(-1); ran.Add(1); return nil })
					}
					return g.Wait()
				}))
				assert.EqualValues(t, 100, ran.Load())
			})
		}
	}
}

func TestGoGivesWayIfAMemberWaitsForItsCaller(t *testing.T) {
	for name, member := range map[string]func(_ context.Context, _ *runtime.Runtime, add func(context.Context) error) error{
		"it is the caller": func(ctx context.Context, _ *runtime.Runtime, add func(context.Context) error) error { return add(ctx) },
		"beneath Run": func(ctx context.Context, rt *runtime.Runtime, add func(context.Context) error) error {
			return rt.Run(ctx, func(*runtime.Worker) error { return add(ctx) })
		},
		"it waits already": func(_ context.Context, rt *runtime.Runtime, add func(context.Context) error) error {
			return submitThenWait(rt, add, task.WithDelay(time.Second))
		},
		"it waits later, for a large group": func(ctx context.Context, rt *runtime.Runtime, add func(context.Context) error) error {
			inner := rt.NewGroup(ctx, task.WithName("inner"))
			for range 200 {
				inner.Go(func(context.Context) error { runtime.Blocking(func() { time.Sleep(time.Minute) }); return nil })
			}
			inner.Go(add)
			runtime.Blocking(func() { time.Sleep(time.Second) })
			return inner.Wait()
		},
	} {
		for _, opts := range [][]task.Option{nil, {task.WithName("member")}} {
			inBubble(t, fmt.Sprint(name, ", options ", len(opts)), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1})
				g := rt.NewGroup(background, opts...)
				g.SetLimit(1)
				var order journal[string]
				g.Go(func(ctx context.Context) error {
					defer order.add("first")
					return member(ctx, rt, func(context.Context) error { g.Go(order.task("added")); return nil })
				})
				require.NoError(t, g.Wait())
				assert.Equal(t, []string{"first", "added"}, order.all())
			})
		}
	}
}
