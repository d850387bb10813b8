package runtime_test

import (
	"context"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// fjDoFib is a library function that calls Do at every level.
func fjDoFib(n int) (sum int) {
	if n < 2 {
		return n
	}
	runtime.Do(func(w *runtime.Worker) {
		a, b := runtime.Split(w, func(_ *runtime.Worker, n int) int { return fjDoFib(n) }, n-1, n-2)
		sum = a + b
	})
	return sum
}

func TestDoRunsOnTheCallersGoroutine(t *testing.T) {
	var inside uint64
	runtime.Do(func(w *runtime.Worker) {
		inside = goroutine.ID()
		assert.Equal(t, context.Background(), w.Context())
	})
	assert.Equal(t, goroutine.ID(), inside)
}

func TestDoNestsUnderManyCallers(t *testing.T) {
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() { assert.Equal(t, fjScale(610, 21), fjDoFib(fjScale(15, 8))) })
	}
	callers.Wait()
}

func TestDoFillsGOMAXPROCS(t *testing.T) {
	for _, depth := range []int{1, 3, 2} {
		fjProcs(t, 1<<depth)
		var all sync.WaitGroup
		all.Add(1 << depth)
		runtime.Do(func(w *runtime.Worker) {
			fjFork(fjJoin).tree(w, depth, func(*runtime.Worker) { all.Done(); all.Wait() })
		})
	}
}

func TestDoReplacesItsCallerWhileThatSleeps(t *testing.T) {
	fjProcs(t, 2)
	synctest.Test(t, func(*testing.T) {
		runtime.Do(func(w *runtime.Worker) {
			fjSteal(w, fjNothing, func(w *runtime.Worker) {
				synctest.Wait() // until the caller has given up helping
				fjSteal(w, fjNothing, fjNothing)
			})
		})
	})
}

func TestDoIsNeverRefusedInATask(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1})
	fjRun(t, rt, func(*runtime.Worker) {
		rt.Pause()
		assert.NoError(t, rt.TryGo(func() {}))
		assert.Equal(t, 55, fjDoFib(10), "paused and full")
		assert.ErrorIs(t, rt.Close(), runtime.ErrInsideTask)
		assert.Equal(t, 55, fjDoFib(10), "closing")
	})
}

func TestDoInATaskLetsOtherTasksHaveItsSlot(t *testing.T) {
	t.Run("while it waits for a half", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 2})
		fjRun(t, rt, func(*runtime.Worker) {
			runtime.Do(func(w *runtime.Worker) {
				ran := make(chan struct{})
				fjSteal(w,
					func(*runtime.Worker) { assert.NoError(t, rt.TryGo(func() { close(ran) })) },
					func(*runtime.Worker) { <-ran })
			})
		})
	})
	t.Run("while it forks", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		fjRun(t, rt, func(*runtime.Worker) {
			runtime.Do(func(w *runtime.Worker) {
				var ran atomic.Bool
				assert.NoError(t, rt.TryGo(func() { ran.Store(true) }))
				for !ran.Load() {
					w.Checkpoint()
				}
			})
		})
	})
}

func TestLockHeldAcrossDo(t *testing.T) {
	var mu sync.Mutex
	sum := 0
	add := func(*runtime.Worker) {
		mu.Lock()
		defer mu.Unlock()
		runtime.Do(func(w *runtime.Worker) { fjFork(fjJoin).tree(w, 3, func(*runtime.Worker) { goruntime.Gosched() }) })
		sum++
	}
	addEight := func(w *runtime.Worker) { fjFork(fjJoin).tree(w, 3, add) }
	rt := newRuntime(t, runtime.Config{Workers: 2})
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() { runtime.Do(addEight) })
		callers.Go(func() { fjRun(t, rt, addEight) })
	}
	callers.Wait()
	assert.Equal(t, 4*8, sum)
}

func TestDoRaisesAPanicAgain(t *testing.T) {
	t.Run("of its own goroutine, without a word", func(t *testing.T) {
		logged := fjLog(t)
		assert.PanicsWithValue(t, "boom", func() { runtime.Do(fjOrigin("boom")) })
		assert.Empty(t, logged.String())
	})
	t.Run("of a thief, and logs where it began", func(t *testing.T) {
		logged := fjLog(t)
		assert.PanicsWithValue(t, "boom", func() {
			runtime.Do(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjOrigin("boom")) })
		})
		assert.Contains(t, logged.String(), "fjRaise")
	})
	t.Run("unless fn recovers it", func(t *testing.T) {
		logged := fjLog(t)
		runtime.Do(func(w *runtime.Worker) {
			assert.Panics(t, func() { fjSteal(w, fjNothing, fjOrigin("boom")) })
		})
		assert.Empty(t, logged.String())
	})
	assert.Equal(t, 55, fjDoFib(10))
}

func TestDoInATaskPassesOnTheOriginalStack(t *testing.T) {
	logged := fjLog(t)
	rt := newRuntime(t, runtime.Config{Workers: 2})
	check := func(*runtime.Worker) {
		err := fjTry(rt, func(*runtime.Worker) {
			runtime.Do(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjOrigin("boom")) })
		})
		var p *task.PanicError
		if assert.ErrorAs(t, err, &p) {
			assert.Contains(t, string(p.Stack), "fjRaise")
		}
	}
	check(nil)
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), check) // where Run calls its function in place
	assert.Empty(t, logged.String(), "OnPanic is the one report")
}

func TestDoRepeatsAThiefsGoexit(t *testing.T) {
	var caller sync.WaitGroup
	caller.Go(func() {
		runtime.Do(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjGoexit) })
		t.Error("Do returned")
	})
	caller.Wait()
	runtime.Do(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjNothing) }) // the thief was replaced
}

func TestDoWorksInsideAndOutsideBubbles(t *testing.T) {
	for range 2 {
		assert.Equal(t, 55, fjDoFib(10))
		synctest.Test(t, func(t *testing.T) {
			assert.Equal(t, 55, fjDoFib(10))
			start := time.Now()
			nap := func(*runtime.Worker) { time.Sleep(time.Hour) }
			runtime.Do(func(w *runtime.Worker) { runtime.JoinVoid(w, nap, nap) })
			assert.Equal(t, time.Hour, time.Since(start), "the halves sleep side by side, in the bubble's time")
		})
	}
}

func TestDoLeavesNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	var thief uint64
	runtime.Do(func(w *runtime.Worker) {
		fjSteal(w, fjSomeForks, func(*runtime.Worker) { thief = goroutine.ID() })
	})
	fjEventually(t, "the thief has exited", func() bool { return fjAlive(thief) == 0 })
	goleak.VerifyNone(t, before)
}
