package recipes

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/singleflight"

	"github.com/pilfer/pilfer/runtime"
)

// A merger runs one task for all who ask for the same key at the same time.
type merger[T any] struct {
	rt      *runtime.Runtime
	timeout time.Duration // of the shared task, which has no caller's deadline
	flights singleflight.Group
}

func (m *merger[T]) do(ctx context.Context, key string, fn func(context.Context) (T, error)) (result T, err error) {
	flight := m.flights.DoChan(key, func() (any, error) {
		// The first caller may leave while others still want the result.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.timeout)
		defer cancel()
		f, err := runtime.Submit(ctx, m.rt, fn)
		if err != nil {
			return nil, err
		}
		return f.Wait(ctx)
	})
	select {
	case r := <-flight:
		result, _ = r.Val.(T)
		return result, r.Err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func TestDuplicatesShareOneTaskThatOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &merger[int32]{rt: newRuntime(t, 2), timeout: time.Minute}
		var runs atomic.Int32
		slow := func(ctx context.Context) (int32, error) {
			time.Sleep(time.Second)
			return runs.Add(1), ctx.Err()
		}
		var callers sync.WaitGroup
		first, leave := context.WithCancel(t.Context())
		callers.Go(func() {
			_, err := m.do(first, "a", slow)
			assert.ErrorIs(t, err, context.Canceled)
		})
		synctest.Wait()
		for range 10 {
			callers.Go(func() {
				run, err := m.do(t.Context(), "a", slow)
				assert.NoError(t, err)
				assert.EqualValues(t, 1, run)
			})
		}
		leave()
		callers.Wait()
		assert.EqualValues(t, 1, runs.Load())

		_, err := m.do(t.Context(), "a", func(context.Context) (int32, error) { panic("boom") })
		assert.ErrorContains(t, err, "boom", "nothing is cached, and a panic is an error")
		assert.NoError(t, m.rt.Close())
		_, err = m.do(t.Context(), "a", slow)
		assert.ErrorIs(t, err, runtime.ErrClosed)
	})
}
