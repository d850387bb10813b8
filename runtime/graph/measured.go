package graph

import (
	"fmt"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// measured is a run under workspan.Measure. It takes the nodes by id, and so each
// after its dependencies, and starts each from the longest chain through those.
func (r *run) measured(m measure.Meter, w *runtime.Worker) {
	defer measure.Enter().Leave()
	chains := make([]measure.Chain, r.size())
	fork := m.Fork()
	for n := id(0); int(n) < len(chains) && !r.stopped.Load(); n++ {
		start, ready := measure.Chain{}, true
		for _, d := range r.dependencies(n) {
			start, ready = measure.Longer(start, chains[d]), ready && r.records[d].outcome == Succeeded
		}
		if !ready {
			continue
		}
		fork.Resume(start)
		r.execute(w, n)
		chains[n] = fork.Pause(func(call string) string {
			if r.names == nil { // numbered nodes are many, and all run the same function
				return call
			}
			return fmt.Sprintf("in node %q", r.nodeName(n))
		})
	}
	fork.Join()
}
