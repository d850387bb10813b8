package runtime_test

import (
	"context"
	"encoding/json"
	goruntime "runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// endInEveryWay has twelve tasks accepted and one refused. It requires a bubble.
func endInEveryWay(t *testing.T, to executor) {
	for _, fn := range []func(){noop, noop, explode, goruntime.Goexit} {
		require.NoError(t, to.Go(background, fn))
	}
	submit(t, to, succeed)
	submit(t, to, succeed, task.WithDelay(time.Second), task.WithPriority(task.High))
	submit(t, to, inTurn(errBoom, errBoom), task.WithRetry(task.Retry{Attempts: 3}))
	submit(t, to, func(context.Context) error { panic("boom") })
	submit(t, to, mustNotRun(t), task.After(submit(t, to, failBoom)))
	submit(t, to, mustNotRun(t), task.WithDelay(time.Second)).Cancel()
	submit(t, to, untilCanceled, task.WithTimeout(time.Second))

	ctx, cancel := context.WithCancel(background)
	cancel()
	_, err := trySubmit(ctx, to, mustNotRun(t))
	require.Error(t, err)
	time.Sleep(time.Minute)
}

func TestStatsCountEachOutcomeForTheRuntimeAndEachQueue(t *testing.T) {
	needsStats(t)
	for kind, build := range laneKinds {
		inBubble(t, kind, func(t *testing.T) {
			rt, to := build(t, runtime.Config{})
			endInEveryWay(t, to)
			endInEveryWay(t, newQueue(t, rt, runtime.QueueConfig{Name: "second"}))

			s, used := rt.Stats(), 0
			for _, q := range s.Queues {
				if q.Submitted > 0 {
					used++
					assert.Equal(t, []uint64{12, 5, 4, 2, 1, 1, 2, 2},
						[]uint64{q.Submitted, q.Completed, q.Failed, q.Canceled, q.TimedOut, q.Rejected, q.Retried, q.Panicked}, q.Name)
				}
			}
			assert.Equal(t, 2, used)
			assert.Equal(t, []uint64{24, 10, 8, 4, 2, 2, 4, 4},
				[]uint64{s.Submitted, s.Completed, s.Failed, s.Canceled, s.TimedOut, s.Rejected, s.Retried, s.Panicked})
			assert.EqualValues(t, 24, s.Workers[0].Tasks, "attempts started")
			assert.Equal(t, "default", s.Queues[0].Name)
		})
	}
}

func TestStatsAreUpToDateWhenAFutureResolves(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for i := range uint64(scaled(1000)) {
		require.NoError(t, errOf(submit(t, rt, succeed)))
		require.Error(t, errOf(submit(t, rt, failBoom)))
		s := rt.Stats()
		require.Equal(t, []uint64{2 * (i + 1), i + 1, i + 1}, []uint64{s.Submitted, s.Completed, s.Failed})
	}
}

func TestStatsShowWhatWaitsAndWhoWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Name: "shop", Workers: 4, QueueSize: 9})
		q := newQueue(t, rt, runtime.QueueConfig{Size: 3})
		newQueue(t, rt, runtime.QueueConfig{Name: "endless", Overflow: runtime.Unbounded})
		hold := occupy(t, rt, 1)
		for range 2 {
			require.NoError(t, rt.Go(background, func() { runtime.Blocking(hold.wait) }))
		}
		q.Pause()
		assert.Equal(t, 3, acceptedOf(t, 5, q, succeed, task.WithMaxWait(0)))
		submit(t, rt, succeed, task.After(submit(t, rt, succeed, task.WithDelay(time.Hour))))
		time.Sleep(time.Minute)

		s := rt.Stats()
		assert.Equal(t, "shop", s.Name)
		assert.Equal(t, time.Minute, s.Uptime)
		assert.Equal(t, []int{3, 3, 2, 1}, []int{s.Depth, s.PeakDepth, s.Deferred, s.PendingTimers})
		assert.Equal(t, []int{1, 3, 2}, []int{s.ActiveWorkers, s.IdleWorkers, s.SuspendedWorkers})
		assert.Equal(t, time.Minute, s.Busy)
		assert.Equal(t, []int{9, 3, 0}, []int{s.Queues[0].Size, s.Queues[1].Size, s.Queues[2].Size})
		assert.Equal(t, []bool{false, false, true}, []bool{s.Paused, s.Queues[0].Paused, s.Queues[1].Paused})
		assert.Equal(t, []bool{false, true, false}, []bool{s.Queues[0].Full, s.Queues[1].Full, s.Queues[2].Full})

		rt.Pause()
		s = rt.Stats()
		assert.Equal(t, []bool{true, true, false}, []bool{s.Paused, s.Queues[0].Paused, s.Closing})

		hold.open()
		require.NoError(t, rt.Close())
		s = rt.Stats()
		assert.Equal(t, []bool{false, true}, []bool{s.Paused, s.Closing})
		assert.Equal(t, []int{0, 3, 0, 0}, []int{s.Depth, s.PeakDepth, s.ActiveWorkers, s.SuspendedWorkers})
	})
}

