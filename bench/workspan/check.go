package main

// The speed-ups that package workspan predicts, beside those of real and simulated runs.

import (
	"context"
	"math"
	"regexp"
	goruntime "runtime"
	"slices"
	"time"

	"github.com/pilfer/pilfer/bench/internal/report"
	"github.com/pilfer/pilfer/bench/internal/sim"
	"github.com/pilfer/pilfer/bench/internal/uts"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// compute does about n microseconds of work.
func compute(n int) {
	x := uint64(n)
	for range n {
		x = churn(x)
	}
	goruntime.KeepAlive(x)
}

// programs have parallelism from hardly any to plenty. Their size is that of the
// command's items, of which they take a small part, so that a run is short.
func programs() []algorithm {
	program := func(name string, fn func(w *runtime.Worker, step func())) algorithm {
		return algorithm{name: name, prepare: func(n int) func() func(*runtime.Worker) {
			return func() func(*runtime.Worker) {
				return func(w *runtime.Worker) { fn(w, func() { compute(n / 40_000) }) }
			}
		}}
	}
	serialThenLoop := func(serial, loop int) func(*runtime.Worker, func()) {
		return func(w *runtime.Worker, step func()) {
			for range serial {
				step()
			}
			parallel.For(w, loop, func(*runtime.Worker, int) { step() })
		}
	}
	sortPairs := on("SortStableFunc of pairs", "", pairs(func(n int) int { return n }),
		func(w *runtime.Worker, s []pair) { parallel.SortStableFunc(w, s, byKey) })
	return []algorithm{
		program("A loop after a serial step of half the work", serialThenLoop(32, 32)),
		program("A loop after a serial step of an eighth", serialThenLoop(8, 56)),
		program("Loops of three iterations, one after another", func(w *runtime.Worker, step func()) {
			for range 10 {
				parallel.For(w, 3, func(*runtime.Worker, int) { step(); step() })
			}
		}),
		program("A graph: a chain of 40 nodes beside 20 others", func(w *runtime.Worker, step func()) {
			g, err := graph.NewIndexed("chain", 60, func(deps []int, i int) []int {
				if 0 < i && i < 40 {
					deps = append(deps, i-1)
				}
				return deps
			}, func(*runtime.Worker, int) error { step(); return nil })
			check(err)
			_, err = g.Run(w, graph.StopAtFirstError)
			check(err)
		}),
		{name: sortPairs.name, prepare: func(n int) func() func(*runtime.Worker) { return sortPairs.prepare(n/50 + 1) }},
	}
}

// checkRealRuns runs the programs on one worker, and on one for each core.
func checkRealRuns(pattern *regexp.Regexp, o options) (rows []report.Prediction) {
	const moreTries = 8 // the runs are short, and need every core at once
	cores := goruntime.GOMAXPROCS(0)
	for _, p := range programs() {
		if !pattern.MatchString("real: " + p.name) {
			continue
		}
		next := p.prepare(o.items)
		speedup := float64(fastest(1, moreTries*o.tries, next)) / float64(fastest(cores, moreTries*o.tries, next))
		rows = append(rows, report.Prediction{Name: p.name, Report: measure(cores, o.tries, next), Workers: cores, Speedup: speedup})
	}
	return rows
}

// fastest returns the least time that some real runs take.
func fastest(workers, tries int, next func() func(*runtime.Worker)) time.Duration {
	rt, err := runtime.New(runtime.Config{Workers: workers})
	check(err)
	defer rt.Close()
	least := time.Duration(math.MaxInt64)
	for range tries {
		fn := next()
		goruntime.GC()
		began := time.Now()
		check(rt.Run(context.Background(), func(w *runtime.Worker) error { fn(w); return nil }))
		least = min(least, time.Since(began))
	}
	return least
}

// A tree is one computation in two forms: for the simulation, and as code.
type tree struct {
	name      string
	simulated func(node time.Duration) *sim.Tree
	run       func(w *runtime.Worker, visit func())
}

func trees() []tree {
	fibonacci := func(name string, n int) tree {
		return tree{name, func(node time.Duration) *sim.Tree { return sim.Fib(n, node) }, func(w *runtime.Worker, visit func()) {
			var fib func(*runtime.Worker, int) int
			fib = func(w *runtime.Worker, n int) int {
				if visit(); n < 2 {
					return n
				}
				a, b := runtime.Split(w, fib, n-1, n-2)
				return a + b
			}
			fib(w, n)
		}}
	}
	t3 := uts.T3(utsChildren)
	return []tree{
		fibonacci("fib(11)", 11), fibonacci("fib(16)", 16),
		{"UTS T3 with 40 children", func(node time.Duration) *sim.Tree { return sim.UTS(t3, node) }, func(w *runtime.Worker, visit func()) {
			var search func(*runtime.Worker, uts.Node)
			search = func(w *runtime.Worker, n uts.Node) {
				visit()
				parallel.ReduceBlocks(w, t3.Children(&n), 1,
					func(w *runtime.Worker, i, _ int) int { search(w, n.Child(i)); return 0 }, func(int, int) int { return 0 })
			}
			search(w, t3.Root())
		}},
	}
}

const utsChildren = 40

var simulatedWorkers = []int{2, 8, 64}

// speedups returns the median of some simulated speed-ups, for each number of workers.
func (t tree) speedups(node time.Duration) (speedups []float64) {
	calls := t.simulated(node)
	alone := sim.Run(calls, sim.Measured, 1, 0).Elapsed
	for _, workers := range simulatedWorkers {
		var runs [5]time.Duration
		for seed := range runs {
			runs[seed] = sim.Run(calls, sim.Measured, workers, uint64(seed)).Elapsed
		}
		slices.Sort(runs[:])
		speedups = append(speedups, float64(alone)/float64(runs[len(runs)/2]))
	}
	return speedups
}

// checkSimulations measures each tree with nodes that take about 100 µs, and
// simulates it with nodes that take as long as they did.
func checkSimulations(pattern *regexp.Regexp, o options) (rows []report.Prediction) {
	for _, t := range trees() {
		if !pattern.MatchString("simulated: " + t.name) {
			continue
		}
		nodes := 0
		r := measure(workers, o.tries, func() func(*runtime.Worker) {
			nodes = 0
			return func(w *runtime.Worker) { t.run(w, func() { nodes++; compute(o.items / 100_000) }) }
		})
		for i, speedup := range t.speedups(r.Work / time.Duration(nodes)) {
			rows = append(rows, report.Prediction{Name: t.name, Report: r, Workers: simulatedWorkers[i], Speedup: speedup})
		}
	}
	return rows
}
