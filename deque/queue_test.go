package deque

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// park starts fn and returns once it is parked or has returned.
func park(fn func()) {
	go fn()
	synctest.Wait()
}

// drain pops until the queue is empty.
func drain[T any](q *Queue[T]) (values []T) {
	for v, err := q.TryPop(); err == nil; v, err = q.TryPop() {
		values = append(values, v)
	}
	return values
}

func TestWaitingProducersAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := smallQueue[int](1, false)
		for i := range 5 {
			park(func() { assert.NoError(t, q.Push(t.Context(), i)) })
		}
		for i := range 4 {
			v, err := q.TryPop()
			require.NoError(t, err)
			assert.Equal(t, i, v)
			assert.ErrorIs(t, q.TryPush(-1), ErrFull, "a newcomer took a waiter's room")
		}
		assert.Equal(t, []int{4}, drain(q))
	})
}

func TestWaitingConsumersAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, got := smallQueue[int](1, false), make([]int, 3)
		for i := range got {
			park(func() { got[i], _ = q.Pop(t.Context()) })
		}
		n, err := q.TryPushBatch([]int{1, 2, 3, 4, 5})
		assert.Equal(t, 4, n)
		assert.ErrorIs(t, err, ErrFull)
		assert.Equal(t, []int{4}, drain(q), "a newcomer took a waiter's value")
		synctest.Wait()
		assert.Equal(t, []int{1, 2, 3}, got)
	})
}

func TestAWaitEndsWithItsContextOrTimeout(t *testing.T) {
	tests := map[string]struct {
		full bool
		wait func(context.Context, *Queue[int]) error
		want error
	}{
		"Push":        {true, func(ctx context.Context, q *Queue[int]) error { return q.Push(ctx, 2) }, context.DeadlineExceeded},
		"PushTimeout": {true, func(_ context.Context, q *Queue[int]) error { return q.PushTimeout(2, time.Second) }, ErrFull},
		"PushBatch":   {true, func(ctx context.Context, q *Queue[int]) error { return errOf(q.PushBatch(ctx, []int{2})) }, context.DeadlineExceeded},
		"Pop":         {false, func(ctx context.Context, q *Queue[int]) error { return errOf(q.Pop(ctx)) }, context.DeadlineExceeded},
		"PopTimeout":  {false, func(_ context.Context, q *Queue[int]) error { return errOf(q.PopTimeout(time.Second)) }, ErrEmpty},
		"PopBatch":    {false, func(ctx context.Context, q *Queue[int]) error { return errOf(q.PopBatch(ctx, []int{0})) }, context.DeadlineExceeded},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, start := smallQueue[int](1, false), time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if tt.full {
					require.NoError(t, q.TryPush(1))
				}
				assert.ErrorIs(t, tt.wait(ctx, q), tt.want)
				assert.Equal(t, time.Second, time.Since(start))
				assert.False(t, q.pushShut || q.popShut, "the fast path stayed shut")
				if !tt.full {
					require.NoError(t, q.TryPush(1))
				}
				assert.Equal(t, []int{1}, drain(q), "the waiter left a trace")
			})
		})
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestWhatNeedNotWaitSucceedsWithNoTimeLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	q := smallQueue[int](2, false)
	assert.NoError(t, q.Push(ctx, 1))
	assert.NoError(t, q.PushTimeout(2, 0))
	assert.ErrorIs(t, q.Push(ctx, 3), context.Canceled)
	assert.ErrorIs(t, q.PushTimeout(3, -1), ErrFull)
	assert.NoError(t, errOf(q.Pop(ctx)))
	assert.NoError(t, errOf(q.PopTimeout(0)))
	assert.ErrorIs(t, errOf(q.Pop(ctx)), context.Canceled)
	assert.ErrorIs(t, errOf(q.PopTimeout(-1)), ErrEmpty)
}

func TestCloseWakesEveryoneAndLetsConsumersDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full, empty := smallQueue[int](2, false), smallQueue[int](2, false)
		park(func() {
			n, err := full.PushBatch(t.Context(), []int{1, 2, 3})
			assert.Equal(t, 2, n)
			assert.ErrorIs(t, err, ErrClosed)
		})
		for range 3 {
			park(func() { assert.ErrorIs(t, full.Push(t.Context(), 4), ErrClosed) })
			park(func() { assert.ErrorIs(t, errOf(empty.Pop(t.Context())), ErrClosed) })
		}
		full.Close()
		empty.Close()
		empty.Close()
		synctest.Wait()

		assert.ErrorIs(t, empty.TryPush(1), ErrClosed)
		assert.ErrorIs(t, full.TryPush(1), ErrClosed)
		assert.Equal(t, []int{1, 2}, drain(full))
		assert.ErrorIs(t, errOf(full.Pop(t.Context())), ErrClosed)
		assert.ErrorIs(t, errOf(full.PopBatch(t.Context(), []int{0})), ErrClosed)
	})
}

