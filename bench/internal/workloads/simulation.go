package workloads

import (
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/sim"
	"github.com/pilfer/pilfer/bench/internal/uts"
)

// largeT3 is a tree of the same rule as T3 with work for 128 workers. Its count is
// a serial search's, which takes too long to repeat.
const largeT3, largeT3Nodes = 40_000, 61_353_569

func simulations() []*harness.Workload {
	const titleT3 = "Simulation of UTS T3 with %s children under its root, 100 ns a node"
	t3 := func(size int) *sim.Tree { return sim.UTS(uts.T3(size), 100*time.Nanosecond) }
	t3Nodes := func(size int) int {
		if size == largeT3 {
			return largeT3Nodes
		}
		return utsT3().Items(size)
	}
	calls := func(n int) int { return 2*fibForks(n) + 1 }
	futures := func(n int) *sim.Tree {
		tree := sim.Fib(n, 100*time.Nanosecond)
		tree.Tasks = true
		return tree
	}
	ws := []*harness.Workload{
		simulation("t3", titleT3, utsT3().Sizes, t3Nodes, t3, 2, 8, 32, 128),
		simulation("t3-large", titleT3, harness.Sizes{largeT3, 500, 40}, t3Nodes, t3, 32, 128),
		simulation("fib", "Simulation of fib(%s), whose calls cost only their forks", harness.Sizes{38, 30, 15}, calls,
			func(n int) *sim.Tree { return sim.Fib(n, 0) }, 2, 8, 32, 128),
		simulation("tasks", "Simulation of fib(%s) with a task for each fork, 100 ns a call", harness.Sizes{32, 25, 15}, calls,
			futures, 2, 8, 32, 128),
	}
	for _, w := range ws[1:] { // the published T3 is too small for so many
		w.Targets = []harness.Target{harness.Value(harness.Speedup, count(128, "worker")).AtLeast(70)}
	}
	return append(ws, costs())
}

// simulation reports speed-ups over one simulated worker.
func simulation(name, title string, sizes harness.Sizes, nodes func(size int) int, tree func(size int) *sim.Tree, workers ...int) *harness.Workload {
	w := &harness.Workload{
		Name:    "simulation/" + name,
		Title:   title,
		Sizes:   sizes,
		Want:    func(size int) uint64 { return uint64(nodes(size)) },
		Columns: []harness.Metric{harness.Speedup, harness.Offered, harness.Steals, harness.Handoffs},
		Rounds:  harness.Once,
		Untimed: true,
	}
	simulate := func(t *harness.Trial) {
		calls := tree(t.Size)
		alone := sim.Run(calls, sim.Measured, 1, 0)
		for seed := uint64(1); t.Next(); seed++ {
			o := sim.Run(calls, sim.Measured, t.Workers, seed)
			t.Answer(uint64(o.Nodes))
			t.Report(harness.Speedup, float64(alone.Elapsed)/float64(o.Elapsed))
			t.Report(harness.Offered, 100*float64(o.Offered)/float64(o.Forks))
			t.Report(harness.Steals, float64(o.Steals))
			t.Report(harness.Handoffs, float64(o.Handoffs))
		}
	}
	for _, n := range workers {
		w.Contestants = append(w.Contestants, harness.Contestant{Name: count(n, "worker"), Run: simulate, Workers: n})
	}
	return w
}
