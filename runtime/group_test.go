package runtime_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestGroupWaitsForAllItsMembersAndCanBeUsedAgain(t *testing.T) {
	g := newRuntime(t, runtime.Config{QueueSize: 4}).NewGroup(background)
	require.NoError(t, g.Wait(), "without members")
	for range 3 {
		done := make([]bool, 100)
		for i := range done {
			g.Go(func(ctx context.Context) error { done[i] = true; return ctx.Err() })
		}
		require.NoError(t, g.Wait())
		require.NotContains(t, done, false)
	}
}

func TestGroupsFirstErrorCancelsSkipsAndWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRuntime(t, runtime.Config{Workers: 2}).NewGroup(background)
		hold, returned := newGate(t), false
		g.Go(func(ctx context.Context) error {
			<-ctx.Done()
			assert.Equal(t, errBoom, context.Cause(ctx))
			time.Sleep(time.Hour)
			returned = true
			return errors.New("a consequence")
		})
		g.Go(func(context.Context) error { hold.wait(); return errBoom })
		synctest.Wait()
		for range 10 {
			g.Go(mustNotRun(t))
		}
		hold.open()

		assert.Equal(t, errBoom, g.Wait())
		assert.True(t, returned, "Wait returned before a started member")
		g.Go(mustNotRun(t))
		assert.False(t, g.TryGo(mustNotRun(t)))
		assert.Equal(t, errBoom, g.Wait())
	})
}

func TestGroupsWaitReturnsAMembersCrash(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	for want, crash := range map[error]func(){errBoom: func() { panic(errBoom) }, task.ErrGoexit: goruntime.Goexit} {
		g := rt.NewGroup(background)
		g.Go(func(context.Context) error { crash(); return nil })
		assert.ErrorIs(t, g.Wait(), want)
	}
}

func TestSkippedOrRefusedMemberNeverLeavesWaitNil(t *testing.T) {
	type scene struct {
		rt     *runtime.Runtime
		q      *runtime.Queue
		g      *runtime.Group
		cancel func()
		add    func()
	}
	for name, c := range map[string]struct {
		play func(scene)
		want error
	}{
		"canceled before":       {func(s scene) { s.cancel(); s.add() }, context.Canceled},
		"canceled while queued": {func(s scene) { s.add(); s.cancel() }, context.Canceled},
		"canceled during Wait":  {func(s scene) { s.add(); time.AfterFunc(time.Second, s.cancel) }, context.Canceled},
		"canceled at the limit": {func(s scene) { s.g.SetLimit(0); time.AfterFunc(time.Second, s.cancel); s.add() }, context.Canceled},
		"cleared":               {func(s scene) { s.add(); s.q.Clear() }, context.Canceled},
		"queue full":            {func(s scene) { s.add(); s.add() }, runtime.ErrQueueFull},
		"closed":                {func(s scene) { _ = s.rt.Close(); s.add() }, runtime.ErrClosed},
		"closed at the limit":   {func(s scene) { s.g.SetLimit(0); time.AfterFunc(time.Second, func() { _ = s.rt.Close() }); s.add() }, runtime.ErrClosed},
		"TryGo when closed":     {func(s scene) { _ = s.rt.Close(); s.g.TryGo(succeed) }, runtime.ErrClosed},
		"nil function":          {func(s scene) { s.g.Go(nil) }, runtime.ErrNilFunc},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 1, Overflow: runtime.Refuse})
			q.Pause()
			ctx, cancel := context.WithCancel(background)
			defer cancel()
			g := q.NewGroup(ctx)
			c.play(scene{rt, q, g, cancel, func() { g.Go(mustNotRun(t)) }})
			assert.ErrorIs(t, g.Wait(), c.want)
		})
	}
}

func TestGroupWithoutAContextFails(t *testing.T) {
	var noContext context.Context
	g := newRuntime(t, runtime.Config{}).NewGroup(noContext)
	g.Go(mustNotRun(t))
	assert.ErrorContains(t, g.Wait(), "context is nil")
}

func TestGroupsLimitMakesAnOutsideCallerWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRuntime(t, runtime.Config{Workers: 8}).NewGroup(background)
		g.SetLimit(2)
		hold := newGate(t)
		var added atomic.Int32
		adding := async(func() error {
			for range 6 {
				g.Go(hold.task)
				added.Add(1)
			}
			return nil
		})
		for _, limit := range []int{2, 3, 5} {
			g.SetLimit(limit)
			synctest.Wait()
			assert.EqualValues(t, limit, added.Load())
			assert.False(t, g.TryGo(mustNotRun(t)))
		}
		g.SetLimit(-1)
		<-adding
		assert.True(t, g.TryGo(succeed))
		hold.open()
		assert.NoError(t, g.Wait())
	})
}

func TestGroupsTryGoOnAFullQueueIsNoError(t *testing.T) {
	rt := newRuntime(t, runtime.Config{QueueSize: 1})
	rt.Pause()
	g := rt.NewGroup(background)
	assert.True(t, g.TryGo(succeed))
	assert.False(t, g.TryGo(mustNotRun(t)))
	rt.Resume()
	assert.NoError(t, g.Wait())
}

func TestGroupsFailureSkipsMembersThatWaitForItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRuntime(t, runtime.Config{}).NewGroup(background)
		g.SetLimit(1)
		g.Go(func(context.Context) error {
			for range 100 {
				g.Go(mustNotRun(t))
			}
			time.Sleep(time.Second)
			return errBoom
		})
		g.Go(mustNotRun(t))
		assert.Equal(t, errBoom, g.Wait())
	})
}

func TestGroupsOptionsApplyToEachMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		g := rt.NewGroup(background, task.WithTimeout(time.Second), task.WithRetry(task.Retry{Attempts: 2}))
		for range 3 {
			first := true
			g.Go(func(ctx context.Context) error {
				if first {
					first = false
					return untilCanceled(ctx)
				}
				return ctx.Err()
			})
		}
		assert.NoError(t, g.Wait(), "an attempt that is retried does not fail the group")
		assert.EqualValues(t, 3, rt.Stats().Retried)
	})
}

func TestGroupsFailureReachesNestedGroupsButNotItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		assert.NoError(t, errOf(submit(t, rt, func(ctx context.Context) error {
			outer := rt.NewGroup(ctx)
			outer.Go(func(ctx context.Context) error {
				inner := rt.NewGroup(ctx)
				inner.Go(untilCanceled)
				return inner.Wait()
			})
			outer.Go(func(context.Context) error { time.Sleep(time.Second); return errBoom })
			assert.Equal(t, errBoom, outer.Wait())
			return ctx.Err()
		})))
	})
}

func TestGroupsWaitDoesNotCancelWhatMembersSubmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		g := rt.NewGroup(background)
		var child job
		g.Go(func(ctx context.Context) (err error) {
			child, err = trySubmit(ctx, rt, context.Context.Err, task.WithDelay(time.Hour))
			return err
		})
		require.NoError(t, g.Wait())
		assert.NoError(t, errOf(child))
	})
}

func TestKeyedGroupThatFeedsItselfKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		ctx, cancel := context.WithTimeout(background, time.Hour)
		defer cancel()
		var order journal[int]
		inTask(t, rt, func(context.Context) {
			g := rt.NewGroup(ctx, task.WithKey("k"))
			g.SetLimit(1)
			g.Go(func(context.Context) error { order.add(0); g.Go(order.task(1)); return nil })
			g.Go(order.task(2))
			assert.NoError(t, g.Wait())
		})
		assert.Equal(t, upTo(3), order.all())
	})
}
