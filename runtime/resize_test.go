package runtime_test

import (
	"fmt"
	goruntime "runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
)

// An fjCrowd is tasks, in a synctest bubble, that hold their slots until let go.
type fjCrowd struct {
	release chan struct{}
	present fjPeak

	mu         sync.Mutex
	goroutines []uint64
}

func fjGather(t *testing.T, rt *runtime.Runtime, tasks int) *fjCrowd {
	c := &fjCrowd{release: make(chan struct{})}
	t.Cleanup(func() { close(c.release) })
	for range tasks {
		require.NoError(t, rt.TryGo(func() {
			c.mu.Lock()
			c.goroutines = append(c.goroutines, goroutine.ID())
			c.mu.Unlock()
			c.present.enter()
			defer c.present.leave()
			<-c.release
		}))
	}
	return c
}

// running returns how many tasks run once all has settled.
func (c *fjCrowd) running() int {
	synctest.Wait()
	now, _ := c.present.read()
	return now
}

// finish lets n tasks return.
func (c *fjCrowd) finish(n int) {
	for range n {
		c.release <- struct{}{}
	}
	synctest.Wait()
}

func TestResizeUpStartsWaitingTasksAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		crowd := fjGather(t, rt, 10)
		for _, workers := range []int{1, 2, 7} {
			require.NoError(t, rt.Resize(workers))
			assert.Equal(t, workers, crowd.running())
		}
	})
}

func TestResizeDownTakesEffectAsTasksReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 6})
		first := fjGather(t, rt, 6)
		require.Equal(t, 6, first.running())
		second := fjGather(t, rt, 20)

		require.NoError(t, rt.Resize(2))
		assert.Equal(t, 6, first.running(), "no task is interrupted")
		first.finish(6)
		second.finish(10)
		_, most := second.present.read()
		assert.Equal(t, 2, most)

		require.NoError(t, rt.Resize(5))
		assert.Equal(t, 5, second.running(), "retired workers come back")
	})
}

func TestResizeUpBringsAThiefForAnOfferedHalf(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1})
	fjRun(t, rt, func(w *runtime.Worker) {
		ran := make(chan struct{})
		runtime.JoinVoid(w,
			func(*runtime.Worker) { assert.NoError(t, rt.Resize(2)); <-ran },
			func(*runtime.Worker) { close(ran) })
	})
}

func TestResizeDownRetiresWorkersInTheMiddleOfLongJobs(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 3})
	defer fjOccupy(t, rt, 3, fjSomeForks)()
	require.NoError(t, rt.Resize(1))
	fjEventually(t, "two workers have retired", func() bool {
		workers := rt.Stats().Workers
		return !workers[0].Retired && workers[1].Retired && workers[2].Retired
	})
}

func TestResizeRefusesBadSizesAndAClosedRuntime(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for _, workers := range []int{-1, 0, 4097} {
		assert.ErrorContains(t, rt.Resize(workers), fmt.Sprint(workers, " workers is outside the range 1 to 4096"))
	}
	assert.Equal(t, 2, rt.Stats().IdleWorkers)
	require.NoError(t, rt.Close())
	assert.ErrorIs(t, rt.Resize(1), runtime.ErrClosed)
}

func TestResizeDownEndsIdleGoroutines(t *testing.T) {
	for _, when := range []string{"idle", "busy"} {
		t.Run("while "+when, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 40})
				crowd := fjGather(t, rt, 40)
				require.Equal(t, 40, crowd.running())
				if when == "busy" {
					require.NoError(t, rt.Resize(2))
					crowd.finish(40)
				} else {
					crowd.finish(40)
					require.NoError(t, rt.Resize(2))
				}
				synctest.Wait()
				assert.LessOrEqual(t, fjAlive(crowd.goroutines...), 2)
			})
		})
	}
}

// Go changes GOMAXPROCS by itself when a container's CPU limit changes.
func TestOnlyDefaultWorkersFollowGOMAXPROCS(t *testing.T) {
	for name, c := range map[string]struct {
		cfg    runtime.Config
		resize int
		want   [2]int // with 4 Ps, and then with 2
	}{
		"default":    {want: [2]int{4, 2}},
		"MaxWorkers": {cfg: runtime.Config{MaxWorkers: 3}, want: [2]int{3, 2}},
		"Workers":    {cfg: runtime.Config{Workers: 1}, want: [2]int{1, 1}},
		"Resize":     {resize: 1, want: [2]int{1, 1}},
	} {
		inBubble(t, name, func(t *testing.T) {
			fjProcs(t, 1)
			rt := newRuntime(t, c.cfg)
			if c.resize > 0 {
				require.NoError(t, rt.Resize(c.resize))
			}
			for i, procs := range []int{4, 2} {
				goruntime.GOMAXPROCS(procs)
				fjRun(t, rt, fjNothing)
				synctest.Wait()
				assert.Equal(t, c.want[i], rt.Stats().IdleWorkers, "with GOMAXPROCS %d", procs)
			}
		})
	}
}

func TestWorkersThatNeverRestFollowGOMAXPROCS(t *testing.T) {
	fjProcs(t, 1)
	rt := newRuntime(t, runtime.Config{})
	defer fjOccupy(t, rt, 1, fjSomeForks)()
	goruntime.GOMAXPROCS(3)
	fjEventually(t, "there are 3 workers", func() bool { return len(rt.Stats().Workers) == 3 })
}
