package workloads

import (
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/sim"
	"github.com/pilfer/pilfer/bench/internal/uts"
)

func simulations() []*harness.Workload {
	t3 := simulation("t3", "Simulation of UTS T3 with %s children under its root, 100 ns a node", utsT3().Sizes, utsT3().Items,
		func(size int) *sim.Tree { return sim.UTS(uts.T3(size), 100*time.Nanosecond) })
	t3.Rounds = harness.Few // the choice of victims moves the result by a few percent
	speedup := harness.Value(harness.Speedup, count(32, "worker"))
	t3.Targets = []harness.Target{speedup.AtLeast(24), speedup.AtLeast(29).AsStretch()}

	calls := func(n int) int { return 2*int(fibLoop(n+1)) - 1 }
	return []*harness.Workload{costs(), t3, simulation("fib", "Simulation of fib(%s), 3 ns a call", fib().Sizes, calls,
		func(n int) *sim.Tree { return sim.Fib(n, 3*time.Nanosecond) })}
}

func simulation(name, title string, sizes harness.Sizes, nodes func(size int) int, tree func(size int) *sim.Tree) *harness.Workload {
	w := &harness.Workload{
		Name:    "simulation/" + name,
		Title:   title,
		Sizes:   sizes,
		Items:   nodes,
		Want:    func(size int) uint64 { return uint64(nodes(size)) },
		Columns: []harness.Metric{harness.Speedup, harness.Offered, harness.Steals, harness.Handoffs},
		Rounds:  harness.Once,
	}
	simulate := func(t *harness.Trial) {
		calls := tree(t.Size)
		for seed := uint64(0); t.Next(); seed++ {
			o := sim.Run(calls, t.Workers, seed)
			t.Answer(uint64(o.Nodes))
			t.Report(harness.Speedup, o.Speedup)
			t.Report(harness.Offered, 100*float64(o.Offered)/float64(o.Forks))
			t.Report(harness.Steals, float64(o.Steals))
			t.Report(harness.Handoffs, float64(o.Handoffs))
		}
	}
	for workers := 2; workers <= 128; workers *= 2 {
		w.Contestants = append(w.Contestants, harness.Contestant{Name: count(workers, "worker"), Run: simulate, Workers: workers})
	}
	return w
}
