package runtime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// shedAfterASecond runs test on a runtime whose own queue has a MaxDelay of a second, and on a named queue that has.
func shedAfterASecond(t *testing.T, name string, test func(t *testing.T, rt *runtime.Runtime, to executor)) {
	t.Helper()
	const limit = runtime.Duration(time.Second)
	inBubble(t, name+", own queue", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, MaxDelay: limit})
		test(t, rt, rt)
	})
	inBubble(t, name+", named queue", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		test(t, rt, newQueue(t, rt, runtime.QueueConfig{MaxDelay: limit}))
	})
}

func assertShedAt(t *testing.T, f job, due time.Time) {
	t.Helper()
	err := errOf(f)
	assert.ErrorIs(t, err, task.ErrShed)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, task.Canceled, f.Outcome())
	assert.WithinRange(t, time.Now(), due, due.Add(5*time.Millisecond))
}

func assertShedCount(t *testing.T, rt *runtime.Runtime, want uint64) {
	t.Helper()
	if s := rt.Stats(); prim.KeepsStats {
		assert.Equal(t, want, s.Shed)
		assert.Equal(t, want, s.Queues[len(s.Queues)-1].Shed)
		assert.Zero(t, s.Dropped+s.Expired+s.Rejected+s.TimedOut)
	}
}

func TestMaxDelayShedsWithoutAFreeWorker(t *testing.T) {
	for name, enter := range entrances {
		shedAfterASecond(t, name, func(t *testing.T, rt *runtime.Runtime, to executor) {
			occupy(t, rt, 1)
			require.NoError(t, enter(background, to, func() { t.Error("a task ran that was to be shed") }))
			time.Sleep(time.Second - 1)
			assert.Equal(t, 1, rt.Stats().Depth)
			time.Sleep(5 * time.Millisecond)
			assert.Zero(t, rt.Stats().Depth)
			assertShedCount(t, rt, 1)
		})
	}
	shedAfterASecond(t, "in a pause", func(t *testing.T, rt *runtime.Runtime, to executor) {
		rt.Pause()
		assertShedAt(t, submit(t, to, mustNotRun(t), asModest), time.Now().Add(time.Second))
	})
	shedAfterASecond(t, "a member fails its group", func(t *testing.T, rt *runtime.Runtime, to executor) {
		occupy(t, rt, 1)
		g := to.NewGroup(background)
		g.Go(mustNotRun(t))
		assert.ErrorIs(t, g.Wait(), task.ErrShed)
	})
	shedAfterASecond(t, "and its dependents", func(t *testing.T, rt *runtime.Runtime, to executor) {
		occupy(t, rt, 1)
		err := errOf(submit(t, to, mustNotRun(t), task.After(submit(t, to, mustNotRun(t)))))
		assert.ErrorIs(t, err, task.ErrDependency)
		assert.ErrorIs(t, err, task.ErrShed)
		assertShedCount(t, rt, 1)
	})
}

func TestMaxDelayCountsFromWhenATaskIsReady(t *testing.T) {
	shedAfterASecond(t, "a delay", func(t *testing.T, rt *runtime.Runtime, to executor) {
		require.NoError(t, submitThenWait(to, sleeping(time.Hour), task.WithDelay(time.Hour)))
		occupy(t, rt, 1)
		assertShedAt(t, submit(t, to, mustNotRun(t), task.WithDelay(time.Hour)), time.Now().Add(time.Hour+time.Second))
	})
	shedAfterASecond(t, "a dependency", func(t *testing.T, _ *runtime.Runtime, to executor) {
		assert.NoError(t, submitThenWait(to, succeed, task.After(submit(t, to, sleeping(time.Hour)))))
	})
	shedAfterASecond(t, "a key", func(t *testing.T, _ *runtime.Runtime, to executor) {
		submit(t, to, sleeping(time.Minute), onKey)
		start := time.Now()
		inLine, delayed := submit(t, to, mustNotRun(t), onKey), submit(t, to, mustNotRun(t), task.WithKey("other"), task.WithDelay(time.Second))
		assertShedAt(t, inLine, start.Add(time.Second))
		assertShedAt(t, delayed, start.Add(2*time.Second))
		time.Sleep(time.Minute)
	})
	shedAfterASecond(t, "each attempt", func(t *testing.T, rt *runtime.Runtime, to executor) {
		start := time.Now()
		f := submit(t, to, failBoom, task.WithRetry(task.Retry{Attempts: 9, Backoff: time.Minute, MaxBackoff: time.Minute}))
		time.Sleep(90 * time.Second)
		occupy(t, rt, 1)
		assertShedAt(t, f, start.Add(121*time.Second))
		assert.ErrorIs(t, errOf(f), errBoom)
	})
	inBubble(t, "room", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1, MaxDelay: runtime.Duration(time.Second)})
		occupy(t, rt, 1)
		start := time.Now()
		submit(t, rt, mustNotRun(t))
		assertShedAt(t, submit(t, rt, mustNotRun(t)), start.Add(2*time.Second))
	})
}

