package runtime_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
)

// A census counts the goroutines that are inside something, at any depth.
type census struct {
	mu     sync.Mutex
	depths map[uint64]int
	most   int
}

func (c *census) add(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.depths == nil {
		c.depths = map[uint64]int{}
	}
	id := goroutine.ID()
	if c.depths[id] += delta; c.depths[id] == 0 {
		delete(c.depths, id)
	}
	c.most = max(c.most, len(c.depths))
}

// tree forks into 2^depth calls of leaf, and counts those that wait in a join too.
func (c *census) tree(w *runtime.Worker, depth int, leaf func(*runtime.Worker)) {
	c.add(+1)
	defer c.add(-1)
	if depth == 0 {
		leaf(w)
		return
	}
	half := func(w *runtime.Worker) { c.tree(w, depth-1, leaf) }
	runtime.JoinVoid(w, half, half)
}

func nap(*runtime.Worker) { time.Sleep(time.Second) }

func TestLimitIsReachedAndNeverPassed(t *testing.T) {
	leaves := map[string]func(*runtime.Worker){
		"blocked":     nap,
		"in Blocking": func(w *runtime.Worker) { runtime.Blocking(func() { nap(w) }) },
	}
	for name, leaf := range leaves {
		for _, n := range []int{1, 2, 16} {
			inBubble(t, fmt.Sprint(name, " ", n), func(t *testing.T) {
				fjProcs(t, 2)
				rt := newRuntime(t, runtime.Config{})
				for _, host := range []fjHost{runtime.Do, func(fn func(*runtime.Worker)) { fjRun(t, rt, fn) }} {
					var c census
					began := time.Now()
					host(func(w *runtime.Worker) {
						runtime.WithLimit(w, n, func(w *runtime.Worker) { c.tree(w, 8, leaf) })
					})
					assert.Equal(t, n, c.most)
					assert.LessOrEqual(t, time.Since(began), time.Duration(2*256/n)*time.Second, "places were wasted")
				}
			})
		}
	}
}

func TestLimitHoldsWhileHalvesCompute(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 8})
	var c census
	fjRun(t, rt, func(w *runtime.Worker) {
		for range scaled(100) {
			runtime.WithLimit(w, 3, func(w *runtime.Worker) { c.tree(w, 6, fjSomeForks) })
		}
	})
	assert.LessOrEqual(t, c.most, 3)
}

func TestInnerLimitCannotRaiseAnOuterOne(t *testing.T) {
	for _, limits := range [][2]int{{3, 16}, {5, 2}} {
		synctest.Test(t, func(t *testing.T) {
			var all census
			runtime.Do(func(w *runtime.Worker) {
				runtime.WithLimit(w, limits[0], func(w *runtime.Worker) {
					all.tree(w, 2, func(*runtime.Worker) {
						var inner census
						runtime.Do(func(w *runtime.Worker) { // as a library would
							runtime.WithLimit(w, limits[1], func(w *runtime.Worker) {
								inner.tree(w, 4, func(w *runtime.Worker) { all.tree(w, 0, nap) })
							})
						})
						assert.LessOrEqual(t, inner.most, limits[1])
					})
				})
			})
			assert.Equal(t, limits[0], all.most)
		})
	}
}

func TestJoinerUnderALimitHelpsAThiefThatForksLate(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		runtime.Do(func(w *runtime.Worker) {
			runtime.WithLimit(w, 2, func(w *runtime.Worker) {
				fjSteal(w, fjNothing, func(w *runtime.Worker) { nap(w); fjSteal(w, fjNothing, fjNothing) })
			})
		})
	})
}

func TestLimitKeepsTheContextAndEndsWithAPanic(t *testing.T) {
	assert.NoError(t, runtime.DoContext(t.Context(), func(w *runtime.Worker) error {
		assert.PanicsWithValue(t, "boom", func() {
			runtime.WithLimit(w, 1, func(w *runtime.Worker) {
				assert.Equal(t, t.Context(), w.Context())
				panic("boom")
			})
		})
		fjSteal(w, fjNothing, fjNothing)
		assert.PanicsWithValue(t, "pilfer: WithLimit: the limit is 0, and must be at least 1", func() { runtime.WithLimit(w, 0, fjNothing) })
		return nil
	}))
}

func TestLimitsInsideAJobLeaveItNarrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fjProcs(t, 2)
		var open fjPeak
		runtime.Do(func(w *runtime.Worker) {
			fjFork(fjJoin).tree(w, 5, func(w *runtime.Worker) {
				open.enter()
				defer open.leave()
				runtime.WithLimit(w, 2, func(w *runtime.Worker) { fjSteal(w, fjNothing, nap) })
			})
		})
		_, most := open.read()
		assert.Equal(t, 3, most)
	})
}

func TestMoreWorkersWidenABlockedJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, MaxWorkers: 4})
		wait := fjStart(t, rt, func(w *runtime.Worker) { fjSteal(w, fjNothing, fjNothing) })
		fjRun(t, rt, fjNothing) // which has the first task's worker replaced
		synctest.Wait()
		assert.NoError(t, rt.Resize(2))
		wait()
	})
}
