package runtime_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// assertGone checks whether the queue named "q" has left the statistics and freed its name.
func assertGone(t *testing.T, rt *runtime.Runtime, gone bool) {
	t.Helper()
	synctest.Wait()
	listed := len(rt.Stats().Queues) > 1
	_, err := rt.NewQueue(runtime.QueueConfig{Name: "q"})
	assert.Equal(t, gone, !listed, "left the statistics")
	assert.Equal(t, gone, err == nil, "freed its name")
}

func TestClosedQueueRefusesOutsideWork(t *testing.T) {
	for name, enter := range entrances {
		for _, busy := range []int{0, 1} {
			inBubble(t, fmt.Sprint(name, ", ", busy, " running"), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{})
				q := newQueue(t, rt, runtime.QueueConfig{})
				occupy(t, q, busy)
				require.NoError(t, q.Close())
				require.NoError(t, q.Close())
				assert.ErrorIs(t, enter(background, q, func() { t.Error("a refused task ran") }), runtime.ErrClosed)
				for _, option := range []task.Option{onKey, asModest, task.WithDelay(1), task.WithPeriod(1), task.WithPriority(task.Low)} {
					_, err := trySubmit(background, q, mustNotRun(t), option)
					assert.ErrorIs(t, err, runtime.ErrClosed)
				}
				assertGone(t, rt, busy == 0)
			})
		}
	}
}

func TestClosedQueueFinishesWhatItAcceptedAndThenGoes(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *runtime.Runtime, *runtime.Queue) job{
		"running":   func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job { return submit(t, q, sleeping(time.Hour)) },
		"suspended": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job { return submit(t, q, lending(time.Hour)) },
		"queued": func(t *testing.T, rt *runtime.Runtime, q *runtime.Queue) job {
			time.AfterFunc(time.Hour, occupy(t, rt, 1).open)
			return submit(t, q, succeed, asModest)
		},
		"delayed": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job {
			return submit(t, q, succeed, task.WithDelay(time.Hour))
		},
		"dependent": func(t *testing.T, rt *runtime.Runtime, q *runtime.Queue) job {
			return submit(t, q, succeed, task.After(submit(t, rt, lending(time.Hour))))
		},
		"behind a key": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job {
			submit(t, q, lending(time.Hour), onKey)
			return submit(t, q, succeed, onKey)
		},
		"retried": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job {
			err := errBoom
			return submit(t, q, func(context.Context) (first error) { first, err = err, nil; return first },
				task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Hour, Demote: true}))
		},
		"in a paused queue": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job {
			q.Pause()
			return submit(t, q, sleeping(time.Hour))
		},
		"in a paused runtime": func(t *testing.T, rt *runtime.Runtime, q *runtime.Queue) job {
			rt.Pause()
			time.AfterFunc(time.Hour, rt.Resume)
			return submit(t, q, succeed)
		},
		"with children to come": func(t *testing.T, _ *runtime.Runtime, q *runtime.Queue) job {
			return submit(t, q, func(ctx context.Context) error {
				time.Sleep(time.Hour)
				g := q.NewGroup(ctx, onKey, asModest, task.WithPriority(task.High))
				g.SetLimit(1)
				g.Go(succeed)
				g.Go(func(context.Context) error { return q.Go(background, noop) })
				return g.Wait()
			})
		},
	} {
		for _, policy := range []runtime.Policy{runtime.Weighted, runtime.Fair, runtime.Ageing} {
			inBubble(t, fmt.Sprint(name, ", ", policy), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1, Policy: policy})
				q := newQueue(t, rt, runtime.QueueConfig{})
				f := start(t, rt, q)
				synctest.Wait()
				require.NoError(t, q.Close())
				assertGone(t, rt, false)
				require.NoError(t, errOf(f))
				assertGone(t, rt, true)
			})
		}
	}
}

func TestErrorsNameTheClosedQueueOrTheFullTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{Name: "mail", TenantSize: 1, Overflow: runtime.Refuse})
		periodic := submit(t, q, succeed, task.WithDelay(time.Hour), task.WithPeriod(time.Hour))
		hold := occupy(t, rt, 1)
		submit(t, q, succeed, task.WithTenant("acme", 1))
		_, err := trySubmit(background, q, succeed, task.WithTenant("acme", 1))
		assert.EqualError(t, err, `pilfer: queue is full for tenant "acme"`)
		hold.open()

		q.Close()
		g := q.NewGroup(background)
		g.Go(succeed)
		_, err = trySubmit(background, q, succeed)
		for _, err := range []error{err, q.TryGo(noop), g.Wait(), errOf(periodic)} {
			assert.ErrorIs(t, err, runtime.ErrClosed)
			assert.ErrorContains(t, err, `queue "mail" is closed`)
		}
	})
}

func TestCloseEndsPeriodicTasks(t *testing.T) {
	for state, fn := range map[string]func(context.Context) error{"waiting": succeed, "running": sleeping(time.Minute), "queued": nil} {
		inBubble(t, state, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			q := newQueue(t, rt, runtime.QueueConfig{})
			if fn == nil {
				time.AfterFunc(time.Minute, occupy(t, rt, 1).open)
				fn = succeed
			}
			f := submit(t, q, fn, task.WithPeriod(time.Hour))
			synctest.Wait()
			start := time.Now()
			require.NoError(t, q.Close())
			assert.ErrorIs(t, errOf(f), runtime.ErrClosed)
			assert.LessOrEqual(t, time.Since(start), time.Minute)
			assertGone(t, rt, true)
		})
	}
}

