package runtime_test

import (
	"context"
	goruntime "runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// answerAfter returns the future of a task that gives n and err after n seconds, unless it is canceled.
func answerAfter(t *testing.T, rt *runtime.Runtime, n int, err error) *task.Future[int] {
	f, refusal := runtime.Submit(background, rt, func(ctx context.Context) (int, error) {
		runtime.Blocking(func() {
			select {
			case <-time.After(time.Duration(n) * time.Second):
			case <-ctx.Done():
				err = ctx.Err()
			}
		})
		return n, err
	})
	require.NoError(t, refusal)
	return f
}

func spellOut(_ context.Context, n int) (string, error) { return strconv.Itoa(n), nil }

func TestThenPassesTheValueOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, other := newRuntime(t, runtime.Config{Workers: 1}), newRuntime(t, runtime.Config{Workers: 1})
		first, also := answerAfter(t, rt, 1, nil), answerAfter(t, rt, 2, nil)
		opts := append(make([]task.Option, 0, 8), task.WithName("spell"), task.After(also))
		for range 2 { // before first has ended, and after
			f, err := runtime.Then(background, other, first, spellOut, opts...)
			require.NoError(t, err)
			synctest.Wait()
			assert.Zero(t, other.Stats().SuspendedWorkers)
			got, err := f.Wait(background)
			require.NoError(t, err)
			assert.Equal(t, "1", got)
			assert.Equal(t, "spell", f.Name())
			assert.Equal(t, task.Completed, also.Outcome())
		}
		assert.Zero(t, opts[:3][2], "the caller's slice was written to")
	})
}

func TestThenEndsAsADependentDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		failing, fine := answerAfter(t, rt, 1, errBoom), answerAfter(t, rt, 2, nil)
		doomed, err := runtime.Then(background, rt, failing, spellOut)
		require.NoError(t, err)
		canceled, err := runtime.Then(background, rt, fine, spellOut)
		require.NoError(t, err)

		assert.True(t, canceled.Cancel())
		assert.ErrorIs(t, errOf(doomed), task.ErrDependency)
		assert.ErrorIs(t, errOf(doomed), errBoom)
		assert.Equal(t, task.Canceled, doomed.Outcome())
		assert.NoError(t, errOf(fine), "cancellation does not flow up")
	})
}

func TestLongChainOfThenKeepsOnlyItsEndAlive(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	f, total := answerAfter(t, rt, 0, nil), 0
	assertFlat(t, func(n int, check func()) {
		for range n {
			var err error
			f, err = runtime.Then(background, rt, f, func(_ context.Context, n int) (int, error) { return n + 1, nil })
			require.NoError(t, err)
		}
		total += n
		got, err := f.Wait(background)
		require.NoError(t, err)
		assert.Equal(t, total, got)
		check()
	})
	goruntime.KeepAlive(f)
}

func TestFirstReturnsTheFirstSuccessAndCancelsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, start := newRuntime(t, runtime.Config{Workers: 1}), time.Now()
		slow, winner := answerAfter(t, rt, 3, nil), answerAfter(t, rt, 2, nil)
		got, err := task.First(background, slow, answerAfter(t, rt, 1, errBoom), winner, winner)
		require.NoError(t, err)
		assert.Equal(t, 2, got)
		assert.ErrorIs(t, errOf(slow), context.Canceled)
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestFirstLeavesTheWinnersChildrenAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		parent, err := runtime.Submit(background, rt, func(ctx context.Context) (job, error) {
			return trySubmit(ctx, rt, succeed, task.WithDelay(time.Second))
		})
		require.NoError(t, err)
		child, err := task.First(background, parent)
		require.NoError(t, err)
		assert.NoError(t, errOf(child))
	})
}

func TestFirstOfFailuresReturnsThemAllInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		got, err := task.First(background, answerAfter(t, rt, 2, errBoom), answerAfter(t, rt, 1, assert.AnError))
		assert.Zero(t, got)
		assert.ErrorIs(t, err, errBoom)
		assert.EqualError(t, err, "boom\n"+assert.AnError.Error())
	})
}

func TestFirstAndAsCompletedLeaveTasksAloneWhenTheirContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		slow, quick := answerAfter(t, rt, 3, nil), answerAfter(t, rt, 1, nil)
		ctx, cancel := context.WithTimeout(background, 2*time.Second)
		defer cancel()
		first := async(func() error { _, err := task.First(ctx, slow); return err })
		var order []int
		for i := range task.AsCompleted(ctx, slow, quick) {
			order = append(order, i)
		}
		assert.Equal(t, []int{1}, order)
		assert.ErrorIs(t, <-first, context.DeadlineExceeded)
		assert.NoError(t, errOf(slow))
	})
}

