package parallel_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	goruntime "runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

var errBoom = errors.New("boom")

// A loop calls visit for each index in [0, n), by way of one of the functions.
type loop func(w *runtime.Worker, n int, visit func(i int))

func visitRange(lo, hi int, visit func(int)) {
	for i := lo; i < hi; i++ {
		visit(i)
	}
}

func add(a, b int) int { return a + b }

// loops are the functions that have no error result.
var loops = map[string]loop{
	"For": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.For(w, n, func(_ *runtime.Worker, i int) { visit(i) })
	},
	"ForRange": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ForRange(w, n, func(_ *runtime.Worker, lo, hi int) { visitRange(lo, hi, visit) })
	},
	"ForWith": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ForWith(w, n, func() int { return 0 }, func(_ *runtime.Worker, _, lo, hi int) { visitRange(lo, hi, visit) })
	},
	"ForBlocks": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ForBlocks(w, n, 1, func(_ *runtime.Worker, lo, hi int) { visitRange(lo, hi, visit) })
	},
	"ReduceBlocks": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ReduceBlocks(w, n, 1, func(_ *runtime.Worker, lo, hi int) int { visitRange(lo, hi, visit); return 0 }, add)
	},
	"ForTiles": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ForTiles(w, 1, n, func(_ *runtime.Worker, t parallel.Tile) { visitRange(t.ColLo, t.ColHi, visit) })
	},
	"Reduce": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.Reduce(w, n, func(_ *runtime.Worker, i int) int { visit(i); return i }, add)
	},
	"Fold": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.Fold(w, n, func() int { return 0 },
			func(_ *runtime.Worker, _, lo, hi int) int { visitRange(lo, hi, visit); return 0 }, add)
	},
	"Find": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.Find(w, n, func(_ *runtime.Worker, i int) bool { visit(i); return false })
	},
	"FindRange": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.FindRange(w, n, func(_ *runtime.Worker, lo, hi int) int { visitRange(lo, hi, visit); return -1 })
	},
	"FindAny": func(w *runtime.Worker, n int, visit func(int)) {
		anyOf(w, n, func(_ *runtime.Worker, i int) bool { visit(i); return false })
	},
	"ForTilesOf": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ForTilesOf(w, n, 1, 1, 1, func(_ *runtime.Worker, t parallel.Tile) { visitRange(t.RowLo, t.RowHi, visit) })
	},
	"Map": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.Map(w, upTo(n), func(_ *runtime.Worker, i int) int { visit(i); return i })
	},
	"Filter": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.Filter(w, upTo(n), func(_ *runtime.Worker, i int) bool { visit(i); return true })
	},
	"ForSeq": func(w *runtime.Worker, n int, visit func(int)) {
		parallel.ForSeq(w, slices.Values(upTo(n)), func(_ *runtime.Worker, i int) { visit(i) })
	},
}

// counted names those that take a count, which may be huge or negative.
var counted = []string{
	"For", "ForRange", "ForWith", "ForBlocks", "ForTiles", "ForTilesOf",
	"Reduce", "ReduceBlocks", "Fold", "Find", "FindRange", "FindAny",
}

// errLoops are those that have one.
var errLoops = map[string]func(w *runtime.Worker, n int, visit func(i int) error) error{
	"ForErr": func(w *runtime.Worker, n int, visit func(int) error) error {
		return parallel.ForErr(w, n, func(_ *runtime.Worker, i int) error { return visit(i) })
	},
	"MapErr": func(w *runtime.Worker, n int, visit func(int) error) error {
		_, err := parallel.MapErr(w, make([]struct{}, n), func() func(*runtime.Worker, struct{}) (struct{}, error) {
			var calls atomic.Int64
			return func(*runtime.Worker, struct{}) (struct{}, error) { return struct{}{}, visit(int(calls.Add(1) - 1)) }
		}())
		return err
	},
	"ForSeqErr": func(w *runtime.Worker, n int, visit func(int) error) error {
		return parallel.ForSeqErr(w, count(n), func(_ *runtime.Worker, i int) error { return visit(i) })
	},
	"Pipeline": func(w *runtime.Worker, n int, visit func(int) error) error {
		return parallel.Pipeline(w, count(n), math.MaxInt,
			func(_ *runtime.Worker, i int) (int, error) { return i, visit(i) },
			func(*runtime.Worker, int) error { return nil })
	},
}

// endless is a count that no test could wait for.
const endless = math.MaxInt

