package workloads

import (
	"fmt"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// oversubscribed reruns workloads with far more workers than cores. With
// GOMAXPROCS raised to match, the kernel shares the cores out instead of Go,
// and may stop a worker at any instruction.
func oversubscribed() []*harness.Workload {
	crowd := func(name string, w *harness.Workload) *harness.Workload {
		const byUsual = "pilfer, a worker for each core"
		run := w.Contestants[0].Run
		w.Columns, w.Rounds = []harness.Metric{harness.Each}, harness.Few
		w.Name, w.Contestants = "workers/"+name, []harness.Contestant{{Name: byUsual, Run: run}}
		for _, n := range []int{64, 256} {
			w.Contestants = append(w.Contestants,
				harness.Contestant{Name: fmt.Sprintf("pilfer, %d workers", n), Run: run, Workers: n},
				harness.Contestant{Name: fmt.Sprintf("pilfer, %d workers and threads", n), Run: run, Workers: n, Procs: n})
		}
		w.Targets = nil
		return w
	}
	return []*harness.Workload{crowd("fib", fib()), crowd("t3", utsT3()), crowd("go", emptyTasks(1))}
}