func TestWorkThatATaskSubmittedOrAwaitsIsNeverShed(t *testing.T) {
	for name, enter := range entrances {
		shedAfterASecond(t, "submitted by "+name, func(t *testing.T, rt *runtime.Runtime, to executor) {
			var ran atomic.Bool
			require.NoError(t, submitThenWait(rt, func(ctx context.Context) error {
				defer time.Sleep(time.Hour)
				return enter(ctx, to, func() { ran.Store(true) })
			}))
			synctest.Wait()
			assert.True(t, ran.Load())
		})
	}
	for name, prepare := range map[string]func(*testing.T, executor) (wait func() error){
		"Wait": func(t *testing.T, to executor) func() error {
			f := submit(t, to, succeed)
			return func() error { return errOf(f) }
		},
		"First": func(t *testing.T, to executor) func() error {
			f := submit(t, to, succeed)
			return func() error { _, err := task.First(background, f); return err }
		},
		"Group.Wait": func(_ *testing.T, to executor) func() error {
			g := to.NewGroup(background)
			g.Go(succeed)
			return g.Wait
		},
		"a dependent": func(t *testing.T, to executor) func() error {
			f := submit(t, to, succeed, task.After(submit(t, to, succeed)))
			return func() error { return errOf(f) }
		},
		"a later task of its key": func(t *testing.T, to executor) func() error {
			first, second := submit(t, to, succeed, onKey), submit(t, to, succeed, onKey)
			return func() error { _ = errOf(second); return errOf(first) }
		},
	} {
		shedAfterASecond(t, "awaited through "+name, func(t *testing.T, rt *runtime.Runtime, to executor) {
			held := occupy(t, rt, 1)
			wait := prepare(t, to)
			waiter := submit(t, newRuntime(t, runtime.Config{}), func(context.Context) error { return wait() })
			time.Sleep(time.Hour)
			held.open()
			assert.NoError(t, errOf(waiter))
			assertShedCount(t, rt, 0)
		})
	}
}

func TestNothingIsShedWhileATaskFlushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{MaxDelay: runtime.Duration(time.Second)})
		time.AfterFunc(time.Hour, occupy(t, rt, 1).open)
		f := submit(t, q, succeed)
		require.NoError(t, submitThenWait(newRuntime(t, runtime.Config{}), q.Flush))
		assert.NoError(t, errOf(f))
	})
}

func TestFlushFromOutsideStopsNoShedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{MaxDelay: runtime.Duration(time.Second)})
		time.AfterFunc(time.Hour, occupy(t, rt, 1).open)
		f := submit(t, q, succeed)
		require.NoError(t, q.Flush(background))
		assert.ErrorIs(t, errOf(f), task.ErrShed)
	})
}

func TestTaskIsShedOnceNoTaskWaitsForIt(t *testing.T) {
	shedAfterASecond(t, "the waiter gives up", func(t *testing.T, rt *runtime.Runtime, to executor) {
		held := occupy(t, rt, 1)
		f := submit(t, to, mustNotRun(t))
		waiter := submit(t, newRuntime(t, runtime.Config{}), func(ctx context.Context) error { _, err := f.Wait(ctx); return err },
			task.WithTimeout(time.Minute))
		require.ErrorIs(t, errOf(waiter), context.DeadlineExceeded)
		held.open()
		assert.ErrorIs(t, errOf(f), task.ErrShed)
	})
}

