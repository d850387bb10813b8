package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/bench/internal/uts"
)

func speedup(tree *Tree, costs Costs, slots int) float64 {
	return float64(Run(tree, costs, 1, 1).Elapsed) / float64(Run(tree, costs, slots, 1).Elapsed)
}

func TestEveryNodeIsVisitedOnce(t *testing.T) {
	for _, tree := range []*uts.Tree{uts.T1(5), uts.T3(40)} {
		want, calls := int(tree.Search(tree.Root()).Nodes), UTS(tree, 100)
		for _, calls.Tasks = range []bool{false, true} {
			for _, slots := range []int{1, 2, 7, 128} {
				assert.Equal(t, want, Run(calls, Measured, slots, 1).Nodes, "%d slots", slots)
				assert.LessOrEqual(t, speedup(calls, Measured, slots), float64(slots))
			}
		}
	}
}

func TestOneSlotPaysForItsNodesAndForks(t *testing.T) {
	got := Run(Fib(15, 5), Costs{InPlace: 7, Offer: 1000}, 1, 1)
	assert.Equal(t, 986, got.Forks)
	assert.Zero(t, got.Steals)
	assert.Positive(t, got.Offered)
	assert.EqualValues(t, 5*got.Nodes+7*(got.Forks-got.Offered)+1000*got.Offered, got.Elapsed)
}

func TestOneForkCostsAWakeUpAndASteal(t *testing.T) {
	const node, steal = time.Millisecond, 5 * time.Microsecond
	got := Run(Fib(2, node), Costs{Steal: steal}, 2, 1)
	assert.Equal(t, 1, got.Steals)
	assert.InDelta(t, float64(2*node+wakeCost+steal), float64(got.Elapsed), float64(4*lookCost+helpPause))
}

func TestAJoinerWithNothingToHelpHandsItsSlotOn(t *testing.T) {
	tree := &Tree{NodeCost: time.Millisecond, calls: []call{{1, none, none}, {5, none, none}, {1, 0, 1}}}
	assert.Equal(t, 1, Run(tree, Measured, 2, 1).Handoffs)
}

func TestALineServesOneWriterAtATimeAndReadersFromTheirCaches(t *testing.T) {
	const transfer = 40
	l := newLine(3)
	for core := range 3 {
		assert.EqualValues(t, transfer*(core+1), l.write(core, 0, transfer))
	}
	assert.EqualValues(t, 500, l.write(2, 500, transfer), "its owner writes for nothing")
	assert.EqualValues(t, 640, l.read(0, 600, transfer))
	assert.EqualValues(t, 700, l.read(0, 700, transfer), "a copy lasts until the next write")
	assert.EqualValues(t, 840, l.write(2, 800, transfer), "which must take the line back")
	assert.EqualValues(t, 940, l.read(0, 900, transfer))
}

func TestSlowLinesSlowStealingDown(t *testing.T) {
	tree, far := Fib(24, 0), Measured
	far.Transfer *= 20
	assert.Less(t, speedup(tree, far, 16), 0.8*speedup(tree, Measured, 16))
}

func TestTheSeedDecidesTheOutcome(t *testing.T) {
	tree := Fib(20, 50)
	first := Run(tree, Measured, 16, 1)
	assert.Equal(t, first, Run(tree, Measured, 16, 1))
	assert.NotEqual(t, first, Run(tree, Measured, 16, 2))
}
