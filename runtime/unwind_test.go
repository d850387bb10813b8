package runtime_test

import (
	"fmt"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// fjOrigin is the function to look for in a panic's stack.
func fjOrigin(value any) func(*runtime.Worker) {
	return func(*runtime.Worker) { fjRaise(value) }
}

func fjRaise(value any) { panic(value) }

func fjGoexit(*runtime.Worker) { goruntime.Goexit() }

// fjEachPlace tests each place in a fork where fail may be called. The function
// that it passes to test makes that fork, on a runtime of so many workers.
func fjEachPlace(t *testing.T, fail func(*runtime.Worker), test func(t *testing.T, workers int, job func(*runtime.Worker))) {
	fjEachFork(t, func(t *testing.T, fork fjFork) {
		for _, place := range []struct {
			name    string
			workers int
			job     func(*runtime.Worker)
		}{
			{"first half", 1, func(w *runtime.Worker) { fork(w, fail, fjNothing) }},
			{"second half", 1, func(w *runtime.Worker) { fork(w, fjNothing, fail) }},
			{"first half beside a thief", 2, func(w *runtime.Worker) { fork.stolen(w, fail, fjSomeForks) }},
			{"stolen half", 2, func(w *runtime.Worker) { fork.stolen(w, fjNothing, fail) }},
			{"both halves", 2, func(w *runtime.Worker) { fork.stolen(w, fail, fail) }},
			{"half stolen from a thief", 3, func(w *runtime.Worker) {
				fork.stolen(w, fjNothing, func(w *runtime.Worker) { fork.stolen(w, fjNothing, fail) })
			}},
			{"half that the joiner helps with", 2, func(w *runtime.Worker) {
				offered, helped := make(chan struct{}), make(chan struct{})
				fork(w, func(*runtime.Worker) { <-offered }, func(w *runtime.Worker) {
					fork(w,
						func(*runtime.Worker) { close(offered); <-helped },
						func(w *runtime.Worker) { close(helped); fail(w) })
				})
			}},
			{"every leaf", 4, func(w *runtime.Worker) { fork.tree(w, 8, fail) }},
		} {
			t.Run(place.name, func(t *testing.T) { test(t, place.workers, place.job) })
		}
	})
}

// fjAssertWorkers checks that rt still runs so many halves at once.
func fjAssertWorkers(t *testing.T, rt *runtime.Runtime, workers int) {
	var all sync.WaitGroup
	all.Add(workers)
	fjRun(t, rt, func(w *runtime.Worker) {
		runtime.WithScope(w, func(s *runtime.Scope) {
			for range workers {
				s.Spawn(w, func(*runtime.Worker) { all.Done(); all.Wait() })
			}
		})
	})
}

func TestPanicInAHalfIsReportedOnceWithItsOriginalStack(t *testing.T) {
	fjEachPlace(t, fjOrigin("boom"), func(t *testing.T, workers int, job func(*runtime.Worker)) {
		reports := make(chan *task.PanicError, 100)
		rt := newRuntime(t, runtime.Config{Workers: workers, OnPanic: func(p *task.PanicError) { reports <- p }})
		err := fjTry(rt, func(w *runtime.Worker) {
			job(w)
			t.Error("the join returned")
		})

		var p *task.PanicError
		require.ErrorAs(t, err, &p)
		assert.Equal(t, "boom", p.Value)
		assert.Contains(t, string(p.Stack), "fjRaise")
		fjAssertWorkers(t, rt, workers)
		require.Len(t, reports, 1)
		assert.Same(t, p, <-reports)
	})
}

func TestGoexitInAHalfFailsTheTaskAndLosesNoWorker(t *testing.T) {
	fjEachPlace(t, fjGoexit, func(t *testing.T, workers int, job func(*runtime.Worker)) {
		rt := newRuntime(t, runtime.Config{Workers: workers})
		unwound := false
		err := fjTry(rt, func(w *runtime.Worker) {
			defer func() { unwound = recover() == nil }()
			job(w)
			t.Error("the join returned")
		})
		assert.ErrorIs(t, err, task.ErrGoexit)
		assert.True(t, unwound, "the joiner's deferred calls run, and see no panic")
		fjAssertWorkers(t, rt, workers)
	})
}

func TestJoinerRecoversTheVeryValueAndForksOn(t *testing.T) {
	fjEachPlace(t, fjOrigin(errBoom), func(t *testing.T, workers int, job func(*runtime.Worker)) {
		rt := newRuntime(t, runtime.Config{Workers: workers, OnPanic: func(p *task.PanicError) { t.Error("reported:", p) }})
		fjRun(t, rt, func(w *runtime.Worker) {
			for range 3 {
				assert.PanicsWithValue(t, errBoom, func() { job(w) })
				assert.True(t, w.Hungry(), "a half is left on offer")
				assert.Equal(t, 55, fjJoinFib(w, 10))
			}
		})
	})
}

func TestJoinerUnwindsOnlyAfterAStartedSiblingHasEnded(t *testing.T) {
	for name, fail := range map[string]func(*runtime.Worker){"panic": fjOrigin("boom"), "Goexit": fjGoexit} {
		for _, failing := range []string{"first", "second"} {
			t.Run(fmt.Sprint(name, " in the ", failing, " half"), func(t *testing.T) {
				fjEachFork(t, func(t *testing.T, fork fjFork) {
					synctest.Test(t, func(t *testing.T) {
						rt := newRuntime(t, runtime.Config{Workers: 2})
						release, result := make(chan struct{}), make(chan error)
						a, b := fail, func(*runtime.Worker) { <-release }
						if failing == "second" {
							a, b = b, a
						}
						var unwound atomic.Bool
						go func() {
							result <- fjTry(rt, func(w *runtime.Worker) {
								defer unwound.Store(true)
								fork.stolen(w, a, b)
							})
						}()
						synctest.Wait()
						assert.False(t, unwound.Load())
						close(release)
						assert.Error(t, <-result)
					})
				})
			})
		}
	}
}

func TestStolenPanicKeepsItsStackWhateverItsValue(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for _, value := range []any{42, []int{1, 2}, map[string]int{"a": 1}, struct{ s []byte }{}, nil} {
		var p *task.PanicError
		require.ErrorAs(t, fjTry(rt, func(w *runtime.Worker) { fjSteal(w, fjNothing, fjOrigin(value)) }), &p)
		assert.Contains(t, string(p.Stack), "fjRaise", "%#v", value)
		if value == nil {
			assert.IsType(t, new(goruntime.PanicNilError), p.Value)
		} else {
			assert.Equal(t, value, p.Value)
		}
	}
}

func TestLaterPanicDoesNotInheritTheStackOfARecoveredOne(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	var p *task.PanicError
	require.ErrorAs(t, fjTry(rt, func(w *runtime.Worker) {
		assert.Panics(t, func() { fjSteal(w, fjNothing, fjOrigin("first")) })
		panic("second")
	}), &p)
	assert.Equal(t, "second", p.Value)
	assert.NotContains(t, string(p.Stack), "fjRaise")
}

func TestNilFunctionPanicsAtTheFork(t *testing.T) {
	void := func(*runtime.Worker) { t.Error("the other half ran") }
	ran := func(w *runtime.Worker) error { void(w); return nil }
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for name, call := range map[string]func(*runtime.Worker){
		"Split":           func(w *runtime.Worker) { runtime.Split[int, int](w, nil, 1, 2) },
		"Join first":      func(w *runtime.Worker) { _, _ = runtime.Join[int](w, nil, ran) },
		"Join second":     func(w *runtime.Worker) { _, _ = runtime.Join[error, int](w, ran, nil) },
		"JoinVoid first":  func(w *runtime.Worker) { runtime.JoinVoid(w, nil, void) },
		"JoinVoid second": func(w *runtime.Worker) { runtime.JoinVoid(w, void, nil) },
		"JoinErr first":   func(w *runtime.Worker) { _ = runtime.JoinErr(w, nil, ran) },
		"JoinErr second":  func(w *runtime.Worker) { _ = runtime.JoinErr(w, ran, nil) },
		"WithScope":       func(w *runtime.Worker) { runtime.WithScope(w, nil) },
		"Spawn":           func(w *runtime.Worker) { runtime.WithScope(w, func(s *runtime.Scope) { s.Spawn(w, nil) }) },
		"Do":              func(*runtime.Worker) { runtime.Do(nil) },
	} {
		fjRun(t, rt, func(w *runtime.Worker) {
			assert.PanicsWithValue(t, runtime.ErrNilFunc, func() { call(w) }, name)
		})
	}
	assert.ErrorIs(t, rt.Run(t.Context(), nil), runtime.ErrNilFunc)
}
