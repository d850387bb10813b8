package runtime_test

// Where a bound or a limit would hold up a running task for good. A failure here is mostly a
// deadlock of the bubble.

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

func TestProducerThatATaskWaitsForGetsIntoAPausedFullQueue(t *testing.T) {
	for name, c := range map[string]struct {
		produce func(*testing.T, *runtime.Queue, *runtime.Group)
		wait    func(*runtime.Queue, *runtime.Group) error
	}{
		"a group's last member": {
			func(_ *testing.T, _ *runtime.Queue, g *runtime.Group) { g.Go(succeed) },
			func(_ *runtime.Queue, g *runtime.Group) error { return g.Wait() },
		},
		"the holder of a group's place": {
			func(_ *testing.T, _ *runtime.Queue, g *runtime.Group) { g.SetLimit(1); g.Go(succeed) },
			func(_ *runtime.Queue, g *runtime.Group) error { g.Go(succeed); return g.Wait() },
		},
		"the holder of a key": {
			func(t *testing.T, q *runtime.Queue, _ *runtime.Group) { submit(t, q, succeed, onKey) },
			func(q *runtime.Queue, _ *runtime.Group) error { return submitThenWait(q, succeed, onKey) },
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 1})
			q.Pause()
			bystander, g := submit(t, q, succeed), q.NewGroup(background)
			producer := async(func() error { c.produce(t, q, g); return nil })
			require.True(t, isStuck(producer))
			require.NoError(t, submitThenWait(rt, func(context.Context) error { return c.wait(q, g) }))
			assert.Equal(t, task.Pending, bystander.Outcome())
		})
	}
}

func TestGoGivesWayToAMemberThatFlushesItsQueue(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *runtime.Runtime, *runtime.Queue, func(context.Context) error){
		"Go": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue, add func(context.Context) error) {
			assert.NoError(t, q.Go(background, func() { _ = add(background) }))
		},
		"Submit": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue, add func(context.Context) error) {
			submit(t, q, add)
		},
		"a child elsewhere": func(t *testing.T, rt *runtime.Runtime, q *runtime.Queue, add func(context.Context) error) {
			submit(t, q, func(context.Context) error { return submitThenWait(rt, add) })
		},
	} {
		for _, addAt := range []time.Duration{0, 2 * time.Second} { // before the Flush, and during it
			inBubble(t, name, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 3})
				q, g := newQueue(t, rt, runtime.QueueConfig{}), rt.NewGroup(background)
				g.SetLimit(1)
				g.Go(func(ctx context.Context) error {
					start(t, rt, q, func(context.Context) error { time.Sleep(addAt); g.Go(succeed); return nil })
					time.Sleep(time.Second)
					return q.Flush(ctx)
				})
				assert.NoError(t, g.Wait())
			})
		}
	}
}

func TestGoGivesWayWhereItsCallerHoldsWhatMembersNeed(t *testing.T) {
	inBubble(t, "the places of the group's queue", func(t *testing.T) {
		q := newQueue(t, newRuntime(t, runtime.Config{Workers: 4}), runtime.QueueConfig{MaxConcurrent: 2})
		g := q.NewGroup(background)
		g.SetLimit(2)
		for range 2 {
			submit(t, q, func(context.Context) error {
				time.Sleep(time.Second)
				for range 5 {
					g.Go(succeed)
				}
				return nil
			})
		}
		require.NoError(t, q.Flush(background))
		assert.NoError(t, g.Wait())
	})
	inBubble(t, "the key of a member that is accepted later", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 4})
		q := newQueue(t, rt, runtime.QueueConfig{Size: 1})
		g := q.NewGroup(background, onKey)
		g.SetLimit(1)
		holder := submit(t, q, func(context.Context) error { time.Sleep(time.Second / 2); g.Go(succeed); return nil }, onKey)
		synctest.Wait()
		submit(t, q, succeed, onKey) // which fills the key's line
		go g.Go(succeed)
		require.NoError(t, errOf(holder))
		assert.NoError(t, g.Wait())
	})
	inBubble(t, "a large limit, under which it looks late", func(t *testing.T) {
		const limit = 100
		rt := newRuntime(t, runtime.Config{Workers: 1})
		g := rt.NewGroup(background)
		g.SetLimit(limit)
		caller := submit(t, rt, func(context.Context) error { g.Go(succeed); return nil }, task.WithDelay(time.Second))
		for range limit {
			g.Go(waitingFor(caller))
		}
		assert.NoError(t, g.Wait())
	})
}

func TestPauseWorksAgainAfterACrowdOfWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{MaxConcurrent: 2})
		require.NoError(t, submitThenWait(rt, func(ctx context.Context) error {
			g := q.NewGroup(ctx)
			for range 5000 { // more than a node counts in its own word
				g.Go(succeed)
			}
			return g.Wait()
		}))
		q.Pause()
		held := submit(t, q, succeed)
		synctest.Wait()
		assert.Equal(t, task.Pending, held.Outcome())
	})
}

func TestDeadlineOfWorkInLineDecidesWhoGetsErrDeadlock(t *testing.T) {
	// behindTheKey waits, without a deadline, for a task that has one.
	behindTheKey := func(t *testing.T, rt *runtime.Runtime) error {
		soon, cancel := context.WithTimeout(background, time.Minute)
		defer cancel()
		return errOf(submitIn(soon, t, rt, succeed, onKey))
	}
	inBubble(t, "the holder waits for it", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		assert.ErrorIs(t, submitThenWait(rt, func(context.Context) error { return behindTheKey(t, rt) }, onKey), runtime.ErrDeadlock)
	})
	inBubble(t, "the holder waits for a task that outlives it", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		assert.NoError(t, submitThenWait(rt, func(context.Context) error {
			child := submit(t, rt, func(context.Context) error {
				assert.ErrorIs(t, behindTheKey(t, rt), context.DeadlineExceeded)
				return nil
			})
			time.Sleep(time.Second)
			return errOf(child)
		}, onKey))
	})
	inBubble(t, "all share the group's deadline", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		ctx, cancel := context.WithTimeout(background, time.Hour)
		defer cancel()
		assert.ErrorIs(t, errOf(submitIn(ctx, t, rt, func(ctx context.Context) error {
			g := rt.NewGroup(ctx)
			g.Go(func(ctx context.Context) error { return waitWithContext(submitIn(ctx, t, rt, succeed, onKey))(ctx) })
			time.Sleep(time.Second)
			return g.Wait()
		}, onKey)), runtime.ErrDeadlock)
	})
}
