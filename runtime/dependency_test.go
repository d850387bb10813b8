package runtime_test

import (
	"context"
	"runtime/debug"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func TestDependentStartsAfterAllItWaitsForAndHoldsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, other := newRuntime(t, runtime.Config{Workers: 1}), newRuntime(t, runtime.Config{})
		watch := newStopwatch()
		at := func(n time.Duration) job { return submit(t, other, succeed, task.WithDelay(n*time.Second)) }
		text, err := runtime.Submit(background, rt, func(context.Context) (string, error) { return "done", nil })
		require.NoError(t, err)
		<-text.Done()
		twice := at(4)

		for _, opts := range [][]task.Option{
			{task.After()},
			{task.After(text), task.AfterAll([]job{})},
			{task.After(text, at(1))},
			{task.AfterAll([]job{at(1), at(2)})},
			{task.After(at(3)), task.After(at(1))},
			{task.After(twice, twice)},
			{task.After(at(5)), task.WithDelay(time.Second)},
			{task.After(at(1)), task.WithDelay(6 * time.Second)},
		} {
			submit(t, rt, watch.timing(succeed), opts...)
		}
		synctest.Wait()
		s := rt.Stats()
		assert.Zero(t, s.ActiveWorkers+s.SuspendedWorkers)
		time.Sleep(time.Minute)
		assert.Equal(t, seconds(0, 0, 1, 2, 3, 4, 5, 6), watch.all())
	})
}

func TestFailureFlowsDownToDependents(t *testing.T) {
	for name, c := range map[string]struct {
		fn   func(context.Context) error
		root error
	}{
		"error":   {failBoom, errBoom},
		"panic":   {func(context.Context) error { panic(errBoom) }, errBoom},
		"timeout": {untilCanceled, context.DeadlineExceeded},
		"cancel":  {nil, context.Canceled},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, never := newRuntime(t, runtime.Config{Workers: 2}), mustNotRun(t)
			unfinished, hold := submit(t, rt, succeed, task.WithDelay(time.Hour)), newGate(t)
			root := submit(t, rt, func(ctx context.Context) error { hold.wait(); return c.fn(ctx) },
				task.WithDelay(time.Second), task.WithTimeout(time.Second))
			child := submit(t, rt, never, task.After(unfinished, root))
			grandchild := submit(t, rt, never, task.After(child), task.WithRetry(task.Retry{Attempts: 3}))
			if hold.open(); c.fn == nil {
				root.Cancel()
			}
			<-root.Done()
			latecomer := submit(t, rt, never, task.After(root))

			for _, f := range []job{child, grandchild, latecomer} {
				err := errOf(f)
				assert.Equal(t, task.Canceled, f.Outcome())
				for _, want := range []error{c.root, task.ErrDependency, context.Canceled} {
					assert.ErrorIs(t, err, want)
				}
				assert.ErrorContains(t, err, errOf(root).Error())
			}
			assert.Equal(t, task.Pending, unfinished.Outcome())
		})
	}
}

func TestCancelingADependentLeavesItsDependency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		first := submit(t, rt, succeed, task.WithDelay(time.Second))
		sibling := submit(t, rt, succeed, task.After(first))
		assert.True(t, submit(t, rt, mustNotRun(t), task.After(first)).Cancel())
		assert.NoError(t, errOf(sibling))
	})
}

func TestDependentEndsWithTheContextOfAQueuedDependency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{})
		rt.Pause()
		ctx, cancel := context.WithCancel(background)
		dependent := submit(t, rt, mustNotRun(t), task.After(submitIn(ctx, t, rt, mustNotRun(t))))
		cancel()
		assert.ErrorIs(t, errOf(dependent), task.ErrDependency)
	})
}

func TestDependencyThatEndsDuringTheSubmissionIsNotMissed(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for i := range scaled(10_000) {
		var want error
		if i%2 == 0 {
			want = errBoom
		}
		a, b := submit(t, rt, succeed), submit(t, rt, inTurn(want))
		require.ErrorIs(t, errOf(submit(t, rt, succeed, task.After(a, b))), want)
	}
}

func TestChainOfAMillionNeedsNoDeepStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	links := scaled(1_000_000)
	if strconv.IntSize == 32 { // for the sake of the address space
		links = min(links, 100_000)
	}
	for name, want := range map[string]error{"resolves": nil, "fails": errBoom} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			rt.Pause()
			ran := 0
			count := func(context.Context) (int, error) { ran++; return ran, nil }
			last, err := runtime.Submit(background, rt, func(context.Context) (int, error) { return 0, want })
			for i := 0; i < links && err == nil; i++ {
				last, err = runtime.Submit(background, rt, count, task.After(last), task.WithMaxWait(0))
			}
			require.NoError(t, err, "within the default bound")

			rt.Resume()
			n, err := last.Wait(background)
			require.ErrorIs(t, err, want)
			if want == nil {
				assert.Equal(t, links, n)
			} else {
				assert.Zero(t, ran)
				assert.Less(t, len(err.Error()), 100)
			}
		})
	}
}
