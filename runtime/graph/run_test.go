package graph_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/parallel"
	"github.com/pilfer/pilfer/task"
)

func TestRandomGraphsMatchASerialModel(t *testing.T) {
	onRuntimes(t, func(t *testing.T, rt *runtime.Runtime) {
		rapid.Check(t, func(t *rapid.T) {
			n := rapid.IntRange(0, 200).Draw(t, "n")
			failing := rapid.SliceOfN(rapid.IntRange(0, 200), 0, 3).Draw(t, "failing")
			mode := rapid.SampledFrom([]graph.Mode{graph.KeepGoing, graph.StopAtFirstError}).Draw(t, "mode")
			nodes, want := make([]graph.Node, n), make([]graph.Outcome, n)
			runs := make([]int, n) // unsynchronized, so that the race detector checks the order
			for i := range nodes {
				after := rapid.SliceOfN(rapid.IntRange(0, max(i-1, 0)), 0, min(i, 4)).Draw(t, "after")
				nodes[i] = node(strconv.Itoa(i), func(*runtime.Worker) error {
					runs[i]++
					if slices.ContainsFunc(after, func(d int) bool { return runs[d] != 1 }) {
						panic("started before a dependency")
					}
					if slices.Contains(failing, i) {
						return errBoom
					}
					return nil
				})
				want[i] = graph.Succeeded
				if slices.Contains(failing, i) {
					want[i] = graph.Failed
				}
				for _, d := range after {
					nodes[i].After = append(nodes[i].After, strconv.Itoa(d))
					if want[d] != graph.Succeeded {
						want[i] = graph.Skipped
					}
				}
			}
			nodes = rapid.Permutation(nodes).Draw(t, "order")

			report, err := run(context.Background(), rt, newGraph(t, nodes...), mode)
			if slices.Contains(want, graph.Failed) {
				require.ErrorIs(t, err, errBoom)
			} else {
				require.NoError(t, err)
			}
			results := slices.Collect(report.Results())
			require.Len(t, results, n)
			for at, res := range results {
				require.Equal(t, nodes[at].Name, res.Name)
				i, _ := strconv.Atoi(res.Name)
				if res.Outcome != graph.Canceled || mode == graph.KeepGoing || err == nil {
					require.Equal(t, want[i], res.Outcome, res.Name)
				}
				require.Equal(t, res.Outcome == graph.Succeeded || res.Outcome == graph.Failed, runs[i] == 1)
				require.LessOrEqual(t, runs[i], 1)
				require.Equal(t, res.Outcome != graph.Succeeded, errors.Is(res.Err, errBoom))
			}
		})
	})
}

func TestModesAfterAFailure(t *testing.T) {
	errOther := errors.New("other")
	g := newGraph(t,
		node("first", succeed), node("bad", fail), node("child", succeed, "bad"), node("grandchild", succeed, "child"),
		node("good", succeed), node("worse", func(*runtime.Worker) error { return errOther }))
	rt := newRuntime(t, 1)

	report, err := run(t.Context(), rt, g, graph.StopAtFirstError)
	assert.EqualError(t, err, `graph: "g": node "bad": boom`)
	assert.Equal(t, map[string]graph.Outcome{
		"first": graph.Succeeded, "bad": graph.Failed, "child": graph.Skipped, "grandchild": graph.Skipped,
		"good": graph.Canceled, "worse": graph.Canceled,
	}, outcomes(report))

	report, err = run(t.Context(), rt, g, graph.KeepGoing)
	assert.EqualError(t, err, `graph: "g": node "bad": boom (and 1 more failed)`)
	assert.ErrorIs(t, err, errBoom)
	assert.ErrorIs(t, err, errOther)
	assert.Equal(t, map[string]graph.Outcome{
		"first": graph.Succeeded, "bad": graph.Failed, "child": graph.Skipped, "grandchild": graph.Skipped,
		"good": graph.Succeeded, "worse": graph.Failed,
	}, outcomes(report))

	_, known := report.Result("nobody")
	assert.False(t, known)
	_, err = run(t.Context(), rt, g, 7)
	assert.EqualError(t, err, `graph: "g": unknown mode 7`)
}

func TestCancellationStopsEitherMode(t *testing.T) {
	for _, mode := range []graph.Mode{graph.StopAtFirstError, graph.KeepGoing} {
		for _, echo := range []bool{false, true} {
			ctx, cancel := context.WithCancelCause(t.Context())
			g := newGraph(t, node("a", func(w *runtime.Worker) error {
				cancel(errBoom)
				<-w.Context().Done()
				if echo {
					return w.Context().Err()
				}
				return nil
			}), node("b", succeed))
			report, err := run(ctx, newRuntime(t, 1), g, mode)
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, errBoom)
			b, _ := report.Result("b")
			assert.Equal(t, graph.Canceled, b.Outcome)
			assert.ErrorIs(t, b.Err, context.Canceled)
		}
	}
}

func TestPanicStopsTheRunOnceStartedNodesEnd(t *testing.T) {
	for want, leave := range map[error]func(){errBoom: func() { panic(errBoom) }, task.ErrGoexit: goruntime.Goexit} {
		synctest.Test(t, func(t *testing.T) {
			var slowEnded, laterRan atomic.Bool
			g := newGraph(t,
				node("slow", func(*runtime.Worker) error { time.Sleep(time.Hour); slowEnded.Store(true); return nil }),
				node("bad", func(*runtime.Worker) error { time.Sleep(time.Minute); leave(); return nil }),
				node("later", func(*runtime.Worker) error { laterRan.Store(true); return nil }, "slow"))
			_, err := run(t.Context(), newRuntime(t, 2), g, graph.KeepGoing)
			assert.ErrorIs(t, err, want)
			assert.True(t, slowEnded.Load())
			assert.False(t, laterRan.Load())
		})
	}
}

func TestReportHasEachNodesTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGraph(t, node("a", sleep(time.Second)), node("b", sleep(3*time.Second)), node("c", sleep(time.Second), "a"))
		report, err := run(t.Context(), newRuntime(t, 2), g, graph.StopAtFirstError)
		require.NoError(t, err)
		c, _ := report.Result("c")
		assert.Equal(t, time.Second, c.Start)
		assert.Equal(t, time.Second, c.Duration)
		assert.Equal(t, 3*time.Second, report.Duration())
	})
}

func sleep(d time.Duration) func(*runtime.Worker) error {
	return func(*runtime.Worker) error {
		time.Sleep(d)
		return nil
	}
}

func TestOneGraphRunsManyTimesAtOnceAndItsNodesFork(t *testing.T) {
	type key struct{}
	add := func(w *runtime.Worker) error {
		total := w.Context().Value(key{}).(*atomic.Int64)
		parallel.For(w, 100, func(_ *runtime.Worker, i int) { total.Add(int64(i)) })
		return nil
	}
	inner := newGraph(t, node("x", add), node("y", add))
	g := newGraph(t, node("a", add), node("b", add, "a"), node("c", add, "a"), node("d", func(w *runtime.Worker) error {
		_, err := inner.Run(w, graph.StopAtFirstError)
		return err
	}, "b", "c"))
	onRuntimes(t, func(t *testing.T, rt *runtime.Runtime) {
		var runs sync.WaitGroup
		for range 50 {
			runs.Go(func() {
				var total atomic.Int64
				_, err := run(context.WithValue(t.Context(), key{}, &total), rt, g, graph.StopAtFirstError)
				assert.NoError(t, err)
				assert.EqualValues(t, 5*4950, total.Load())
			})
		}
		runs.Wait()
	})
}

func TestEveryWorkerFindsAReadyNode(t *testing.T) {
	const workers = 16
	var arrived sync.WaitGroup
	arrived.Add(workers)
	nodes := []graph.Node{node("root", succeed)}
	for i := range workers {
		nodes = append(nodes, node(strconv.Itoa(i), func(*runtime.Worker) error {
			arrived.Done()
			arrived.Wait()
			return nil
		}, "root"))
	}
	_, err := run(t.Context(), newRuntime(t, workers), newGraph(t, nodes...), graph.StopAtFirstError)
	assert.NoError(t, err)
}

func stackDepth() int { return goruntime.Callers(0, make([]uintptr, 2000)) }

// In each stage the node that a helper takes ends last, so that the helper
// calls the next helper, and so on.
func TestLadderStaysParallelOnBoundedStacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stages = 500
		goroutines := goroutineCount()
		slow := func(w *runtime.Worker) error {
			assert.Less(t, stackDepth(), 1000)
			assert.Less(t, goroutineCount(), goroutines+100)
			return sleep(2 * time.Second)(w)
		}
		nodes := []graph.Node{node("long", sleep(2*stages*time.Second))}
		var after []string
		for i := range stages {
			a, b := fmt.Sprint("a", i), fmt.Sprint("b", i)
			nodes = append(nodes, node(a, sleep(time.Second), after...), node(b, slow, after...))
			after = []string{a, b}
		}
		report, err := run(t.Context(), newRuntime(t, 3), newGraph(t, nodes...), graph.StopAtFirstError)
		require.NoError(t, err)
		assert.Equal(t, 2*stages*time.Second, report.Duration())
	})
}

func TestLongChainNeedsNoDeepStack(t *testing.T) {
	n := 1_000_000
	if testing.Short() || prim.Race {
		n = 20_000
	}
	var first error
	names, nodes := make([]string, n), make([]graph.Node, n)
	for i := range nodes {
		names[i] = strconv.Itoa(i)
		nodes[i] = node(names[i], succeed, names[max(i-1, 0):i]...)
	}
	nodes[0].Run = func(*runtime.Worker) error { return first }
	nodes[n-1].Run = func(*runtime.Worker) error {
		assert.Less(t, stackDepth(), 100)
		return nil
	}
	g, rt := newGraph(t, nodes...), newRuntime(t, 2)

	report, err := run(t.Context(), rt, g, graph.KeepGoing)
	require.NoError(t, err)
	last, _ := report.Result(names[n-1])
	assert.Equal(t, graph.Succeeded, last.Outcome)

	first = errBoom
	report, err = run(t.Context(), rt, g, graph.KeepGoing)
	assert.EqualError(t, err, `graph: "g": node "0": boom`)
	last, _ = report.Result(names[n-1])
	assert.Equal(t, graph.Skipped, last.Outcome)
	assert.Same(t, errBoom, last.Err)
}

// goroutineCount stops the world to count. runtime.NumGoroutine does not, and while a collection
// frees the stacks of goroutines that have ended, it counts those too, by the thousand.
func goroutineCount() int {
	n, _ := goruntime.GoroutineProfile(make([]goruntime.StackRecord, 1))
	return n
}
