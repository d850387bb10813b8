package runtime_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// runningIn describes the started tasks, once all is at rest.
func runningIn(rt *runtime.Runtime) (lines []string) {
	synctest.Wait()
	for _, r := range rt.Stats().Running {
		lines = append(lines, fmt.Sprintf("%s@%s tenant=%s suspended=%t %v", r.Name, r.Queue, r.Tenant, r.Suspended, r.Age))
	}
	return lines
}

func TestRunningListsEachStartedTaskOldestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 4})
		q, held := newQueue(t, rt, runtime.QueueConfig{}), newGate(t)
		stuck := submit(t, q, held.task, task.WithName("invoice"), asModest)
		for _, start := range []func(){
			func() { require.NoError(t, rt.Go(background, held.wait)) },
			func() { require.NoError(t, q.Go(background, func() { runtime.Blocking(held.wait) })) },
			func() { submit(t, rt, func(context.Context) error { return errOf(stuck) }, task.WithName("waiter")) },
			func() { rt.NewGroup(background, task.WithName("member")).Go(held.task) },
			func() { submit(t, rt, succeed, task.WithName("not started"), task.WithDelay(time.Hour)) },
		} {
			time.Sleep(time.Second)
			start()
		}
		assert.Equal(t, []string{
			"invoice@q tenant=modest suspended=false 5s",
			"@default tenant= suspended=false 4s",
			"@q tenant= suspended=true 3s",
			"waiter@default tenant= suspended=true 2s",
			"member@default tenant= suspended=false 1s",
		}, runningIn(rt))
		s := rt.Stats()
		assert.EqualValues(t, stuck.ID(), s.Running[0].ID)
		assert.Zero(t, s.Running[1].ID)
		assert.Equal(t, 4*time.Second, s.Queues[0].Oldest)
		assert.Equal(t, 5*time.Second, s.Queues[1].Oldest)

		held.open()
		assert.Empty(t, runningIn(rt))
		assert.Zero(t, rt.Stats().Queues[1].Oldest)
	})
}

func TestRunningGivesTheAgeOfThisAttemptOfThisTask(t *testing.T) {
	inBubble(t, "after other tasks on its worker", func(t *testing.T) {
		rt, held := newRuntime(t, runtime.Config{Workers: 1}), newGate(t)
		rt.Pause()
		for range 3 {
			require.NoError(t, rt.Go(background, func() { time.Sleep(time.Minute) }))
		}
		require.NoError(t, rt.Go(background, held.wait))
		rt.Resume()
		time.Sleep(3*time.Minute + time.Second)
		assert.Equal(t, []string{"@default tenant= suspended=false 1s"}, runningIn(rt))
	})
	inBubble(t, "after a retry", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		f := submit(t, rt, untilCanceled, task.WithTimeout(time.Minute), task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Minute}))
		time.Sleep(90 * time.Second)
		assert.Empty(t, runningIn(rt))
		time.Sleep(31 * time.Second)
		synctest.Wait()
		assert.InDelta(t, time.Second, rt.Stats().Running[0].Age, float64(5*time.Millisecond))
		f.Cancel()
	})
	inBubble(t, "once, however many workers have its forks", func(t *testing.T) {
		rt, held := newRuntime(t, runtime.Config{Workers: 2}), newGate(t)
		go func() {
			_ = rt.Run(background, func(w *runtime.Worker) error {
				time.Sleep(time.Second)
				runtime.JoinVoid(w, func(*runtime.Worker) { held.wait() }, func(*runtime.Worker) { held.wait() })
				return nil
			}, task.WithName("forking"))
		}()
		time.Sleep(2 * time.Second)
		assert.Equal(t, []string{"forking@default tenant= suspended=false 2s"}, runningIn(rt))
	})
	inBubble(t, "run in place, by a task of either runtime", func(t *testing.T) {
		rt, other, held := newRuntime(t, runtime.Config{Workers: 1}), newRuntime(t, runtime.Config{Workers: 1}), newGate(t)
		submit(t, rt, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return rt.Run(ctx, func(*runtime.Worker) error {
				time.Sleep(time.Second)
				return other.Run(ctx, func(*runtime.Worker) error { held.wait(); return nil }, task.WithName("visitor"))
			}, task.WithName("inner"))
		}, task.WithName("outer"), asModest)
		time.Sleep(3 * time.Second)
		assert.Equal(t, []string{"outer@default tenant=modest suspended=false 3s", "inner@default tenant=modest suspended=false 2s"}, runningIn(rt))
		assert.Equal(t, []string{"visitor@default tenant= suspended=false 1s"}, runningIn(other))
	})
}

func TestRunningListsPlainMembersOfAGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, held := newRuntime(t, runtime.Config{Workers: 1}), newGate(t)
		g := newQueue(t, rt, runtime.QueueConfig{}).NewGroup(background)
		g.Go(sleeping(time.Minute))
		g.Go(held.task)
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, []string{"@q tenant= suspended=false 1s"}, runningIn(rt))
	})
}

func TestRunningKeepsTheHundredOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		q := newQueue(t, rt, runtime.QueueConfig{})
		for i := range 300 {
			submit(t, rt, lending(time.Minute/2), task.WithName(strconv.Itoa(i)))
			time.Sleep(time.Millisecond)
		}
		submit(t, q, lending(time.Minute/2))
		time.Sleep(time.Second)
		s := rt.Stats()
		require.Len(t, s.Running, 100)
		for i, r := range s.Running {
			assert.Equal(t, strconv.Itoa(i), r.Name)
		}
		assert.Equal(t, time.Second, s.Queues[1].Oldest, "also of tasks that are not listed")
	})
}

func TestStartedTellsRuntimesApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		made, rt := time.Now(), newRuntime(t, runtime.Config{})
		time.Sleep(time.Hour)
		assert.True(t, rt.Stats().Started.Equal(made))
		assert.True(t, newRuntime(t, runtime.Config{}).Stats().Started.Equal(made.Add(time.Hour)))
	})
}

func TestSnapshotListsTheTenBusiestTenants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{})
		for i := 1; i <= 30; i++ {
			tenant := task.WithTenant(strconv.Itoa(i), i)
			if i <= 20 {
				submit(t, q, succeed, tenant, task.WithDelay(time.Hour))
			}
			require.NoError(t, submitThenWait(q, sleeping(time.Duration(i)*time.Second), tenant))
		}
		time.Sleep(2 * time.Minute) // so that those without work are forgotten
		tenants := rt.Stats().Tenants
		require.Len(t, tenants, 10)
		for i, got := range tenants {
			got.Time = got.Time.Round(time.Millisecond)
			n := 20 - i
			assert.Equal(t, stats.Tenant{Name: strconv.Itoa(n), Queue: "q", Weight: n, Queued: 1, Submitted: 2, Time: time.Duration(n) * time.Second}, got)
		}
	})
}

func TestTimeIncludesTheTaskThatStillRuns(t *testing.T) {
	needsStats(t)
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Fair})
		submit(t, rt, newGate(t).task, asFlooder)
		time.Sleep(time.Minute)
		s := rt.Stats()
		require.Len(t, s.Tenants, 1)
		assert.Equal(t, time.Minute, s.Tenants[0].Time.Round(time.Second))
		assert.Equal(t, time.Minute, s.Queues[0].Time.Round(time.Second))
	})
}

func TestLevelsSayWhichPriorityIsFullAndWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q, high := newQueue(t, rt, runtime.QueueConfig{Size: 4}), task.WithPriority(task.High)
		for range 3 {
			submit(t, q, lending(time.Second), high)
		}
		synctest.Wait()
		q.Pause()
		submit(t, q, succeed, task.WithPriority(task.Low))
		for range 3 {
			go func() { _, _ = trySubmit(background, q, succeed, high) }()
		}
		synctest.Wait()
		levels := map[string]stats.Level{}
		for _, l := range rt.Stats().Queues[1].Levels {
			levels[l.Priority] = l
		}
		assert.Equal(t, stats.Level{Priority: "low", Queued: 1}, levels["low"])
		assert.Equal(t, stats.Level{Priority: "high", Queued: 2, Suspended: 2, Producers: 1, Full: true}, levels["high"])
	})
}

func TestDroppedShedAndExpiredTasksAreToldApart(t *testing.T) {
	needsStats(t)
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 3, Overflow: runtime.DropOldest, MaxDelay: runtime.Duration(time.Minute)})
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		submitIn(ctx, t, rt, untilCanceled)
		synctest.Wait()
		rt.Pause()
		submit(t, rt, mustNotRun(t)).Cancel()
		submit(t, rt, mustNotRun(t))
		waited := submitIn(ctx, t, rt, mustNotRun(t))
		submitIn(ctx, t, rt, mustNotRun(t)) // nobody waits for this one
		shed := submit(t, rt, mustNotRun(t))
		require.ErrorIs(t, errOf(waited), context.DeadlineExceeded)
		require.ErrorIs(t, errOf(shed), task.ErrShed)
		rt.Resume()
		synctest.Wait()
		s := rt.Stats()
		assert.Equal(t, []uint64{6, 1, 1, 3}, []uint64{s.Canceled, s.Dropped, s.Shed, s.Expired})
	})
}
