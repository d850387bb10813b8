package runtime_test

// Tasks that block without saying so.

import (
	"context"
	goruntime "runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
)

// meet runs n tasks that each wait for all the others.
func meet(t *testing.T, rt *runtime.Runtime, n int) {
	var all sync.WaitGroup
	all.Add(n)
	g := rt.NewGroup(background)
	for range n {
		g.Go(func(context.Context) error { all.Done(); all.Wait(); return nil })
	}
	assert.NoError(t, g.Wait())
}

// busyHost keeps every core busy until the test ends.
func busyHost(t *testing.T) {
	var stop atomic.Bool
	var spinners sync.WaitGroup
	for range goruntime.GOMAXPROCS(0) + 1 {
		spinners.Go(func() {
			for !stop.Load() { //nolint:revive // The loop is the load.
			}
		})
	}
	t.Cleanup(func() { stop.Store(true); spinners.Wait() })
}

func TestTasksMayWaitForEachOther(t *testing.T) {
	t.Run("in an idle process", func(t *testing.T) { meet(t, newRuntime(t, runtime.Config{}), 1000) })
	inBubble(t, "in a bubble", func(t *testing.T) { meet(t, newRuntime(t, runtime.Config{}), 100) })
	t.Run("up to MaxWorkers", func(t *testing.T) { meet(t, newRuntime(t, runtime.Config{Workers: 1, MaxWorkers: 50}), 50) })
	t.Run("beside a busy host", func(t *testing.T) {
		fjProcs(t, 2)
		busyHost(t)
		meet(t, newRuntime(t, runtime.Config{}), 200)
	})
	t.Run("in a bubble beside a busy host", func(t *testing.T) {
		fjProcs(t, 2)
		busyHost(t)
		synctest.Test(t, func(t *testing.T) { meet(t, newRuntime(t, runtime.Config{}), 4) })
	})
	t.Run("in two runtimes at once", func(t *testing.T) {
		var both sync.WaitGroup
		for range 2 {
			rt := newRuntime(t, runtime.Config{})
			both.Go(func() { meet(t, rt, 500) })
		}
		both.Wait()
	})
}

func TestOnceMayRunAGroupWhileOtherTasksWaitForIt(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	var once sync.Once
	requests := rt.NewGroup(background)
	for range 10 * goruntime.GOMAXPROCS(0) {
		requests.Go(func(context.Context) error {
			once.Do(func() { meet(t, rt, 10) })
			return nil
		})
	}
	assert.NoError(t, requests.Wait())
}

func TestTaskMayWaitForAGoroutineThatUsesTheRuntime(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	g := rt.NewGroup(background)
	for range 2 * goruntime.GOMAXPROCS(0) {
		g.Go(func(context.Context) error { return <-async(func() error { return errOf(submit(t, rt, succeed)) }) })
	}
	assert.NoError(t, g.Wait())
}

func TestLaterMembersErrorCancelsThoseThatWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := newRuntime(t, runtime.Config{}).NewGroup(background), time.Now()
		for range 3 * goruntime.GOMAXPROCS(0) {
			g.Go(untilCanceled)
		}
		g.Go(failBoom)
		assert.ErrorIs(t, g.Wait(), errBoom)
		assert.Zero(t, time.Since(began), "a replacement takes none of the bubble's time")
	})
}

