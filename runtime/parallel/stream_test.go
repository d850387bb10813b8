package parallel_test

import (
	"context"
	"iter"
	goruntime "runtime"
	"slices"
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

func count(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ { //nolint:revive // The condition is the body.
		}
	}
}

func identity(_ *runtime.Worker, i int) (int, error) { return i, nil }

// collect returns a deliver function that appends to s, without a lock.
func collect(s *[]int) func(*runtime.Worker, int) error {
	return func(_ *runtime.Worker, i int) error {
		*s = append(*s, i)
		return nil
	}
}

func TestPipelineDeliversInOrderWithinItsLimit(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		n, limit := rapid.IntRange(0, 300).Draw(t, "n"), rapid.IntRange(1, 400).Draw(t, "limit")
		var inFlight, peak atomic.Int64
		got := []int{}
		source := func(yield func(int) bool) {
			for i := range n {
				peak.Store(max(peak.Load(), inFlight.Add(1)))
				if !yield(i) {
					return
				}
			}
		}
		require.NoError(t, p.Run(context.Background(), func(w *runtime.Worker) error {
			return parallel.Pipeline(w, source, limit, func(_ *runtime.Worker, i int) (int, error) {
				if i%37 == 0 {
					goruntime.Gosched()
				}
				return i, nil
			}, func(_ *runtime.Worker, i int) error {
				got = append(got, i)
				inFlight.Add(-1)
				return nil
			})
		}))
		require.Equal(t, upTo(n), got)
		require.LessOrEqual(t, peak.Load(), int64(limit))
	})
}

func TestPipelineFillsItsLimitBehindASlowItem(t *testing.T) {
	const limit = 500
	s := newStraggler(limit, 0)
	var got []int
	require.NoError(t, newPool(t, 2).Run(context.Background(), func(w *runtime.Worker) error {
		return parallel.Pipeline(w, count(2*limit), limit, func(_ *runtime.Worker, i int) (int, error) {
			s.visit(i)
			return i, nil
		}, collect(&got))
	}))
	assert.Equal(t, upTo(2*limit), got)
}

func TestSourceMayWaitForItsOwnItems(t *testing.T) {
	const n = 200
	talk := func(w *runtime.Worker) error {
		replies := make(chan int, 1)
		source := func(yield func(int) bool) {
			for i := 0; i < n && yield(i); {
				i = <-replies + 1
			}
		}
		parallel.ForSeq(w, source, func(_ *runtime.Worker, i int) { replies <- i })
		return parallel.Pipeline(w, source, 8, identity, func(_ *runtime.Worker, i int) error {
			replies <- i
			return nil
		})
	}
	onPools(t, func(t *testing.T, p pool) { assert.NoError(t, p.Run(context.Background(), talk)) })
	runtime.Do(func(w *runtime.Worker) { assert.NoError(t, talk(w)) })
}

func TestBlockedSourceHoldsNoWorker(t *testing.T) {
	p := newPool(t, 1)
	var got int
	p.do(t, func(w *runtime.Worker) {
		parallel.ForSeq(w, func(yield func(int) bool) {
			answer := make(chan int)
			assert.NoError(t, p.TryGo(func() { answer <- 42 }))
			yield(<-answer)
		}, func(_ *runtime.Worker, i int) { got = i })
	})
	assert.Equal(t, 42, got)
}

func TestSourceReadsOnlyALittleAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers = 2
		var read atomic.Int64
		p, release := newPool(t, workers), make(chan struct{})
		go func() {
			synctest.Wait()
			assert.InDelta(t, 256, read.Load(), workers+2, "one more for each worker, the caller and the source")
			close(release)
		}()
		p.do(t, func(w *runtime.Worker) {
			parallel.ForSeq(w, func(yield func(int) bool) {
				for i := range 5000 {
					read.Add(1)
					yield(i)
				}
			}, func(*runtime.Worker, int) { <-release })
		})
		assert.EqualValues(t, 5000, read.Load())
	})
}