func TestAsCompletedYieldsInTheOrderOfResolving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		fs := []*task.Future[int]{answerAfter(t, rt, 4, nil), answerAfter(t, rt, 3, errBoom), answerAfter(t, rt, 1, nil), answerAfter(t, rt, 2, nil)}
		all := task.AsCompleted(background, fs...)
		for range all {
			break
		}
		var order []int
		for i, f := range all {
			assert.Same(t, fs[i], f)
			assert.NotEqual(t, task.Pending, f.Outcome())
			order = append(order, i)
			time.Sleep(time.Minute) // the others resolve meanwhile
		}
		assert.Equal(t, []int{2, 3, 1, 0}, order)
		for range task.AsCompleted[int](background) {
			t.Error("something came of nothing")
		}
	})
}

func TestFirstAndAsCompletedWaitAsAFutureDoes(t *testing.T) {
	for name, wait := range map[string]func(context.Context, []job){
		"First": func(ctx context.Context, fs []job) { _, _ = task.First(ctx, fs...) },
		"AsCompleted": func(ctx context.Context, fs []job) {
			for _, f := range task.AsCompleted(ctx, fs...) {
				_ = errOf(f)
			}
		},
	} {
		inBubble(t, name+" lends its slot, and passes a pause", func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			assert.NoError(t, submitThenWait(rt, func(ctx context.Context) error {
				rt.Pause()
				fs := []job{submit(t, rt, failBoom), submit(t, rt, succeed)}
				wait(ctx, fs)
				return errOf(fs[1])
			}))
		})
		inBubble(t, name+" needs no goroutines and no free worker", func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			occupy(t, rt, 1)
			ctx, cancel := context.WithCancel(background)
			fs := make([]job, 1000)
			for i := range fs {
				fs[i] = submitIn(ctx, t, rt, mustNotRun(t))
			}
			before := goroutineCount()
			waiter := async(func() error { wait(background, fs); return nil })
			require.True(t, isStuck(waiter))
			assert.Less(t, goroutineCount(), before+10)
			cancel()
			assert.False(t, isStuck(waiter))
		})
	}
}

func TestFirstAndAsCompletedLeaveNothingInALongLivedFuture(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	lasting, done := submit(t, rt, succeed, task.WithDelay(time.Hour)), submit(t, rt, succeed)
	ended, cancel := context.WithCancel(background)
	cancel()
	assertFlat(t, func(n int, check func()) {
		for range n {
			_, _ = task.First(ended, lasting)
			for range task.AsCompleted(background, lasting, done) {
				break
			}
		}
		check()
	})
}

func TestNilFutureAndFirstOfNothingNameTheCause(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	f := answerAfter(t, rt, 0, nil)
	var noContext context.Context
	for _, bad := range []*task.Future[int]{nil, new(task.Future[int])} {
		_, err := runtime.Then(background, rt, bad, spellOut)
		assert.Regexp(t, "(future|dependency 0) is nil", err)
		_, err = task.First(background, f, bad)
		assert.EqualError(t, err, "pilfer: task.First: future 1 is nil")
		assert.PanicsWithError(t, "pilfer: task.AsCompleted: future 1 is nil", func() { task.AsCompleted(background, f, bad) })
	}
	_, err := task.First[int](background)
	assert.ErrorContains(t, err, "First: there are no futures")
	_, err = task.First(noContext, f)
	assert.ErrorContains(t, err, "context is nil")
	_, err = runtime.Then[int, int](background, rt, f, nil)
	assert.ErrorIs(t, err, runtime.ErrNilFunc)
	_, err = runtime.Then(noContext, rt, f, spellOut)
	assert.ErrorContains(t, err, "context")
}

func TestGroupContextEndsWithTheFirstError(t *testing.T) {
	inBubble(t, "an error", func(t *testing.T) {
		g := newRuntime(t, runtime.Config{Workers: 2}).NewGroup(context.WithValue(background, contextKey{}, "value"))
		ctx := g.Context()
		assert.Equal(t, "value", ctx.Value(contextKey{}))
		g.Go(untilCanceled)
		g.Go(failBoom)
		<-ctx.Done()
		assert.Equal(t, errBoom, context.Cause(ctx))
		assert.Equal(t, errBoom, g.Wait())
		assert.Equal(t, errBoom, context.Cause(g.Context()))
	})
	inBubble(t, "a refusal", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		g := rt.NewGroup(background)
		ctx := g.Context()
		require.NoError(t, rt.Close())
		g.Go(mustNotRun(t))
		assert.ErrorIs(t, context.Cause(ctx), runtime.ErrClosed)
	})
	inBubble(t, "a bad option", func(t *testing.T) {
		g := newRuntime(t, runtime.Config{}).NewGroup(background, task.WithKey(""))
		assert.ErrorContains(t, context.Cause(g.Context()), "WithKey")
	})
	inBubble(t, "not with Wait, but still with its parent", func(t *testing.T) {
		parent, cancel := context.WithCancel(background)
		g := newRuntime(t, runtime.Config{}).NewGroup(parent)
		ctx := g.Context()
		g.Go(succeed)
		require.NoError(t, g.Wait())
		assert.NoError(t, ctx.Err())
		cancel()
		<-ctx.Done()
		<-g.Context().Done()
	})
}