func TestMaxWorkersBoundsBlockedTasks(t *testing.T) {
	for name, c := range map[string]struct {
		cfg          runtime.Config
		resize, want int
	}{
		"the default":           {want: 40},
		"Workers":               {cfg: runtime.Config{Workers: 2}, want: 2},
		"Resize":                {resize: 3, want: 3},
		"MaxWorkers":            {cfg: runtime.Config{MaxWorkers: 30}, want: 30},
		"both":                  {cfg: runtime.Config{Workers: 2, MaxWorkers: 30}, want: 30},
		"MaxWorkers and Resize": {cfg: runtime.Config{MaxWorkers: 30}, resize: 3, want: 30},
	} {
		inBubble(t, name, func(t *testing.T) {
			fjProcs(t, 2)
			rt := newRuntime(t, c.cfg)
			if c.resize > 0 {
				require.NoError(t, rt.Resize(c.resize))
			}
			crowd := fjGather(t, rt, 40)
			time.Sleep(time.Hour)
			assert.Equal(t, c.want, crowd.running())
			s := rt.Stats()
			assert.Equal(t, c.want-len(s.Workers), s.BlockedWorkers)
			assert.Equal(t, s.BlockedWorkers, s.SuspendedWorkers)

			crowd.finish(40)
			_, most := crowd.present.read()
			assert.Equal(t, c.want, most)
			s = rt.Stats()
			assert.Zero(t, s.BlockedWorkers+s.SuspendedWorkers+s.ActiveWorkers)
		})
	}
}

func TestWorkersLeftOverFromBlockedTasksExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, MaxWorkers: 100, IdleTimeout: runtime.Duration(time.Minute)})
		crowd := fjGather(t, rt, 100)
		require.Equal(t, 100, crowd.running())
		crowd.finish(100)
		time.Sleep(time.Minute - time.Second)
		assert.Greater(t, fjAlive(crowd.goroutines...), 90, "before the timeout")
		for range 100 { // a trickle keeps none
			fjRun(t, rt, fjNothing)
			time.Sleep(time.Second)
		}
		assert.Less(t, fjAlive(crowd.goroutines...), 20)
	})
}

func TestWorkThatCannotStartReplacesNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2, MaxWorkers: 8})
		require.Equal(t, 2, fjGather(t, rt, 2).running())
		rt.Pause()
		late := fjGather(t, rt, 3)
		time.Sleep(time.Second)
		assert.Zero(t, rt.Stats().BlockedWorkers)
		rt.Resume()
		assert.Equal(t, 3, late.running())
	})
}

func TestBlockedTasksCountAgainstTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fjProcs(t, 2)
		const size = 16
		rt, hold, accepted := newRuntime(t, runtime.Config{QueueSize: size}), newGate(t), 0
		for accepted < 10*size && rt.TryGo(hold.wait) == nil {
			accepted++
			synctest.Wait()
		}
		assert.InDelta(t, size+2, accepted, 2)
	})
}

func TestResumerOfACappedRuntimeLetsNoNewTaskPastTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		resumer := submit(t, rt, func(context.Context) error {
			runtime.Blocking(func() { time.Sleep(time.Second) })
			return nil
		})
		crowd := fjGather(t, rt, 5)
		require.NoError(t, errOf(resumer))
		time.Sleep(time.Hour)
		crowd.finish(5)
		_, most := crowd.present.read()
		assert.Equal(t, 1, most)
	})
}

type treeNode struct{ left, right *treeNode }

func growTree(depth int) *treeNode {
	if depth == 0 {
		return new(treeNode)
	}
	return &treeNode{growTree(depth - 1), growTree(depth - 1)}
}

// The bound is loose, since the number grows with the logarithm of how long the machine takes.
func TestTasksThatComputeOrAllocateDoNotMultiplyWorkers(t *testing.T) {
	var sink atomic.Uint64
	for name, c := range map[string]struct {
		tasks int
		work  func()
	}{
		"compute": {40, func() {
			x := uint64(1)
			for range scaled(10_000_000) {
				x = x*6364136223846793005 + 1
			}
			sink.Add(x)
		}},
		"allocate": {scaled(400), func() { goruntime.KeepAlive(growTree(14)) }},
	} {
		t.Run(name, func(t *testing.T) {
			fjProcs(t, 2)
			rt := newRuntime(t, runtime.Config{})
			var started fjPeak
			for range c.tasks {
				require.NoError(t, rt.Go(background, func() { started.enter(); c.work(); started.leave() }))
			}
			require.NoError(t, rt.Close())
			_, most := started.read()
			assert.Less(t, most, 20)
		})
	}
}