func TestLoopsVisitEachIndexOnce(t *testing.T) {
	for name, loop := range loops {
		t.Run(name, func(t *testing.T) {
			checkOnPools(t, func(t *rapid.T, p pool) {
				seen := make(visits, counts.Draw(t, "n"))
				p.do(t, func(w *runtime.Worker) { loop(w, len(seen), func(i int) { seen[i].Add(1) }) })
				seen.requireOnce(t)
			})
		})
	}
}

func TestErrLoopsVisitEachIndexOnce(t *testing.T) {
	for name, loop := range errLoops {
		t.Run(name, func(t *testing.T) {
			checkOnPools(t, func(t *rapid.T, p pool) {
				seen := make(visits, counts.Draw(t, "n"))
				require.NoError(t, p.Run(context.Background(), func(w *runtime.Worker) error {
					return loop(w, len(seen), func(i int) error { seen[i].Add(1); return nil })
				}))
				seen.requireOnce(t)
			})
		})
	}
}

func TestNestedLoopsVisitEachPairOnce(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		const n = 150
		seen := make(visits, n*n)
		p.do(t, func(w *runtime.Worker) {
			parallel.For(w, n, func(w *runtime.Worker, i int) {
				parallel.ForRange(w, n, func(_ *runtime.Worker, lo, hi int) { seen.add(i*n+lo, i*n+hi) })
			})
		})
		seen.requireOnce(t)
	})
}

func TestIdleWorkerTakesEverythingBesideABlockedIteration(t *testing.T) {
	p := newPool(t, 2)
	for _, tc := range []struct {
		loop    string
		n, step int
	}{
		{"For", 2, 1}, {"For", 3, 1}, {"For", 100, 1}, {"For", 30001, 3750},
		{"Map", 100, 1}, {"Reduce", 100, 1}, {"Filter", 100, 9}, {"Find", 100, 9}, {"ForTiles", 100, 9},
		{"ForBlocks", 100, 9}, {"FindAny", 100, 9},
		{"ForSeq", 2, 1}, {"ForSeq", 1000, 111},
	} {
		t.Run(fmt.Sprint(tc.loop, " of ", tc.n), func(t *testing.T) {
			for index := 0; index < tc.n; index += tc.step {
				s := newStraggler(tc.n, index)
				p.do(t, func(w *runtime.Worker) { loops[tc.loop](w, tc.n, s.visit) })
				require.Zero(t, s.left.Load())
			}
		})
	}
}

func TestEveryWorkerFindsAnIterationWhileTheOthersBlock(t *testing.T) {
	const workers = 16
	p := newPool(t, workers)
	for name, loop := range loops {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Int32
			all := make(chan struct{})
			p.do(t, func(w *runtime.Worker) {
				loop(w, workers, func(int) {
					if arrived.Add(1) == workers {
						close(all)
					}
					<-all
				})
			})
		})
	}
}

func TestBlockedIterationDeepInATreeOfForks(t *testing.T) {
	var descend func(w *runtime.Worker, depth int)
	s := newStraggler(50, 20)
	descend = func(w *runtime.Worker, depth int) {
		if depth == 0 {
			loops["For"](w, 50, s.visit)
			return
		}
		runtime.JoinVoid(w, func(w *runtime.Worker) { descend(w, depth-1) }, func(*runtime.Worker) {})
	}
	newPool(t, 2).do(t, func(w *runtime.Worker) { descend(w, 100) })
	assert.Zero(t, s.left.Load())
}

func TestLongLoopLetsOtherTasksRun(t *testing.T) {
	for _, name := range counted {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 1)
			var served atomic.Bool
			err := p.try(func(w *runtime.Worker) {
				loops[name](w, endless, func(i int) {
					if i == 0 {
						assert.NoError(t, p.TryGo(func() { served.Store(true) }))
					}
					if served.Load() {
						panic(errBoom) // the only way out
					}
				})
			})
			assert.ErrorIs(t, err, errBoom)
		})
	}
}

func TestCancellationLeavesResultsWhole(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		for name, loop := range loops {
			seen := make(visits, 2000)
			require.NoError(t, p.cancelable(func(w *runtime.Worker, cancel context.CancelCauseFunc) error {
				cancel(nil)
				loop(w, len(seen), func(i int) { seen[i].Add(1) })
				return nil
			}), name)
			seen.requireOnce(t)
		}
	})
}