func TestShedPeriodicTaskLosesOnlyThatRun(t *testing.T) {
	shedAfterASecond(t, "two runs", func(t *testing.T, rt *runtime.Runtime, to executor) {
		var runs atomic.Int32
		f := submit(t, to, func(context.Context) error { runs.Add(1); return nil }, task.WithPeriod(10*time.Second))
		time.Sleep(5 * time.Second)
		held := occupy(t, rt, 1)
		time.Sleep(20 * time.Second)
		held.open()
		synctest.Wait()
		assert.EqualValues(t, 1, runs.Load())
		time.Sleep(10 * time.Second)
		assert.EqualValues(t, 2, runs.Load())
		assert.Equal(t, task.Pending, f.Outcome())
		assertShedCount(t, rt, 2)
	})
}

func TestStartedTaskLeavesNoTimerToShedIt(t *testing.T) {
	shedAfterASecond(t, "started or canceled", func(t *testing.T, rt *runtime.Runtime, to executor) {
		occupy(t, to, 1)
		submit(t, to, mustNotRun(t)).Cancel()
		synctest.Wait()
		assert.Zero(t, rt.Stats().PendingTimers)
	})
}

func TestMaxDelayKeepsGoodputUnderOverload(t *testing.T) {
	const length, deadline, capacity = 5 * time.Millisecond, 100 * time.Millisecond, 400
	for _, load := range []int{2, 10} {
		inBubble(t, fmt.Sprint(load, " times the capacity"), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2, MaxDelay: runtime.Duration(deadline / 2)})
			var good, late, modest atomic.Int32
			for i := range load * capacity {
				due, tenant := time.Now().Add(deadline), asFlooder
				if i%(10*load) == 0 {
					tenant = asModest
				}
				submit(t, rt, func(context.Context) error {
					if time.Sleep(length); time.Now().After(due) {
						late.Add(1)
					} else if good.Add(1); i%(10*load) == 0 {
						modest.Add(1)
					}
					return nil
				}, tenant)
				time.Sleep(time.Second / time.Duration(load*capacity))
			}
			require.NoError(t, rt.Close())
			assert.GreaterOrEqual(t, int(good.Load()), capacity)
			assert.Zero(t, late.Load())
			assert.EqualValues(t, capacity/10, modest.Load(), "a tenant within its share loses nothing")
		})
	}
}

func TestSharingSettingsLoadFromJSONAndFlags(t *testing.T) {
	want := runtime.Config{Policy: runtime.Fair, MaxDelay: runtime.Duration(50 * time.Millisecond)}
	assertStored(t, "testdata/config-v2.json", want)
	assertStored(t, "testdata/queue-v2.json",
		runtime.QueueConfig{Name: "api", MaxDelay: runtime.Duration(1500 * time.Millisecond), TenantSize: 16})

	var cfg runtime.Config
	_, err := parseFlags(&cfg, "-pool.policy FAIR -pool.max-delay 50ms")
	require.NoError(t, err)
	assert.Equal(t, want, cfg)
}

func TestBadSharingSettingNamesTheCause(t *testing.T) {
	_, err := runtime.New(runtime.Config{MaxDelay: -1})
	assert.ErrorContains(t, err, "Config.MaxDelay: -1ns is outside")
	_, err = parseFlags(new(runtime.Config), "-pool.max-delay 50")
	assert.ErrorContains(t, err, "want a duration")
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"maxDelay": 50}`), new(runtime.QueueConfig)), "maxDelay")

	rt := newRuntime(t, runtime.Config{})
	for want, cfg := range map[string]runtime.QueueConfig{
		"QueueConfig.MaxDelay: -1ns is outside":       {Name: "q", MaxDelay: -1},
		"QueueConfig.TenantSize: -1 is outside":       {Name: "q", TenantSize: -1},
		"QueueConfig.TenantSize: 16777217 is outside": {Name: "q", TenantSize: 1<<24 + 1},
	} {
		_, err := rt.NewQueue(cfg)
		assert.ErrorContains(t, err, want)
	}
}
