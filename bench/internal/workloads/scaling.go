package workloads

import (
	"slices"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// Scaling returns the workloads that show how speed follows the number of
// workers: each with pilfer and one peer, and large enough for many cores.
func Scaling() (ws []*harness.Workload) {
	all := All()
	for _, s := range []struct {
		name, peer string
		size       int
	}{
		{"fib", byRayon, 40},
		{"uts/t3", byRayon, 2000},
		{"tasks/grouptree", byErrgroup, 7},
		{"tasks/futurefib", byGoroutines, 28},
		{"go/8", byChannel, 2e6},
		{"sort/uint64", byRayon, 2e7},
	} {
		w := all[slices.IndexFunc(all, func(w *harness.Workload) bool { return w.Name == s.name })]
		peer := slices.IndexFunc(w.Contestants, func(c harness.Contestant) bool { return c.Name == s.peer })
		w.Contestants, w.Sizes[harness.Full] = []harness.Contestant{w.Contestants[0], w.Contestants[peer]}, s.size
		ws = append(ws, w)
	}
	return ws
}