func TestPanicReachesTheCallerAfterRunningIterationsEnd(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		for name, loop := range loops {
			for _, at := range []int{0, 700, 999} {
				var running atomic.Int32
				err := p.try(func(w *runtime.Worker) {
					defer func() { assert.Zero(t, running.Load(), name) }()
					loop(w, 1000, func(i int) {
						running.Add(1)
						defer running.Add(-1)
						if i == at {
							explode()
						}
					})
				})
				var panicked *task.PanicError
				require.ErrorAs(t, err, &panicked, name)
				assert.Equal(t, errBoom, panicked.Value, name)
				assert.Contains(t, string(panicked.Stack), "explode", name)
			}
		}
	})
}

func explode() { panic(errBoom) }

func TestPanicOrGoexitStopsTheOtherWorkers(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		for want, leave := range map[error]func(){errBoom: explode, task.ErrGoexit: goruntime.Goexit} {
			for _, name := range counted {
				var calls atomic.Int64
				err := p.try(func(w *runtime.Worker) {
					loops[name](w, endless, func(int) {
						if calls.Add(1) == 20000 {
							leave()
						}
					})
				})
				assert.ErrorIs(t, err, want, name)
			}
		}
	})
}

func TestErrLoopsStopEarlyWithTheRootError(t *testing.T) {
	errCause := errors.New("the cause")
	for name, tc := range map[string]struct {
		fail func(context.Context, context.CancelCauseFunc) error
		want []error
	}{
		"error": {
			func(context.Context, context.CancelCauseFunc) error { return errBoom },
			[]error{errBoom},
		},
		"cancellation": {
			func(_ context.Context, cancel context.CancelCauseFunc) error { cancel(nil); return nil },
			[]error{context.Canceled},
		},
		"cancellation with a cause": {
			func(ctx context.Context, cancel context.CancelCauseFunc) error { cancel(errCause); return ctx.Err() },
			[]error{context.Canceled, errCause},
		},
		"error after its own cancellation": {
			func(_ context.Context, cancel context.CancelCauseFunc) error {
				cancel(nil)
				goruntime.Gosched()
				return errBoom
			},
			[]error{errBoom},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onPools(t, func(t *testing.T, p pool) {
				for name, loop := range errLoops {
					err := p.cancelable(func(w *runtime.Worker, cancel context.CancelCauseFunc) error {
						ctx := w.Context()
						return loop(w, endless, func(i int) error {
							if i == 3000 {
								return tc.fail(ctx, cancel)
							}
							return ctx.Err()
						})
					})
					for _, want := range tc.want {
						assert.ErrorIs(t, err, want, name)
					}
				}
			})
		})
	}
}

func TestErrLoopsStartNothingOnceCanceled(t *testing.T) {
	for name, loop := range errLoops {
		err := newPool(t, 2).cancelable(func(w *runtime.Worker, cancel context.CancelCauseFunc) error {
			cancel(nil)
			return loop(w, 100, func(int) error { return errBoom })
		})
		assert.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestOneWorkerStopsAtTheFailingIteration(t *testing.T) {
	for name, loop := range errLoops {
		var calls atomic.Int32
		err := newPool(t, 1).Run(context.Background(), func(w *runtime.Worker) error {
			return loop(w, 1, func(int) error { calls.Add(1); return errBoom })
		})
		assert.Same(t, errBoom, err, name)
		assert.EqualValues(t, 1, calls.Load(), name)
	}
}

func TestNegativeCountIsReportedWithItsValue(t *testing.T) {
	p := newPool(t, 1)
	for _, name := range counted {
		err := p.try(func(w *runtime.Worker) { loops[name](w, -7, func(int) {}) })
		assert.Equal(t, "parallel: "+name+": negative count -7", fmt.Sprint(panicValue(t, err)))
	}
	p.do(t, func(w *runtime.Worker) {
		assert.EqualError(t, parallel.ForErr(w, -7, nil), "parallel: ForErr: negative count -7")
	})
}

func TestRangesAreNeverEmpty(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		n := counts.Draw(t, "n")
		p.do(t, func(w *runtime.Worker) {
			parallel.ForRange(w, n, func(_ *runtime.Worker, lo, hi int) {
				if lo >= hi {
					panic(fmt.Sprint("range ", lo, hi))
				}
			})
		})
	})
}

func TestTilesCoverTheGridOnce(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		rows, cols := rapid.IntRange(0, 130).Draw(t, "rows"), rapid.IntRange(0, 130).Draw(t, "cols")
		seen := make(visits, rows*cols)
		p.do(t, func(w *runtime.Worker) {
			parallel.ForTiles(w, rows, cols, func(_ *runtime.Worker, tile parallel.Tile) {
				for r := tile.RowLo; r < tile.RowHi; r++ {
					seen.add(r*cols+tile.ColLo, r*cols+tile.ColHi)
				}
			})
		})
		seen.requireOnce(t)
	})
}
