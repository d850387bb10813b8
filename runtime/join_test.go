package runtime_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
)

func TestStolenHalvesReturnTheirResultsInOrder(t *testing.T) {
	fjEachHost(t, func(t *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			started := make(chan struct{})
			n, s := runtime.Join(w,
				func(*runtime.Worker) int { <-started; return 7 },
				func(*runtime.Worker) string { close(started); return "seven" })
			assert.Equal(t, 7, n)
			assert.Equal(t, "seven", s)

			meet := make(chan string)
			left, right := runtime.Split(w, func(_ *runtime.Worker, side string) string {
				select {
				case meet <- side:
				case <-meet:
				}
				return side + " half"
			}, "left", "right")
			assert.Equal(t, "left half", left)
			assert.Equal(t, "right half", right)
		})
	})
}

func TestOneWorkerRunsHalvesInProgramOrder(t *testing.T) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		var order []int
		var visit func(w *runtime.Worker, lo, hi int)
		visit = func(w *runtime.Worker, lo, hi int) {
			if hi-lo == 1 {
				order = append(order, lo)
				return
			}
			mid := (lo + hi) / 2
			fork(w, func(w *runtime.Worker) { visit(w, lo, mid) }, func(w *runtime.Worker) { visit(w, mid, hi) })
		}
		fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) { visit(w, 0, 100) })
		assert.Len(t, order, 100)
		assert.IsIncreasing(t, order)
	})
}

func TestJoinErrReturnsTheFirstHalfsErrorOrElseTheSeconds(t *testing.T) {
	errA, errB := errors.New("a"), errors.New("b")
	for _, tc := range []struct {
		name       string
		stolen     bool
		a, b, want error
		skipped    bool
	}{
		{name: "neither fails"},
		{name: "a fails", a: errA, want: errA, skipped: true},
		{name: "b fails", b: errB, want: errB},
		{name: "neither fails, stolen", stolen: true},
		{name: "a fails, stolen", stolen: true, a: errA, want: errA},
		{name: "b fails, stolen", stolen: true, b: errB, want: errB},
		{name: "both fail, stolen", stolen: true, a: errA, b: errB, want: errA},
	} {
		t.Run(tc.name, func(t *testing.T) {
			workers, started, ended := 1, make(chan struct{}), false
			if tc.stolen {
				workers = 2
			}
			fjRun(t, newRuntime(t, runtime.Config{Workers: workers}), func(w *runtime.Worker) {
				err := runtime.JoinErr(w, func(*runtime.Worker) error {
					if tc.stolen {
						<-started
					}
					return tc.a
				}, func(*runtime.Worker) error {
					close(started)
					ended = true
					return tc.b
				})
				assert.Equal(t, tc.want, err)
				assert.Equal(t, !tc.skipped, ended)
			})
		})
	}
}

func TestJoinOffersItsSecondHalfHoweverMuchIsOnOffer(t *testing.T) {
	// The innermost first half ends only when thieves have run every second half.
	const depth = 200
	fjEachHost(t, func(_ *testing.T, host fjHost) {
		var seconds sync.WaitGroup
		seconds.Add(depth)
		release := make(chan struct{})
		var descend func(w *runtime.Worker, n int)
		descend = func(w *runtime.Worker, n int) {
			if n == 0 {
				close(release)
				seconds.Wait()
				return
			}
			fjJoin(w, func(w *runtime.Worker) { descend(w, n-1) }, func(*runtime.Worker) { <-release; seconds.Done() })
		}
		host(func(w *runtime.Worker) { descend(w, depth) })
	})
}

func TestForksReachEveryIdleWorker(t *testing.T) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		const depth, workers = 4, 1 << 4
		rt := newRuntime(t, runtime.Config{Workers: workers})
		for range 10 {
			var all sync.WaitGroup
			all.Add(workers)
			fjRun(t, rt, func(w *runtime.Worker) {
				fork.tree(w, depth, func(*runtime.Worker) { all.Done(); all.Wait() })
			})
		}
	})
}

func TestJoinsNest100000Deep(t *testing.T) {
	depth := scaled(100_000)
	chain := func(t *testing.T, fork fjFork) {
		var leaves atomic.Int64
		leaf := func(*runtime.Worker) { leaves.Add(1) }
		var descend func(w *runtime.Worker, n int)
		descend = func(w *runtime.Worker, n int) {
			if n > 0 {
				fork(w, func(w *runtime.Worker) { descend(w, n-1) }, leaf)
			}
		}
		fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) { descend(w, depth) })
		assert.EqualValues(t, depth, leaves.Load())
	}
	t.Run("Split", func(t *testing.T) { chain(t, fjSplit) })
	t.Run("Join", func(t *testing.T) { chain(t, fjJoin) })
	t.Run("Join, through the second half", func(t *testing.T) {
		chain(t, func(w *runtime.Worker, deep, leaf func(*runtime.Worker)) { fjJoin(w, leaf, deep) })
	})
}

