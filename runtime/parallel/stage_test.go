package parallel_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

func newStage(ctx context.Context, t require.TestingT, limit int,
	fn func(*runtime.Worker, int) (int, error), deliver func(*runtime.Worker, int) error,
) *parallel.Stage[int] {
	s, err := parallel.NewStage(ctx, limit, fn, deliver)
	require.NoError(t, err)
	return s
}

// pushAll pushes 0 to n-1, and stops at the first error.
func pushAll(s *parallel.Stage[int], n int) error {
	for i := range n {
		if err := s.Push(i); err != nil {
			return err
		}
	}
	return nil
}

// sleeping takes i+1 seconds for the item i.
func sleeping(_ *runtime.Worker, i int) (int, error) {
	runtime.Blocking(func() { time.Sleep(time.Duration(i+1) * time.Second) })
	return i, nil
}

func TestStageDeliversInOrderWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flushAfter, limit := rapid.SliceOfN(rapid.IntRange(0, 20), 0, 300).Draw(t, "flush"), rapid.IntRange(1, 40).Draw(t, "limit")
		var delivered atomic.Int64
		got := []int{}
		s := newStage(context.Background(), t, limit, func(_ *runtime.Worker, i int) (int, error) {
			if i%7 == 0 {
				goruntime.Gosched()
			}
			return i, nil
		}, func(_ *runtime.Worker, i int) error {
			got = append(got, i)
			delivered.Add(1)
			return nil
		})
		for i, dice := range flushAfter {
			require.NoError(t, s.Push(i))
			require.LessOrEqual(t, i+1-int(delivered.Load()), limit)
			if dice == 13 {
				require.NoError(t, s.Flush())
				require.Equal(t, upTo(i+1), got)
			}
		}
		require.NoError(t, s.Close())
		require.Equal(t, upTo(len(flushAfter)), got)
	})
}

func TestStageDeliversEverythingBeforeAFailure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at, inDeliver := rapid.IntRange(0, 300).Draw(t, "at"), rapid.Bool().Draw(t, "inDeliver")
		failAt := func(i int, here bool) error {
			if i == at && here {
				return errBoom
			}
			return nil
		}
		got := []int{}
		s := newStage(context.Background(), t, 16,
			func(_ *runtime.Worker, i int) (int, error) { return i, failAt(i, !inDeliver) },
			func(_ *runtime.Worker, i int) error { got = append(got, i); return failAt(i, inDeliver) })
		require.Same(t, errBoom, pushAll(s, endless))
		require.Same(t, errBoom, s.Flush())
		require.Same(t, errBoom, s.Close())
		require.Same(t, errBoom, context.Cause(s.Context()))
		if inDeliver {
			at++
		}
		require.Equal(t, upTo(at), got)
	})
}

func TestStageWorksWhileItsProducerIsAwayAndThenKeepsNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // It fails if a goroutine is left.
		began, delivered := time.Now(), make(chan int)
		s := newStage(t.Context(), t, 8, sleeping, func(_ *runtime.Worker, i int) error { delivered <- i; return nil })
		require.NoError(t, pushAll(s, 2))
		assert.Equal(t, []int{0, 1}, []int{<-delivered, <-delivered})
		assert.Equal(t, 2*time.Second, time.Since(began), "the items overlap")
	})
}

func TestStageReportsAFailureWhileAnEarlierItemStillRuns(t *testing.T) {
	for name, wait := range map[string]func(*parallel.Stage[int]) error{
		"Push":    func(s *parallel.Stage[int]) error { return s.Push(0) },
		"Flush":   (*parallel.Stage[int]).Flush,
		"Context": func(s *parallel.Stage[int]) error { <-s.Context().Done(); return context.Cause(s.Context()) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var got []int
			began := time.Now()
			s := newStage(t.Context(), t, 2, func(w *runtime.Worker, i int) (int, error) {
				if _, err := sleeping(w, i); i > 0 {
					return i, errors.Join(err, w.Context().Err())
				}
				return i, errBoom
			}, collect(&got))
			require.NoError(t, errors.Join(s.Push(59), s.Push(0)))
			assert.Same(t, errBoom, wait(s), name)
			assert.Equal(t, time.Second, time.Since(began), name)
			assert.Same(t, errBoom, s.Close(), name)
			assert.Equal(t, []int{59}, got, name)
		})
	}
}

func TestStageEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errBoom)
		defer cancel()
		var got []int
		s := newStage(ctx, t, 3, func(w *runtime.Worker, i int) (int, error) {
			<-w.Context().Done()
			return i, nil
		}, collect(&got))
		for _, err := range []error{pushAll(s, endless), s.Flush(), s.Close()} {
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorIs(t, err, errBoom)
		}
		assert.Empty(t, got)
		assert.ErrorIs(t, newStage(ctx, t, 1, identity, collect(&got)).Close(), errBoom, "its producer may have been cut short")
	})
}

func TestStageReturnsAPanicOrGoexitAsAnError(t *testing.T) {
	run := func(at int, leave func()) error {
		s := newStage(t.Context(), t, 8, func(_ *runtime.Worker, i int) (int, error) {
			if i == at {
				leave()
			}
			return i, nil
		}, collect(new([]int)))
		err := pushAll(s, endless)
		assert.Same(t, err, s.Close())
		return err
	}
	for at := 0; at < 200; at += 13 {
		assert.ErrorIs(t, run(at, goruntime.Goexit), task.ErrGoexit)
		var panicked *task.PanicError
		require.ErrorAs(t, run(at, explode), &panicked)
		assert.Equal(t, errBoom, panicked.Value)
		assert.Contains(t, string(panicked.Stack), "explode")
	}
}

func TestClosedStageRefusesItemsAndLosesNone(t *testing.T) {
	for range 50 {
		var (
			accepted  atomic.Int64
			producers sync.WaitGroup
			got       []int
		)
		s := newStage(t.Context(), t, 2, identity, collect(&got))
		for range 4 {
			producers.Go(func() {
				err := s.Push(0)
				for ; err == nil; err = s.Push(0) {
					if accepted.Add(1)%40 == 0 {
						assert.NoError(t, s.Close())
					}
				}
				assert.ErrorIs(t, err, runtime.ErrClosed)
				assert.EqualError(t, err, "parallel: the stage is closed")
			})
		}
		producers.Wait()
		require.NoError(t, errors.Join(s.Close(), s.Flush()))
		require.Len(t, got, int(accepted.Load()))
		require.Error(t, s.Context().Err())
	}
}

func TestTaskThatWaitsForAStageHoldsNoWorker(t *testing.T) {
	p := newPool(t, 1)
	var got []int
	s := newStage(t.Context(), t, 1, func(_ *runtime.Worker, i int) (int, error) {
		return i, p.Run(t.Context(), func(*runtime.Worker) error { return nil })
	}, collect(&got))
	p.do(t, func(*runtime.Worker) { assert.NoError(t, errors.Join(pushAll(s, 3), s.Flush(), s.Push(3), s.Close())) })
	assert.Equal(t, upTo(4), got)
}

func TestNewStageNamesWhatIsWrong(t *testing.T) {
	_, err := parallel.NewStage(t.Context(), 0, identity, collect(nil))
	assert.EqualError(t, err, "parallel: NewStage: limit 0 is less than 1")
	_, err = parallel.NewStage(t.Context(), 1, identity, nil)
	assert.ErrorIs(t, err, runtime.ErrNilFunc)
	_, err = parallel.NewStage(context.Context(nil), 1, identity, collect(nil))
	assert.EqualError(t, err, "parallel: NewStage: the context is nil")
}
