package recipes

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// A pool lends each of its tasks one resource, which no other task has meanwhile.
type pool[R any] struct {
	queue *runtime.Queue
	free  chan R
}

func newPool[R any](rt *runtime.Runtime, name string, first R, others ...R) (*pool[R], error) {
	free := make(chan R, 1+len(others))
	for _, r := range append([]R{first}, others...) {
		free <- r
	}
	queue, err := rt.NewQueue(runtime.QueueConfig{Name: name, MaxConcurrent: len(free)})
	return &pool[R]{queue, free}, err
}

func submitWith[R, T any](ctx context.Context, p *pool[R], fn func(context.Context, R) (T, error)) (*task.Future[T], error) {
	return runtime.Submit(ctx, p.queue, func(ctx context.Context) (T, error) {
		r := <-p.free // This never waits: no more tasks start than there are resources.
		defer func() { p.free <- r }()
		return fn(ctx, r)
	})
}

func TestEachTaskHasAResourceToItselfEvenAfterAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, start := newRuntime(t, 4), time.Now()
		p, err := newPool(rt, "models", new(atomic.Bool), new(atomic.Bool))
		require.NoError(t, err)
		for i := range 10 {
			_, err := submitWith(t.Context(), p, func(_ context.Context, inUse *atomic.Bool) (int, error) {
				assert.False(t, inUse.Swap(true))
				defer inUse.Store(false)
				runtime.Blocking(func() { time.Sleep(time.Second) })
				if i%3 == 0 {
					panic("boom")
				}
				return i, nil
			})
			require.NoError(t, err)
		}
		synctest.Wait()
		assert.Len(t, rt.Stats().Running, 2, "the others wait in the queue, not on workers")
		require.NoError(t, p.queue.Flush(t.Context()))
		assert.Equal(t, 5*time.Second, time.Since(start).Round(time.Second))
		assert.Len(t, p.free, 2)
	})
}