func TestStatsTimeQueueWaitAndRunTime(t *testing.T) {
	needsStats(t)
	for name, enter := range entrances {
		inBubble(t, name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{})
			for range 20 {
				rt.Pause()
				require.NoError(t, enter(background, rt, func() { time.Sleep(3 * time.Millisecond) }))
				time.Sleep(time.Second)
				rt.Resume()
				time.Sleep(time.Second)
			}
			s := rt.Stats()
			for want, h := range map[time.Duration]stats.Histogram{time.Second: s.QueueWait, 3 * time.Millisecond: s.RunTime} {
				assert.InDelta(t, 20, h.Count, 1, "tasks that come slowly are all timed")
				assert.InEpsilon(t, want, h.Quantile(0.5), 0.15)
			}
		})
	}
}

func TestSamplesOfChildrenStandForAllInEachQueue(t *testing.T) {
	needsStats(t)
	const batches, batch = 100, 500
	rt := newRuntime(t, runtime.Config{Workers: 1})
	other, err := rt.NewQueue(runtime.QueueConfig{Name: "other"})
	require.NoError(t, err)
	require.NoError(t, rt.Run(background, func(*runtime.Worker) error {
		for range batches {
			var last [2]*task.Future[int]
			for range batch {
				for i, to := range []runtime.Executor{rt, other} { // by turns, so that each gets every other position
					last[i], _ = runtime.Submit(background, to, func(context.Context) (int, error) { return 0, nil })
					last[i].ID()
				}
			}
			for _, f := range last {
				_, _ = f.Wait(background)
			}
		}
		return nil
	}))
	for _, q := range rt.Stats().Queues {
		assert.InEpsilon(t, batches*batch, q.RunTime.Count, 0.25, q.Name)
	}
}

func TestCountersNeverGoBackwardsAcrossResize(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 4, QueueSize: 8})
	ctx, stop := context.WithCancel(background)
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for _, enter := range entrances {
		load.Go(func() {
			for ctx.Err() == nil {
				_ = enter(background, rt, noop)
				_ = rt.Run(ctx, func(w *runtime.Worker) error { countLeaves(w, 0, 64, func(int) {}); return nil })
			}
		})
	}
	var before stats.Snapshot
	for i := range scaled(300) {
		require.NoError(t, rt.Resize(1+i*7%5))
		require.NoError(t, errOf(submit(t, rt, succeed)))
		s := rt.Stats()
		assertGrown(t, before, s)
		before = s
	}
}

func assertGrown(t *testing.T, before, after stats.Snapshot) {
	earlier := countersOf(before)
	for name, n := range countersOf(after) {
		assert.GreaterOrEqual(t, n, earlier[name], name)
	}
	for i, w := range before.Workers {
		assert.GreaterOrEqual(t, after.Workers[i].Tasks, w.Tasks, "tasks of worker %d", i)
		assert.GreaterOrEqual(t, after.Workers[i].Busy, w.Busy, "busy time of worker %d", i)
	}
	assert.LessOrEqual(t, endedIn(after), after.Submitted, "ended against submitted")
}

func countersOf(s stats.Snapshot) map[string]uint64 {
	return map[string]uint64{
		"submitted": s.Submitted, "completed": s.Completed, "failed": s.Failed, "canceled": s.Canceled,
		"timed out": s.TimedOut, "rejected": s.Rejected, "retried": s.Retried, "panicked": s.Panicked, "dropped": s.Dropped,
		"forks": s.Forks, "steals": s.Steals, "failed steals": s.FailedSteals, "parks": s.Parks, "busy": uint64(s.Busy),
		"queue waits": s.QueueWait.Count, "run times": s.RunTime.Count, "peak depth": uint64(s.PeakDepth),
	}
}

func endedIn(s stats.Snapshot) uint64 { return s.Completed + s.Failed + s.Canceled + s.TimedOut }

func TestStatsPrintAndMarshal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Name: "shop"})
		endInEveryWay(t, newQueue(t, rt, runtime.QueueConfig{Name: "orders"}))
		s := rt.Stats()
		assert.Contains(t, s.String(), "shop")
		assert.Regexp(t, `orders .* 12 `, s.String())

		written, err := json.Marshal(s)
		require.NoError(t, err)
		var read stats.Snapshot
		require.NoError(t, json.Unmarshal(written, &read))
		assert.Equal(t, countersOf(s), countersOf(read))
	})
}