func TestJoinerHelpsWithForksOfItsStolenHalf(t *testing.T) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		var joiner, helper uint64
		offered, helped := make(chan struct{}), make(chan struct{})
		fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
			joiner = goroutine.ID()
			fork(w, func(*runtime.Worker) { <-offered }, func(w *runtime.Worker) {
				fork(w,
					func(*runtime.Worker) { close(offered); <-helped },
					func(*runtime.Worker) { helper = goroutine.ID(); close(helped) })
			})
		})
		assert.Equal(t, joiner, helper)
	})
}

func TestJoinerLeavesOtherWorkToOtherGoroutines(t *testing.T) {
	// All three slots are taken, so the other work starts only once the join waits.
	// The stolen half ends only after that work has run.
	for name, offer := range map[string]func(*runtime.Runtime, *runtime.Worker, func(), func()){
		"a task": func(rt *runtime.Runtime, _ *runtime.Worker, work, hold func()) {
			assert.NoError(t, rt.Go(context.Background(), work))
			hold()
		},
		"another task's half": func(_ *runtime.Runtime, w *runtime.Worker, work, hold func()) {
			runtime.JoinVoid(w, func(*runtime.Worker) { hold() }, func(*runtime.Worker) { work() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			fjEachFork(t, func(t *testing.T, fork fjFork) {
				rt := newRuntime(t, runtime.Config{Workers: 3})
				var joiner, other uint64
				stolen, offered, ran := make(chan struct{}), make(chan struct{}), make(chan struct{})
				wait := fjStart(t, rt, func(w *runtime.Worker) {
					joiner = goroutine.ID()
					fork(w, func(*runtime.Worker) { <-offered }, func(*runtime.Worker) { close(stolen); <-ran })
				})
				<-stolen
				fjRun(t, rt, func(w *runtime.Worker) {
					offer(rt, w, func() { other = goroutine.ID(); close(ran) }, func() { close(offered); <-ran })
				})
				wait()
				assert.NotEqual(t, joiner, other)
			})
		})
	}
}

func TestStackDepthIsIndependentOfTheBacklog(t *testing.T) {
	const depth, framesPerLevel = 3, 16
	rt := newRuntime(t, runtime.Config{Workers: 4})
	rt.Pause()
	var tooDeep atomic.Int64
	waits := make([]func(), scaled(2000))
	for i := range waits {
		waits[i] = fjStart(t, rt, func(w *runtime.Worker) {
			fjFork(fjJoin).tree(w, depth, func(*runtime.Worker) {
				if goruntime.Callers((depth+2)*framesPerLevel, make([]uintptr, 1)) > 0 {
					tooDeep.Add(1)
				}
				goruntime.Gosched() // so that halves are stolen, and joins wait
			})
		})
	}
	rt.Resume()
	for _, wait := range waits {
		wait()
	}
	assert.Zero(t, tooDeep.Load())
}

func TestSmallJobsReturnWhileLargeOnesGoOn(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	defer fjOccupy(t, rt, 4, fjSomeForks)()
	for range 10 {
		fjRun(t, rt, func(w *runtime.Worker) { assert.Equal(t, 144, fjJoinFib(w, 12)) })
	}
}

func TestLockHeldAcrossAJoinWhileOtherTasksWantIt(t *testing.T) {
	t.Run("the joiner's slot goes to one of them", func(t *testing.T) {
		fjEachFork(t, func(t *testing.T, fork fjFork) {
			rt := newRuntime(t, runtime.Config{Workers: 2})
			var mu sync.Mutex
			var rivals sync.WaitGroup
			wanted := make(chan struct{}, 4)
			fjRun(t, rt, func(w *runtime.Worker) {
				mu.Lock()
				defer mu.Unlock()
				fork.stolen(w, func(*runtime.Worker) {
					for range cap(wanted) {
						rivals.Add(1)
						assert.NoError(t, rt.Go(t.Context(), func() {
							wanted <- struct{}{}
							mu.Lock()
							defer mu.Unlock()
							rivals.Done()
						}))
					}
				}, func(*runtime.Worker) { <-wanted })
			})
			rivals.Wait()
		})
	})
	atCheckpoint := func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		var mu sync.Mutex
		var wanted atomic.Bool
		var rival func()
		fjRun(t, rt, func(w *runtime.Worker) {
			mu.Lock()
			defer mu.Unlock()
			rival = fjStart(t, rt, func(*runtime.Worker) {
				wanted.Store(true)
				mu.Lock()
				defer mu.Unlock()
			})
			for !wanted.Load() {
				fjSomeForks(w)
			}
		})
		rival()
	}
	t.Run("the only slot goes to one of them at a checkpoint", atCheckpoint)
	inBubble(t, "the same where time stands still", atCheckpoint)
}

