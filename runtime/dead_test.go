package runtime_test

// Work that will never run holds no room and no memory, and nobody waits for it.

import (
	"context"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A death submits a task that waits to start, and returns how to have it canceled.
// other is a runtime that is not held up.
type death func(ctx context.Context, t *testing.T, to executor, other *runtime.Runtime, opts ...task.Option) (kill func())

var deaths = map[string]death{
	"Cancel": func(ctx context.Context, t *testing.T, to executor, _ *runtime.Runtime, opts ...task.Option) func() {
		f := submitIn(ctx, t, to, mustNotRun(t), opts...)
		return func() { f.Cancel() }
	},
	"its context": func(ctx context.Context, t *testing.T, to executor, _ *runtime.Runtime, opts ...task.Option) func() {
		ctx, cancel := context.WithCancel(ctx)
		submitIn(ctx, t, to, mustNotRun(t), opts...)
		return cancel
	},
	"its deadline": func(ctx context.Context, t *testing.T, to executor, _ *runtime.Runtime, opts ...task.Option) func() {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		submitIn(ctx, t, to, mustNotRun(t), opts...)
		return func() { <-ctx.Done(); cancel() }
	},
	"its parent's Cancel": func(ctx context.Context, t *testing.T, to executor, other *runtime.Runtime, opts ...task.Option) func() {
		parent := submitIn(ctx, t, other, parentOf(t, to, opts))
		synctest.Wait()
		return func() { parent.Cancel() }
	},
	"its parent's timeout": func(ctx context.Context, t *testing.T, to executor, other *runtime.Runtime, opts ...task.Option) func() {
		parent := submitIn(ctx, t, other, parentOf(t, to, opts), task.WithTimeout(time.Minute))
		synctest.Wait()
		return func() { <-parent.Done() }
	},
	"its group's failure": func(ctx context.Context, t *testing.T, to executor, _ *runtime.Runtime, opts ...task.Option) func() {
		g := to.NewGroup(ctx, opts...)
		g.Go(mustNotRun(t))
		return func() { g.Go(nil) }
	},
	"its group's context": func(ctx context.Context, t *testing.T, to executor, _ *runtime.Runtime, opts ...task.Option) func() {
		ctx, cancel := context.WithCancel(ctx)
		to.NewGroup(ctx, opts...).Go(mustNotRun(t))
		return cancel
	},
	"First": func(ctx context.Context, t *testing.T, to executor, other *runtime.Runtime, opts ...task.Option) func() {
		f := submitIn(ctx, t, to, mustNotRun(t), opts...)
		return func() { _, _ = task.First(background, f, submit(t, other, succeed)) }
	},
}

func parentOf(t *testing.T, to executor, opts []task.Option) func(context.Context) error {
	return func(ctx context.Context) error {
		submitIn(ctx, t, to, mustNotRun(t), opts...)
		runtime.Blocking(func() { <-ctx.Done() })
		return ctx.Err()
	}
}

const roomForDead = 8

// A bound is one that roomForDead tasks fill.
type bound struct {
	cfg   runtime.Config
	queue runtime.QueueConfig
	opts  []task.Option
}

var bounds = map[string]bound{
	"Size":        {queue: runtime.QueueConfig{Size: roomForDead}},
	"serial":      {queue: runtime.QueueConfig{Size: roomForDead, MaxConcurrent: 1}},
	"Ageing":      {cfg: runtime.Config{Policy: runtime.Ageing, QueueSize: roomForDead}},
	"MaxDeferred": {cfg: runtime.Config{MaxDeferred: roomForDead}, opts: []task.Option{task.WithDelay(time.Hour)}},
	"TenantSize":  {queue: runtime.QueueConfig{TenantSize: roomForDead}, opts: []task.Option{task.WithTenant("acme", 1)}},
}

// fill returns a paused queue whose bound is reached, and how to cancel all its tasks.
func (b bound) fill(t *testing.T, overflow runtime.Overflow, die death) (q *runtime.Queue, killAll func()) {
	b.queue.Overflow = overflow
	q = newQueue(t, newRuntime(t, b.cfg), b.queue)
	q.Pause()
	other := newRuntime(t, runtime.Config{})
	var kills []func()
	for range roomForDead {
		kills = append(kills, die(background, t, q, other, b.opts...))
	}
	return q, func() {
		for _, kill := range kills {
			kill()
		}
		synctest.Wait()
	}
}

func eachDeath(t *testing.T, test func(*testing.T, death)) {
	for how, die := range deaths {
		inBubble(t, how, func(t *testing.T) { test(t, die) })
	}
}

func eachDeathAtEachBound(t *testing.T, test func(*testing.T, bound, death)) {
	for where, b := range bounds {
		t.Run(where, func(t *testing.T) { eachDeath(t, func(t *testing.T, die death) { test(t, b, die) }) })
	}
}

func TestCanceledTasksMakeRoomBeforeALiveOneIsRefused(t *testing.T) {
	eachDeathAtEachBound(t, func(t *testing.T, b bound, die death) {
		q, killAll := b.fill(t, runtime.Refuse, die)
		killAll()
		assert.Equal(t, roomForDead, acceptedOf(t, 2*roomForDead, q, succeed, b.opts...))
	})
}

func TestCanceledTasksDoNotMakeAQueueLookFull(t *testing.T) {
	eachDeath(t, func(t *testing.T, die death) {
		rt, other := newRuntime(t, runtime.Config{QueueSize: 1}), newRuntime(t, runtime.Config{})
		rt.Pause()
		kill := die(background, t, rt, other)
		assert.Equal(t, 1, rt.Stats().Depth)
		kill()
		synctest.Wait()
		assert.Zero(t, rt.Stats().Depth)
	})
}

func TestCanceledTasksMakeRoomForAProducerThatWaits(t *testing.T) {
	eachDeathAtEachBound(t, func(t *testing.T, b bound, die death) {
		q, killAll := b.fill(t, runtime.Wait, die)
		entered := async(func() error { _, err := trySubmit(background, q, succeed, b.opts...); return err })
		synctest.Wait()
		require.Empty(t, entered)
		killAll()
		assert.NoError(t, <-entered)
	})
}

func TestCanceledTasksGoBeforeALiveOneIsDropped(t *testing.T) {
	eachDeath(t, func(t *testing.T, die death) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{Size: 2, Overflow: runtime.DropOldest})
		q.Pause()
		oldest := submit(t, q, succeed)
		die(background, t, q, newRuntime(t, runtime.Config{}))()
		synctest.Wait()
		submit(t, q, succeed)
		assert.Equal(t, task.Pending, oldest.Outcome())
	})
}

