package runtime_test

// A task's context keeps the contract of package context, at any depth.

import (
	"context"
	"fmt"
	"io"
	"runtime/pprof"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// The profile is standard from Go 1.27. Waking a goroutine that it has taken for leaked is fatal.
func TestGoroutineLeakProfileIsHarmless(t *testing.T) {
	profile := pprof.Lookup("goroutineleak")
	if profile == nil {
		t.Skip("needs Go 1.27, or GOEXPERIMENT=goroutineleakprofile")
	}
	rt := newRuntime(t, runtime.Config{})
	parent, cancel := context.WithCancel(background)
	defer cancel()
	woke := newGate(t)
	require.NoError(t, errOf(submitIn(parent, t, rt, func(ctx context.Context) error {
		done := ctx.Done()
		go func() { <-done; woke.open() }()
		return nil
	})))
	for range 3 {
		time.Sleep(time.Millisecond) // for the goroutine to block, which sends no event
		require.NoError(t, profile.WriteTo(io.Discard, 1))
	}
	cancel()
	woke.wait()
}

func TestTimeoutDerivedThroughAWrapperFiresAfterTheTaskHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var derived context.Context
		began := time.Now()
		inTask(t, newRuntime(t, runtime.Config{}), func(ctx context.Context) {
			wrapped, cancel := context.WithTimeout(context.WithValue(ctx, contextKey{}, 1), 2*time.Second)
			t.Cleanup(cancel)
			derived = wrapped
		}, task.WithTimeout(time.Second))
		<-derived.Done()
		assert.ErrorIs(t, derived.Err(), context.DeadlineExceeded)
		assert.LessOrEqual(t, time.Since(began), 2*time.Second)
	})
}

// Without a String method fmt would read a context's fields, in a race with its cancellation.
func TestTasksContextPrints(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	prints := func(ctx context.Context) error {
		assert.Implements(t, (*fmt.Stringer)(nil), ctx)
		for ended := false; !ended; ended = ctx.Err() != nil {
			assert.Less(t, len(fmt.Sprintf("%v %+v %s", ctx, ctx, ctx)), 1000)
		}
		return nil
	}
	for _, opt := range []task.Option{{}, task.WithTimeout(time.Hour)} {
		ctx, cancel := context.WithCancel(background)
		started := make(chan struct{})
		announced := func(ctx context.Context) error { started <- struct{}{}; return prints(ctx) }
		f, g := submitIn(ctx, t, rt, announced, opt), rt.NewGroup(ctx, opt)
		g.Go(announced)
		<-started
		<-started
		cancel()
		assert.NoError(t, errOf(f))
		assert.NoError(t, g.Wait())
	}
}

// successions are ways for a task to have next follow it, under a context derived from its own.
var successions = map[string]func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error){
	"Submit": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		_, _ = trySubmit(ctx, rt, next)
	},
	"a name": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		_, _ = trySubmit(ctx, rt, next, task.WithName("next"))
	},
	"a timeout": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		_, _ = trySubmit(ctx, rt, next, task.WithTimeout(time.Hour))
	},
	"a group that nobody waits for": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		rt.NewGroup(ctx).Go(next)
	},
	"a member of a group that nobody waits for": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		rt.NewGroup(ctx).Go(func(ctx context.Context) error { _, err := trySubmit(ctx, rt, next); return err })
	},
	"a member of a group": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		g := rt.NewGroup(ctx)
		g.Go(func(ctx context.Context) error { _, err := trySubmit(ctx, rt, next); return err })
		_ = g.Wait()
	},
	"a member of a group that is waited for later": func(ctx context.Context, rt *runtime.Runtime, next func(context.Context) error) {
		g := rt.NewGroup(ctx)
		g.Go(next)
		// Immediate, or thousands of groups would be open at once.
		_, _ = trySubmit(background, rt, func(context.Context) error { return g.Wait() }, task.WithPriority(task.Immediate))
	},
}

func TestTaskThatResubmitsItselfBuildsNoChain(t *testing.T) {
	for name, follow := range successions {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2})
			assertFlat(t, func(n int, check func()) {
				root, cancel := context.WithCancel(context.WithValue(background, contextKey{}, "root"))
				defer cancel()
				last := make(chan context.Context, 1)
				var again func(context.Context) error
				again = func(ctx context.Context) error {
					if n--; isDone(ctx.Done()) || n == 0 {
						last <- ctx
					} else {
						follow(ctx, rt, again)
					}
					return nil
				}
				submitIn(root, t, rt, again)
				ctx := <-last
				check()
				assert.NoError(t, ctx.Err())
				assert.Equal(t, "root", ctx.Value(contextKey{}))
				cancel()
				<-ctx.Done()
			})
		})
	}
}

func TestCancellationReachesTheEndOfADeepChainOfWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		root, cancel := context.WithCancelCause(background)
		var descend func(ctx context.Context, depth int) error
		descend = func(ctx context.Context, depth int) error {
			if depth == 0 {
				cancel(errBoom)
				assert.Error(t, ctx.Err(), "as soon as cancel has returned")
				assert.True(t, isDone(ctx.Done()))
				return context.Cause(ctx)
			}
			if depth%7 == 0 {
				ctx = context.WithValue(ctx, contextKey{}, depth)
			}
			below := func(ctx context.Context) error { return descend(ctx, depth-1) }
			if depth%2 == 0 {
				return errOf(submitIn(ctx, t, rt, below))
			}
			g := rt.NewGroup(ctx)
			g.Go(below)
			return g.Wait()
		}
		assert.Equal(t, errBoom, descend(root, 1000))
	})
}
