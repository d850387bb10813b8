package workloads

import (
	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/peers"
)

// Every fork-join contestant but the serial and the tuned ones halves a node's
// children until one is left, so that all make the same forks.

const (
	byCutoff = "goroutines, tuned cut-off"
	byLimit  = "goroutines, tuned limit"
)

// foreign returns the fork-join contestants in other languages.
func foreign() []harness.Contestant {
	return []harness.Contestant{
		{Name: byRayon, Program: peers.Rayon},
		{Name: byTBB, Program: peers.TBB},
		{Name: byForkJoin, Program: peers.ForkJoin},
	}
}

// treeTargets returns the targets of the irregular trees, followed by more.
func treeTargets(more ...harness.Target) []harness.Target {
	return append([]harness.Target{
		harness.Ratio(harness.Each, bySplit, byTBB).Below(1),
		harness.Ratio(harness.Each, bySplit, byForkJoin).Below(1),
		harness.Ratio(harness.Each, bySplit, byGoroutines).Below(1),
		harness.Ratio(harness.Each, bySplit, byRayon).Below(1).AsStretch(),
	}, more...)
}

// nearTuned returns the targets against the best of the tuned contestants.
func nearTuned(tuned ...string) []harness.Target {
	ratio := harness.Ratio(harness.Each, bySplit, tuned...)
	return []harness.Target{ratio.AtMost(1.1), ratio.Below(1).AsStretch()}
}
