package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/bench/internal/uts"
)

func TestEveryNodeIsVisitedOnce(t *testing.T) {
	for _, tree := range []*uts.Tree{uts.T1(5), uts.T3(40)} {
		want, calls := int(tree.Search(tree.Root()).Nodes), UTS(tree, 100)
		for _, slots := range []int{1, 2, 7, 128} {
			got := Run(calls, slots, 1)
			assert.Equal(t, want, got.Nodes, "%d slots", slots)
			assert.LessOrEqual(t, got.Speedup, float64(slots))
		}
	}
}

func TestOneSlotIsSerial(t *testing.T) {
	got := Run(Fib(15, 5), 1, 1)
	assert.Equal(t, 1.0, got.Speedup)
	assert.Equal(t, 986, got.Forks)
	assert.Zero(t, got.Steals)
}

func TestOneForkCostsAWakeUpAndASteal(t *testing.T) {
	const node = time.Millisecond
	got := Run(Fib(2, node), 2, 1)
	assert.Equal(t, 1, got.Steals)
	elapsed := 3 * float64(node) / got.Speedup
	assert.InDelta(t, float64(2*node+wakeCost+stealCost), elapsed, float64(handoffCost+lookCost+helpPause))
}

func TestAJoinerWithNothingToHelpHandsItsSlotOn(t *testing.T) {
	tree := &Tree{NodeCost: time.Millisecond, calls: []call{{1, none, none}, {5, none, none}, {1, 0, 1}}}
	assert.Equal(t, 1, Run(tree, 2, 1).Handoffs)
}

func TestTheSeedDecidesTheOutcome(t *testing.T) {
	tree := Fib(20, 50)
	first := Run(tree, 16, 1)
	assert.Equal(t, first, Run(tree, 16, 1))
	assert.NotEqual(t, first, Run(tree, 16, 2))
}