func TestJobOfBlockedHalvesStaysNarrowAndSparesOtherJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fjProcs(t, 2)
		rt, hold := newRuntime(t, runtime.Config{}), newGate(t)
		var jobs [3]fjPeak
		for i := range jobs {
			defer fjStart(t, rt, func(w *runtime.Worker) {
				fjFork(fjJoin).tree(w, 5, func(*runtime.Worker) {
					jobs[i].enter()
					defer jobs[i].leave()
					hold.wait()
					time.Sleep(time.Second)
				})
			})()
		}
		time.Sleep(time.Hour)
		for i := range jobs {
			now, _ := jobs[i].read()
			assert.Equal(t, 2, now)
		}
		hold.open()
		time.Sleep(time.Hour)
		for i := range jobs {
			_, most := jobs[i].read()
			assert.Equal(t, 2, most)
		}
	})
}

func TestBlockedCallOfDoLeavesOthersTheirWorkers(t *testing.T) {
	fjProcs(t, 2)
	hold, inside := newGate(t), make(chan struct{}, 16)
	blocked := async(func() error {
		runtime.Do(func(w *runtime.Worker) {
			fjFork(fjJoin).tree(w, 4, func(*runtime.Worker) { inside <- struct{}{}; hold.wait() })
		})
		return nil
	})
	for range 3 {
		<-inside
	}
	runtime.Do(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjNothing) })
	assert.Empty(t, inside, "the blocked call has grown wider than the workers and its caller")
	hold.open()
	<-blocked
}

func TestDoInATaskBelongsToThatTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var halves fjPeak
		var followUps atomic.Int32
		submit(t, rt, func(ctx context.Context) error {
			runtime.Do(func(w *runtime.Worker) {
				fjFork(fjJoin).tree(w, 4, func(w *runtime.Worker) {
					halves.enter()
					defer halves.leave()
					time.Sleep(time.Second)
					assert.Equal(t, background, w.Context())
					assert.NoError(t, rt.Go(ctx, func() { followUps.Add(1) }), "during the drain")
				})
			})
			return nil
		})
		require.NoError(t, rt.Close())
		_, most := halves.read()
		assert.Equal(t, 1, most)
		assert.EqualValues(t, 16, followUps.Load())
	})
}

func TestStolenHalvesBearTheLabelsOfTheirFork(t *testing.T) {
	fjEachHost(t, func(t *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			check := func() {
				want := goroutine.CurrentLabels()
				fjSteal(w, fjNothing, func(*runtime.Worker) { assert.Equal(t, want, goroutine.CurrentLabels()) })
			}
			pprof.Do(background, pprof.Labels("request", "7"), func(context.Context) { check() })
			check()
		})
	})
}

func TestTaskThatLeavesItsThreadLockedEndsItsGoroutine(t *testing.T) {
	for name, run := range map[string]func(*runtime.Runtime, func()){
		"Submit": func(rt *runtime.Runtime, fn func()) { submit(t, rt, func(context.Context) error { fn(); return nil }) },
		"Go amid tiny tasks": func(rt *runtime.Runtime, fn func()) {
			for range 1000 {
				assert.NoError(t, rt.Go(background, noop))
			}
			assert.NoError(t, rt.Go(background, fn))
		},
		"a member": func(rt *runtime.Runtime, fn func()) {
			rt.NewGroup(background).Go(func(context.Context) error { fn(); return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			hold := occupy(t, rt, 1)
			var locked uint64
			run(rt, func() { goruntime.LockOSThread(); locked = goroutine.ID() })
			for range 100 {
				require.NoError(t, rt.Go(background, func() { assert.Zero(t, goroutine.Locks()) }))
			}
			hold.open()
			require.NoError(t, errOf(submit(t, rt, succeed)))
			fjEventually(t, "the goroutine has ended", func() bool { return fjAlive(locked) == 0 })
		})
	}
}
