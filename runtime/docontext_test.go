package runtime_test

import (
	"bytes"
	"context"
	goruntime "runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// doContext is DoContext as an fjHost.
func doContext(fn func(*runtime.Worker)) {
	_ = runtime.DoContext(background, func(w *runtime.Worker) error { fn(w); return nil })
}

// atEachCaller tests each kind of place from which library code may be called. There is a thief in each.
func atEachCaller(t *testing.T, test func(*testing.T)) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	for name, call := range map[string]func(t *testing.T, fn func()){
		"outside":           func(_ *testing.T, fn func()) { fn() },
		"beneath Do":        func(_ *testing.T, fn func()) { runtime.Do(func(*runtime.Worker) { fn() }) },
		"beneath DoContext": func(_ *testing.T, fn func()) { doContext(func(*runtime.Worker) { fn() }) },
		"in a task":         func(t *testing.T, fn func()) { inTask(t, rt, func(context.Context) { fn() }) },
		"in Blocking":       func(t *testing.T, fn func()) { inTask(t, rt, func(context.Context) { runtime.Blocking(fn) }) },
		"in a bare task": func(t *testing.T, fn func()) {
			done := newGate(t)
			assert.NoError(t, rt.Go(background, func() { defer done.open(); fn() }))
			done.wait()
		},
		"in a stolen half": func(t *testing.T, fn func()) {
			fjRun(t, rt, func(w *runtime.Worker) { fjSteal(w, fjNothing, func(*runtime.Worker) { fn() }) })
		},
	} {
		t.Run(name, func(t *testing.T) { call(t, func() { test(t) }) })
	}
}

func TestDoContextGivesItsContextToEveryHalf(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	cancel() // which skips nothing
	atEachCaller(t, func(t *testing.T) {
		var halves atomic.Int32
		half := func(w *runtime.Worker) {
			halves.Add(1)
			assert.True(t, w.Context() == ctx)
		}
		assert.Equal(t, errBoom, runtime.DoContext(ctx, func(w *runtime.Worker) error {
			fjSteal(w, half, half)
			fjFork(fjScope).tree(w, 6, half)
			return errBoom
		}))
		assert.EqualValues(t, 2+64, halves.Load())
	})
}

func TestDoContextRaisesAPanicAgain(t *testing.T) {
	fjLog(t)
	atEachCaller(t, func(t *testing.T) {
		crash := func(*runtime.Worker) { explode() }
		assert.PanicsWithValue(t, errBoom, func() { doContext(crash) })
		assert.PanicsWithValue(t, errBoom, func() { doContext(func(w *runtime.Worker) { fjSteal(w, fjNothing, crash) }) })
		doContext(func(w *runtime.Worker) { assert.Equal(t, 55, fjFib(w, 10)) })
	})
}

func TestDoContextLeavesItsCallersContextAlone(t *testing.T) {
	inner := context.WithValue(background, contextKey{}, "inner")
	fjEachHost(t, func(t *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			own := w.Context()
			isOwn := func(w *runtime.Worker) { assert.True(t, w.Context() == own) }
			// The second half is on offer before DoContext begins, and runs before it returns.
			ran := newGate(t)
			runtime.JoinVoid(w,
				func(*runtime.Worker) {
					_ = runtime.DoContext(inner, func(*runtime.Worker) error { ran.wait(); return nil })
				},
				func(w *runtime.Worker) { isOwn(w); ran.open() })
			assert.Panics(t, func() { _ = runtime.DoContext(inner, func(*runtime.Worker) error { panic(errBoom) }) })
			fjSteal(w, isOwn, isOwn)
		})
	})
}

func TestDoContextInATaskUsesThatTasksWorkers(t *testing.T) {
	needsStats(t)
	rt := newRuntime(t, runtime.Config{Workers: 2})
	inTask(t, rt, func(context.Context) {
		doContext(func(w *runtime.Worker) {
			fjSteal(w, fjNothing, func(*runtime.Worker) { assert.ErrorIs(t, rt.Close(), runtime.ErrInsideTask) })
		})
	})
	require.NoError(t, rt.Close())
	assert.EqualValues(t, 1, rt.Stats().Steals)
}

func TestDoContextRepeatsAGoexit(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2})
	assert.ErrorIs(t, errOf(submit(t, rt, func(context.Context) error {
		doContext(func(w *runtime.Worker) { fjSteal(w, fjNothing, fjGoexit) })
		return nil
	})), task.ErrGoexit)
	fjAssertWorkers(t, rt, 2)
}

func TestDoContextRefusesNilArguments(t *testing.T) {
	atEachCaller(t, func(t *testing.T) {
		var none context.Context
		assert.ErrorContains(t, runtime.DoContext(none, func(*runtime.Worker) error { return errBoom }), "context is nil")
		assert.ErrorIs(t, runtime.DoContext(background, nil), runtime.ErrNilFunc)
	})
}

func TestYieldLetsAWaitingTaskRun(t *testing.T) {
	for name, within := range map[string]func(func()){
		"a task":    func(fn func()) { fn() },
		"DoContext": func(fn func()) { doContext(func(*runtime.Worker) { fn() }) },
		"Do":        func(fn func()) { runtime.Do(func(*runtime.Worker) { fn() }) },
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 1})
			var stop atomic.Bool
			defer stop.Store(true)
			started := newGate(t)
			require.NoError(t, rt.Go(background, func() {
				within(func() {
					for started.open(); !stop.Load(); {
						runtime.Yield()
					}
				})
			}))
			started.wait()
			require.NoError(t, rt.Go(background, func() { stop.Store(true) }))
			fjEventually(t, "the second task has run", stop.Load)
		})
	}
}

func TestYieldTakesNoWorkerWhereItHasNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		yield := func() {
			for range 10_000 {
				runtime.Yield()
			}
		}
		goroutines := goroutinesInBubbles()
		require.Positive(t, goroutines)
		yield()
		assert.LessOrEqual(t, goroutinesInBubbles(), goroutines)

		occupied, done := newGate(t), newGate(t)
		require.NoError(t, rt.Go(background, func() { runtime.Blocking(func() { occupied.wait(); yield(); done.open() }) }))
		occupy(t, rt, 1)
		next := submit(t, rt, succeed)
		occupied.open()
		done.wait()
		assert.Equal(t, task.Pending, next.Outcome())
	})
}

// goroutinesInBubbles leaves out the rest of the process, where a timer of the default runtime may start one at any time.
func goroutinesInBubbles() int {
	dump := make([]byte, 1<<20)
	return bytes.Count(dump[:goruntime.Stack(dump, true)], []byte(", synctest bubble "))
}
