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

// nearTuned is the target of a tree with real work in its nodes: with no cut-off, to be near the best tuned one.
func nearTuned(tuned ...string) []harness.Target {
	return aimed(harness.Ratio(harness.Each, bySplit, tuned...), 1.1, 1)
}