func TestClearMakesRoomForWaitingProducers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := smallQueue[int](2, false)
		for i := range 5 {
			park(func() { assert.NoError(t, q.Push(t.Context(), i)) })
		}
		assert.Equal(t, 2, q.Len())
		assert.Equal(t, 2, q.Clear())
		assert.Equal(t, []int{2, 3, 4}, drain(q))
	})
}

func TestEmptyBatchesDoNothing(t *testing.T) {
	q := smallQueue[int](1, false)
	for _, batch := range []func(context.Context, []int) (int, error){q.PushBatch, q.PopBatch} {
		n, err := batch(t.Context(), nil)
		assert.Zero(t, n)
		assert.NoError(t, err)
	}
}

func TestUnboundedQueueKeepsOrderAndFreesItsBacklog(t *testing.T) {
	q, values := NewUnboundedQueue[int](), make([]int, 10_000)
	for i := range values {
		values[i] = i
	}
	assert.Equal(t, math.MaxInt, q.Cap())
	require.NoError(t, errOf(q.TryPushBatch(values)))
	assert.Equal(t, len(values), q.Clear())
	require.NoError(t, errOf(q.TryPushBatch(values)))
	assert.Equal(t, len(values), q.Len())
	q.Close()
	assert.ErrorIs(t, q.TryPush(0), ErrClosed)
	assert.Equal(t, values, drain(q))
	assert.Zero(t, q.spill)
}

func TestQueueLetsGoOfSpilledValues(t *testing.T) {
	q := smallQueue[*payload](1, true)
	value, collected := watched()
	require.NoError(t, errOf(q.TryPushBatch([]*payload{nil, value, nil, nil, nil})))
	require.False(t, collected())
	q.TryPop() //nolint:errcheck // Only the effect matters.
	q.TryPop() //nolint:errcheck // Likewise.
	assert.True(t, collected())
	runtime.KeepAlive(q)
}

func TestQueueAllocatesOnlyToWait(t *testing.T) {
	q, ctx := smallQueue[[4]int](2, false), t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		var buf [2][4]int
		_ = q.Push(ctx, buf[0])
		_ = q.PushTimeout(buf[0], time.Hour)
		_ = q.TryPush(buf[0])
		_, _ = q.PopBatch(ctx, buf[:])
		_, _ = q.TryPop()
		_, _ = q.PushBatch(ctx, buf[:])
		_, _ = q.Pop(ctx)
		_, _ = q.PopTimeout(time.Hour)
	}))
}

func TestQueueDeliversEachValueOnceAndInOrder(t *testing.T) {
	const producers, consumers, each = 4, 3, 3000
	for name, q := range map[string]*Queue[int]{
		"one cell":  smallQueue[int](1, false),
		"bounded":   smallQueue[int](100, false),
		"unbounded": smallQueue[int](8, true),
	} {
		t.Run(name, func(t *testing.T) {
			var pushing, popping sync.WaitGroup
			all := make([]int, producers*each)
			for i := range all {
				all[i] = i
			}
			for p := range producers {
				pushing.Go(func() {
					for batch := range slices.Chunk(all[p*each:][:each], 1+3*p) {
						assert.NoError(t, errOf(q.PushBatch(t.Context(), batch)))
					}
				})
			}
			got := make([][]int, consumers)
			for c := range consumers {
				popping.Go(func() {
					buf := make([]int, 1+2*c)
					for n, err := q.PopBatch(t.Context(), buf); err == nil; n, err = q.PopBatch(t.Context(), buf) {
						got[c] = append(got[c], buf[:n]...)
					}
				})
			}
			pushing.Wait()
			q.Close()
			popping.Wait()

			for _, values := range got {
				slices.SortStableFunc(values, func(a, b int) int { return a/each - b/each })
				assert.True(t, slices.IsSorted(values), "one producer's values were reordered")
			}
			assert.Equal(t, all, slices.Sorted(slices.Values(slices.Concat(got...))))
		})
	}
}