// Items that overlap, with none waiting in between, are what would make a chain
// of helpers grow without end.
func TestSlowSourceKeepsGoroutinesAndStacksBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 1000
		p, began, goroutines := newPool(t, 4), time.Now(), goroutineCount()
		p.do(t, func(w *runtime.Worker) {
			parallel.ForSeq(w, func(yield func(int) bool) {
				for i := range n {
					time.Sleep(time.Second)
					yield(i)
				}
			}, func(*runtime.Worker, int) {
				assert.Less(t, goroutineCount(), goroutines+100)
				assert.Less(t, goruntime.Callers(0, make([]uintptr, 1000)), 1000)
				time.Sleep(2500 * time.Millisecond)
			})
		})
		assert.Equal(t, n*time.Second+2500*time.Millisecond, time.Since(began), "every item starts as it arrives")
	})
}

func TestPipelineDeliversEverythingBeforeAFailure(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		at, inDeliver := rapid.IntRange(0, 300).Draw(t, "at"), rapid.Bool().Draw(t, "inDeliver")
		got := []int{}
		var sourceReturned bool
		err := p.Run(context.Background(), func(w *runtime.Worker) error {
			source := func(yield func(int) bool) {
				count(endless)(yield)
				sourceReturned = true
			}
			return parallel.Pipeline(w, source, 16, func(_ *runtime.Worker, i int) (int, error) {
				if i == at && !inDeliver {
					return 0, errBoom
				}
				return i, nil
			}, func(w *runtime.Worker, i int) error {
				if i == at {
					return errBoom
				}
				return collect(&got)(w, i)
			})
		})
		require.Same(t, errBoom, err)
		require.Equal(t, upTo(at), got)
		require.True(t, sourceReturned)
	})
}

func TestPanicInAStreamEndsItsSource(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		var sourceReturned bool
		source := func(yield func(int) bool) {
			count(endless)(yield)
			sourceReturned = true
		}
		err := p.try(func(w *runtime.Worker) {
			_ = parallel.Pipeline(w, source, 4, identity, func(_ *runtime.Worker, i int) error {
				if i == 500 {
					explode()
				}
				return nil
			})
		})
		assert.Equal(t, errBoom, panicValue(t, err))
		assert.True(t, sourceReturned)
	})
}

func TestSourcePanicOrGoexitReachesTheCaller(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		run := func(leave func()) error {
			return p.try(func(w *runtime.Worker) {
				parallel.ForSeq(w, func(yield func(int) bool) {
					count(1000)(yield)
					leave()
				}, func(*runtime.Worker, int) {})
			})
		}
		assert.ErrorIs(t, run(goruntime.Goexit), task.ErrGoexit)

		original, ok := panicValue(t, run(explode)).(*task.PanicError)
		require.True(t, ok)
		assert.Equal(t, errBoom, original.Value)
		assert.Contains(t, string(original.Stack), "explode")
	})
}

func TestSequenceCutShortByCancellationIsAnError(t *testing.T) {
	err := newPool(t, 2).cancelable(func(w *runtime.Worker, cancel context.CancelCauseFunc) error {
		return parallel.ForSeqErr(w, func(func(int) bool) { cancel(nil) }, func(*runtime.Worker, int) error { return nil })
	})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestPipelineRefusesALimitBelowOne(t *testing.T) {
	newPool(t, 1).do(t, func(w *runtime.Worker) {
		err := parallel.Pipeline(w, slices.Values([]int{1}), 0, identity, nil)
		assert.EqualError(t, err, "parallel: Pipeline: limit 0 is less than 1")
	})
}

// This is the advice of ForSeqErr's documentation.
func TestQuietSourceEndsWithAContextThatTheBodyCancels(t *testing.T) {
	err := newPool(t, 2).Run(t.Context(), func(w *runtime.Worker) error {
		ctx, cancel := context.WithCancel(w.Context())
		defer cancel()
		return parallel.Pipeline(w, func(yield func(int) bool) {
			if yield(0) {
				<-ctx.Done()
			}
		}, 4, identity, func(*runtime.Worker, int) error {
			cancel()
			return errBoom
		})
	})
	assert.Same(t, errBoom, err)
}

// goroutineCount stops the world to count. runtime.NumGoroutine does not, and while a collection
// frees the stacks of goroutines that have ended, it counts those too, by the thousand.
func goroutineCount() int {
	n, _ := goruntime.GoroutineProfile(make([]goruntime.StackRecord, 1))
	return n
}