func TestLockHeldAcrossAJoinWhileSiblingsWantIt(t *testing.T) {
	fjEachHost(t, func(t *testing.T, host fjHost) {
		fjEachFork(t, func(t *testing.T, fork fjFork) {
			var mu sync.Mutex
			sum := 0
			host(func(w *runtime.Worker) {
				fork.tree(w, 3, func(w *runtime.Worker) {
					mu.Lock()
					defer mu.Unlock()
					fork.tree(w, 3, func(*runtime.Worker) { goruntime.Gosched() })
					sum++
				})
			})
			assert.Equal(t, 8, sum)
		})
	})
}

func TestHalvesShareTheirTasksContext(t *testing.T) {
	type key struct{}
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "value"))
		err := newRuntime(t, runtime.Config{Workers: 2}).Run(ctx, func(w *runtime.Worker) error {
			fork.stolen(w, func(*runtime.Worker) { cancel() }, func(w *runtime.Worker) {
				<-w.Context().Done()
				assert.Equal(t, "value", w.Context().Value(key{}))
			})
			return w.Context().Err()
		})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestForksAreWholeWhateverBefallsTheirTask(t *testing.T) {
	for name, befall := range map[string]func(*runtime.Runtime, context.CancelFunc){
		"cancellation": func(_ *runtime.Runtime, cancel context.CancelFunc) { cancel() },
		"a pause":      func(rt *runtime.Runtime, _ context.CancelFunc) { rt.Pause() },
		"an expired shutdown": func(rt *runtime.Runtime, _ context.CancelFunc) {
			expired, cancel := context.WithCancel(context.Background())
			cancel()
			assert.ErrorIs(t, rt.Shutdown(expired), context.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fjEachFork(t, func(t *testing.T, fork fjFork) {
				rt := newRuntime(t, runtime.Config{Workers: 2})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var leaves atomic.Int64
				half := func(w *runtime.Worker) { fork.tree(w, 7, func(*runtime.Worker) { leaves.Add(1) }) }
				err := rt.Run(ctx, func(w *runtime.Worker) error {
					var outside sync.WaitGroup
					outside.Go(func() { befall(rt, cancel) })
					outside.Wait()
					fork.stolen(w, half, half)
					return nil
				})
				assert.NoError(t, err)
				assert.EqualValues(t, 256, leaves.Load())
			})
		})
	}
}

func TestHalfThatWaitsLendsItsSlotToItsSibling(t *testing.T) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		meet := make(chan struct{})
		fjRun(t, rt, func(w *runtime.Worker) {
			fork(w,
				func(*runtime.Worker) { runtime.Blocking(func() { <-meet; <-meet }) },
				func(*runtime.Worker) { runtime.Blocking(func() { meet <- struct{}{}; close(meet) }) })
		})
		assert.EqualValues(t, 1, rt.Stats().Steals)
	})
}

func TestForksMadeWithinBlockingAreOffered(t *testing.T) {
	fjEachHost(t, func(_ *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			runtime.Blocking(func() {
				for range 3 {
					fjSteal(w, fjNothing, fjNothing)
				}
			})
		})
	})
}

func TestHungryMeansNothingIsOnOffer(t *testing.T) {
	fjRun(t, newRuntime(t, runtime.Config{Workers: 1}), func(w *runtime.Worker) {
		assert.True(t, w.Hungry())
		runtime.JoinVoid(w,
			func(w *runtime.Worker) { assert.False(t, w.Hungry()) },
			func(w *runtime.Worker) { assert.True(t, w.Hungry()) })
	})
	fjRun(t, newRuntime(t, runtime.Config{Workers: 2}), func(w *runtime.Worker) {
		fjSteal(w, func(w *runtime.Worker) { assert.True(t, w.Hungry(), "after a steal") }, fjNothing)
	})
}

func TestStatsCountEveryForkAndSteal(t *testing.T) {
	needsStats(t)
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		synctest.Test(t, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2})
			fjRun(t, rt, func(w *runtime.Worker) { fork.stolen(w, fjNothing, fjNothing) })
			synctest.Wait()
			require.EqualValues(t, 1, rt.Stats().Steals)

			fjRun(t, rt, func(w *runtime.Worker) { fork.tree(w, 10, (*runtime.Worker).Checkpoint) })
			synctest.Wait()
			assert.EqualValues(t, 1<<10, rt.Stats().Forks)
		})
	})
}
