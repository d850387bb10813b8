package recipes

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// limited wraps a task's function, so that limiter paces its calls.
func limited[T any](limiter *rate.Limiter, fn func(context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (result T, err error) {
		runtime.Blocking(func() { err = limiter.Wait(ctx) })
		if err != nil {
			return result, err
		}
		return fn(ctx)
	}
}

func newRuntime(t *testing.T, workers int) *runtime.Runtime {
	rt, err := runtime.New(runtime.Config{Workers: workers, OnPanic: func(*task.PanicError) {}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rt.Close()) })
	return rt
}

func TestRateLimitPacesCallsAndHoldsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, start := newRuntime(t, 1), time.Now()
		now := func(context.Context) (time.Duration, error) { return time.Since(start).Round(time.Second), nil }
		submit := func(ctx context.Context, fn func(context.Context) (time.Duration, error)) *task.Future[time.Duration] {
			f, err := runtime.Submit(ctx, rt, fn)
			require.NoError(t, err)
			synctest.Wait()
			return f
		}
		paced := limited(rate.NewLimiter(1, 1), now)
		futures := []*task.Future[time.Duration]{submit(t.Context(), paced), submit(t.Context(), paced), submit(t.Context(), paced), submit(t.Context(), now)}

		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := submit(hurried, paced).Wait(t.Context())
		assert.Error(t, err)
		assert.Less(t, time.Since(start), time.Second, "a call that cannot be made in time fails at once")

		for i, want := range []time.Duration{0, time.Second, 2 * time.Second, 0} {
			at, err := futures[i].Wait(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, at, i)
		}
	})
}
