package runtime_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
)

// fjDawdle varies when a round's work arrives, from while a worker still
// searches until just after it has gone to sleep.
func fjDawdle(round int) { prim.Spin(round % 64 * 300) }

func TestTaskStartsOnTheOtherWorkerWhileOneIsHeld(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	release, started := make(chan struct{}), make(chan struct{}, 1)
	defer close(release)
	require.NoError(t, rt.TryGo(func() { <-release }))
	start := func() { started <- struct{}{} }
	for round := range scaled(100_000) {
		fjDawdle(round)
		require.NoError(t, rt.TryGo(start))
		<-started
	}
}

func TestIdleWorkerTakesTheChildOfATaskThatRunsLong(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	fjRun(t, rt, func(*runtime.Worker) {
		started := make(chan struct{}, 1)
		for round := range scaled(5000) {
			fjDawdle(round)
			assert.NoError(t, rt.Go(context.Background(), func() { started <- struct{}{} }))
			<-started
		}
	})
}

func TestOfferedHalfAlwaysWakesAThief(t *testing.T) {
	fjEachHost(t, func(_ *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			for round := range scaled(2000) {
				fjDawdle(round)
				// The delay sweeps the thief's end across the joiner's going to sleep.
				fjSteal(w, fjNothing, func(*runtime.Worker) { prim.Spin(round % 50 * 1000) })
			}
		})
	})
}

func TestBurstWakesAsManyWorkersAsItHasTasks(t *testing.T) {
	const workers = 32
	rt := newRuntime(t, runtime.Config{Workers: workers})
	for range 20 {
		var all sync.WaitGroup
		all.Add(workers)
		burst := make([]func(), workers)
		left := make(chan struct{}, workers)
		for i := range burst {
			burst[i] = func() { all.Done(); all.Wait(); left <- struct{}{} }
		}
		_, err := rt.GoBatch(t.Context(), burst)
		require.NoError(t, err)
		for range workers {
			<-left
		}
	}
}

func TestOneTaskAMillisecondWakesOneWorkerEach(t *testing.T) {
	needsStats(t)
	synctest.Test(t, func(t *testing.T) {
		const tasks = 500
		rt := newRuntime(t, runtime.Config{Workers: 16})
		for range tasks {
			require.NoError(t, rt.TryGo(func() {}))
			time.Sleep(time.Millisecond)
		}
		s := rt.Stats()
		assert.EqualValues(t, tasks, s.Completed)
		assert.EqualValues(t, tasks, s.Parks)
		assert.LessOrEqual(t, s.FailedSteals, uint64(8*tasks), "a worker looks a few times, and sleeps")
	})
}

func TestIdleWorkersStayAsleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 4, MaxWorkers: 8})
		fjRun(t, rt, func(w *runtime.Worker) { fjSteal(w, fjSomeForks, fjSomeForks) })
		synctest.Wait()
		before := rt.Stats()
		time.Sleep(24 * time.Hour)
		after := rt.Stats()
		assert.Equal(t, before.Workers, after.Workers)
		assert.Equal(t, 4, after.IdleWorkers)
		assert.Zero(t, after.PendingTimers)
	})
}

func TestWaitingJoinerSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		fjRun(t, rt, func(w *runtime.Worker) {
			fjSteal(w, fjNothing, func(*runtime.Worker) {
				synctest.Wait() // would never return beside a joiner that spins
				s := rt.Stats()
				assert.Equal(t, []int{1, 1, 1}, []int{s.ActiveWorkers, s.SuspendedWorkers, s.IdleWorkers})
			})
		})
	})
}
