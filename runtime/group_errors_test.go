package runtime_test

// Which errors a group returns.

import (
	"context"
	"errors"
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

func TestGroupPrefersAMembersErrorToTheCancellationThatItCaused(t *testing.T) {
	for name, c := range map[string]struct{ returned, want error }{
		"it has an error of its own": {errBoom, errBoom},
		"it has none":                {nil, context.Canceled},
	} {
		inBubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(background)
			g := newRuntime(t, runtime.Config{Workers: 3}).NewGroup(ctx)
			after := func(d time.Duration, err error) func(context.Context) error {
				return func(ctx context.Context) error { <-ctx.Done(); time.Sleep(d); return err }
			}
			g.Go(untilCanceled)
			g.Go(after(2*time.Second, fmt.Errorf("later: %w", context.Canceled)))
			g.Go(after(time.Second, c.returned))
			synctest.Wait()
			cancel()
			g.Go(mustNotRun(t))
			assert.Equal(t, c.want, g.Wait())
		})
	}
}

func TestKeepGoingRunsAllAndJoinsTheErrorsInOrder(t *testing.T) {
	for _, limit := range []int{-1, 2} {
		inBubble(t, fmt.Sprint("limit ", limit), func(t *testing.T) {
			g := newRuntime(t, runtime.Config{Workers: 4}).NewGroup(background)
			g.KeepGoing()
			g.SetLimit(limit)
			first, last := errors.New("first"), errors.New("last")
			g.Go(func(context.Context) error { time.Sleep(time.Minute); return first })
			g.Go(func(context.Context) error { panic(errBoom) })
			g.Go(nil)
			g.Go(func(ctx context.Context) error { time.Sleep(time.Second); return ctx.Err() })
			g.Go(func(context.Context) error { return last })

			joined, ok := g.Wait().(interface{ Unwrap() []error }) //nolint:errorlint // The order is what is tested.
			require.True(t, ok)
			errs := joined.Unwrap()
			require.Len(t, errs, 4)
			assert.Equal(t, []error{first, runtime.ErrNilFunc, last}, []error{errs[0], errs[2], errs[3]})
			assert.ErrorAs(t, errs[1], new(*task.PanicError))
			assert.NoError(t, g.Context().Err())
		})
	}
}

func TestKeepGoingStillEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		g := newRuntime(t, runtime.Config{Workers: 1}).NewGroup(ctx)
		g.KeepGoing()
		require.NoError(t, g.Wait())
		g.Go(failBoom)
		g.Go(untilCanceled)
		g.Go(mustNotRun(t))
		err := g.Wait()
		assert.ErrorIs(t, err, errBoom)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestKeepGoingComesBeforeGo(t *testing.T) {
	g := newRuntime(t, runtime.Config{}).NewGroup(background)
	g.Go(succeed)
	assert.PanicsWithValue(t, "pilfer: Group.KeepGoing must be called before the first Go", g.KeepGoing)
	assert.NoError(t, g.Wait())
}

// A doneWithoutError breaks the contract of a context: its Err stays nil.
type doneWithoutError struct {
	context.Context
	done chan struct{}
}

func (c doneWithoutError) Done() <-chan struct{} { return c.done }

// Such a context ends the wait for a place, although there is neither a place nor an error.
func TestGoAtTheLimitSurvivesAFaultyContext(t *testing.T) {
	for _, when := range []string{"before", "during"} {
		inBubble(t, "Done closes "+when+" the wait", func(t *testing.T) {
			ctx := doneWithoutError{background, make(chan struct{})}
			g := newRuntime(t, runtime.Config{Workers: 2}).NewGroup(ctx)
			g.SetLimit(1)
			hold := newGate(t)
			g.Go(hold.task)
			synctest.Wait()
			if when == "before" {
				close(ctx.done)
			} else {
				time.AfterFunc(time.Second, func() { close(ctx.done) })
			}

			var ran atomic.Bool
			g.Go(func(context.Context) error { ran.Store(true); return nil })
			synctest.Wait()
			assert.False(t, ran.Load(), "the member has passed the limit")
			hold.open()
			synctest.Wait()
			err := g.Wait()
			assert.Equal(t, ran.Load(), err == nil, "the member must run or fail the group; Wait returned %v", err)
		})
	}
}

func TestFaultyContextNeverPassesForSuccess(t *testing.T) {
	ctx := doneWithoutError{background, make(chan struct{})}
	close(ctx.done)
	for name, call := range map[string]func(*runtime.Runtime, *runtime.Queue) error{
		"Flush":    func(_ *runtime.Runtime, q *runtime.Queue) error { return q.Flush(ctx) },
		"Shutdown": func(rt *runtime.Runtime, _ *runtime.Queue) error { return rt.Shutdown(ctx) },
		"Go":       func(_ *runtime.Runtime, q *runtime.Queue) error { return q.Go(ctx, noop) },
		"Group.Wait": func(rt *runtime.Runtime, _ *runtime.Queue) error {
			g := rt.NewGroup(ctx)
			g.SetLimit(0)
			g.Go(succeed)
			return g.Wait()
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 1})
			occupy(t, q, 1)
			submit(t, q, succeed)
			assert.ErrorIs(t, call(rt, q), context.Canceled)
		})
	}
}