func TestCanceledChildrenMakeRoomForTheirParentsTryGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: roomForDead})
		inTask(t, rt, func(ctx context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			for range roomForDead {
				submitIn(ctx, t, rt, mustNotRun(t))
			}
			assert.ErrorIs(t, rt.TryGo(noop), runtime.ErrQueueFull)
			cancel()
			assert.NoError(t, rt.TryGo(noop))
		})
	})
}

func TestCanceledTasksMakeRoomBehindAKey(t *testing.T) {
	eachDeath(t, func(t *testing.T, die death) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{Size: 1, Overflow: runtime.Refuse})
		key := task.WithKey("k")
		submit(t, q, newGate(t).task, key)
		synctest.Wait()
		die(background, t, q, newRuntime(t, runtime.Config{}), key)()
		synctest.Wait()
		assert.Equal(t, 1, acceptedOf(t, 2, q, succeed, key))
	})
}

func TestFlushOfAPausedQueueDoesNotWaitForCanceledTasks(t *testing.T) {
	eachDeathAtEachBound(t, func(t *testing.T, b bound, die death) {
		q, killAll := b.fill(t, runtime.Wait, die)
		killAll()
		assert.NoError(t, q.Flush(background))

		q, killAll = b.fill(t, runtime.Wait, die)
		flushed := async(func() error { return q.Flush(background) })
		synctest.Wait()
		require.Empty(t, flushed)
		killAll()
		assert.NoError(t, <-flushed)
	})
}

func TestCanceledTaskLetsGoOfItsContextsValues(t *testing.T) {
	eachDeath(t, func(t *testing.T, die death) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{Size: 1, Overflow: runtime.Refuse})
		q.Pause()
		value := new([64]byte)
		kept := weak.Make(value)
		die(context.WithValue(background, contextKey{}, value), t, q, newRuntime(t, runtime.Config{}))()
		synctest.Wait()
		assert.Equal(t, 1, acceptedOf(t, 2, q, succeed))
		time.Sleep(time.Hour) // for Go to drop the timers that were stopped
		for range 3 {
			goruntime.GC()
		}
		assert.True(t, kept.Value() == nil, "a live task was refused, and the dead one keeps its memory")
	})
}

func TestFutureOfACanceledTaskKeepsNoContext(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	rt.Pause()
	value := new([64]byte)
	kept, f := weak.Make(value), submitIn(context.WithValue(background, contextKey{}, value), t, rt, mustNotRun(t))
	f.Cancel()
	afterCollections(t, "the context is still reachable", func() bool { return kept.Value() == nil })
	goruntime.KeepAlive(f)
}

func TestCanceledTasksDoNotPileUpInAPausedQueue(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1, Overflow: runtime.Unbounded})
	rt.Pause()
	submit(t, rt, succeed)
	assertFlat(t, func(n int, check func()) {
		for range n {
			submit(t, rt, succeed).Cancel()
		}
		check()
	})
	assert.Equal(t, 1, rt.Stats().Depth)
}

func TestMemoryFallsAsABacklogDrains(t *testing.T) {
	for _, from := range []string{"outside", "a task"} {
		t.Run(from, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 64, Overflow: runtime.Unbounded})
			before, reached, hold := liveHeap(), newGate(t), newGate(t)
			fill := func(context.Context) {
				rt.Pause()
				for i := range 101_000 {
					fn := noop
					if i == 100_000 {
						fn = func() { reached.open(); hold.wait() }
					}
					assert.NoError(t, rt.Go(background, fn))
				}
			}
			if from == "outside" {
				fill(background)
			} else {
				inTask(t, rt, fill)
			}
			peak := liveHeap() - before
			rt.Resume()
			reached.wait()
			assert.Less(t, liveHeap()-before, peak/4)
		})
	}
}

func TestMemberInBackoffLeavesItsPlaceUnderTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRuntime(t, runtime.Config{Workers: 4}).NewGroup(background, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second}))
		g.SetLimit(2)
		began := time.Now()
		var running fjPeak
		for range 4 {
			attempt := inTurn(errBoom, nil)
			g.Go(func(ctx context.Context) (err error) {
				running.enter()
				defer running.leave()
				if err = attempt(ctx); err == nil {
					time.Sleep(time.Minute)
				}
				return err
			})
		}
		assert.Zero(t, time.Since(began), "the wait for a place")
		assert.NoError(t, g.Wait())
		_, most := running.read()
		assert.Equal(t, 2, most, "a retry needs a place again")
	})
}