func TestCloseWakesEveryWaitingProducer(t *testing.T) {
	for name, opts := range map[string][]task.Option{
		"for the queue":   nil,
		"for a tenant":    {asModest},
		"for a key":       {onKey},
		"for MaxDeferred": {task.WithDelay(time.Hour)},
		"to retry":        {task.WithRetry(task.Retry{Attempts: 2}), task.WithPriority(task.Low)},
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1, MaxDeferred: 2})
			q := newQueue(t, rt, runtime.QueueConfig{Size: 1})
			occupy(t, rt, 1)
			submit(t, q, succeed, onKey, asModest)
			submit(t, q, succeed, onKey)
			submit(t, rt, succeed, task.WithDelay(time.Hour))
			producer := async(func() error { return submitThenWait(q, mustNotRun(t), opts...) })
			require.True(t, isStuck(producer))
			require.NoError(t, q.Close())
			require.False(t, isStuck(producer))
			assert.ErrorIs(t, <-producer, runtime.ErrClosed)
		})
	}
	inBubble(t, "for a group's limit", func(t *testing.T) {
		q := newQueue(t, newRuntime(t, runtime.Config{}), runtime.QueueConfig{})
		g, held := q.NewGroup(background), newGate(t)
		g.SetLimit(1)
		g.Go(held.task)
		producer := async(func() error { g.Go(mustNotRun(t)); return nil })
		require.True(t, isStuck(producer))
		require.NoError(t, q.Close())
		assert.False(t, isStuck(producer))
		held.open()
		assert.ErrorIs(t, g.Wait(), runtime.ErrClosed)
	})
}

func TestFlushAfterCloseWaitsUntilTheNameIsFree(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for range scaled(3000) {
		q := newQueue(t, rt, runtime.QueueConfig{})
		var ran atomic.Bool
		closed := make(chan struct{})
		submit(t, q, func(context.Context) error {
			<-closed
			return q.Go(background, func() { ran.Store(true) })
		})
		require.NoError(t, q.Close())
		close(closed)
		require.NoError(t, q.Flush(background))
		require.True(t, ran.Load())
	}
}

func TestQueueThatIsGoneIsInert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		old := newQueue(t, rt, runtime.QueueConfig{})
		require.NoError(t, submitThenWait(old, func(context.Context) error { return old.Close() }))
		require.NoError(t, old.Flush(background))
		heir := newQueue(t, rt, runtime.QueueConfig{})
		f := submit(t, heir, succeed, task.WithDelay(time.Second))

		old.Pause()
		assert.Zero(t, old.Clear())
		assert.NoError(t, old.Close())
		assert.NoError(t, errOf(f))
		old.Resume()
		assert.NoError(t, submitThenWait(rt, func(ctx context.Context) error {
			for name, enter := range entrances {
				assert.ErrorIs(t, enter(ctx, old, func() { t.Error("a refused task ran") }), runtime.ErrClosed, name)
			}
			return old.Flush(ctx)
		}))
		require.NoError(t, rt.Close())
		assert.NoError(t, heir.Close())
	})
}

func TestCountersNeverGoBackwardsAsQueuesClose(t *testing.T) {
	needsStats(t)
	rt := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair})
	var accepted, ran atomic.Uint64
	churn := async(func() error {
		for i := range scaled(1500) { // more than there may be at once
			q, err := rt.NewQueue(runtime.QueueConfig{Name: strconv.Itoa(i), Size: 4})
			if err != nil {
				return err
			}
			var producers sync.WaitGroup
			for _, name := range []string{"Go", "Submit"} {
				producers.Go(func() {
					for entrances[name](background, q, func() { ran.Add(1) }) == nil {
						if accepted.Add(1)%5 == 0 {
							_ = q.Close()
						}
					}
				})
			}
			producers.Wait()
		}
		return nil
	})
	for last := countersOf(rt.Stats()); len(churn) == 0; {
		now := countersOf(rt.Stats())
		for name, value := range now {
			require.GreaterOrEqual(t, value, last[name], name)
		}
		last = now
	}
	require.NoError(t, <-churn)
	require.NoError(t, rt.Close())
	s := rt.Stats()
	assert.Equal(t, accepted.Load(), ran.Load())
	assert.Equal(t, accepted.Load(), s.Submitted)
	assert.Len(t, s.Queues, 1)
}

func TestIdleQueueTakesKilobytesAndAClosedOneNothing(t *testing.T) {
	const n = 1024
	rt := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair})
	before := liveHeap()
	queues := make([]*runtime.Queue, n)
	for i := range queues {
		queues[i] = newQueue(t, rt, runtime.QueueConfig{Name: strconv.Itoa(i)})
	}
	assert.Less(t, (liveHeap()-before)/n, int64(16<<10), "bytes for a new queue")
	for _, q := range queues {
		require.NoError(t, submitThenWait(q, func(context.Context) error { return q.Go(background, noop) }))
		require.NoError(t, submitThenWait(q, succeed, onKey, asModest))
	}
	assert.Less(t, (liveHeap()-before)/n, int64(32<<10), "bytes for a queue that has been used")
	for _, q := range queues {
		require.NoError(t, q.Close())
	}
	clear(queues)
	afterCollections(t, "closed queues stay in memory", func() bool { return liveHeap() < before+n*256 })
}
