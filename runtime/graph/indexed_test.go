package graph_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
)

func succeedAt(*runtime.Worker, int) error { return nil }

// listed returns an after function that appends from the given lists.
func listed(lists ...[]int) func([]int, int) []int {
	return func(deps []int, i int) []int { return append(deps, lists[i]...) }
}

func TestIndexedGraphsMatchASerialModel(t *testing.T) {
	onRuntimes(t, func(t *testing.T, rt *runtime.Runtime) {
		rapid.Check(t, func(t *rapid.T) {
			// Nodes are drawn after their dependencies, and numbered in that order or in any.
			n := rapid.IntRange(0, 150).Draw(t, "n")
			order := make([]int, n)
			for i := range order {
				order[i] = i
			}
			if rapid.Bool().Draw(t, "shuffled") {
				order = rapid.Permutation(order).Draw(t, "order")
			}
			after, want := make([][]int, n), make([]graph.Outcome, n)
			for rank, i := range order {
				if want[i] = graph.Succeeded; rapid.IntRange(0, 30).Draw(t, "fails") == 17 {
					want[i] = graph.Failed
				}
				if rank > 0 {
					after[i] = rapid.SliceOfN(rapid.SampledFrom(order[:rank]), 0, 4).Draw(t, "after")
				}
				if slices.ContainsFunc(after[i], func(d int) bool { return want[d] != graph.Succeeded }) {
					want[i] = graph.Skipped
				}
			}

			runs := make([]int, n)
			var early atomic.Bool
			g, err := graph.NewIndexed("g", n, listed(after...), func(_ *runtime.Worker, i int) error {
				if slices.ContainsFunc(after[i], func(d int) bool { return runs[d] != 1 }) {
					early.Store(true)
				}
				if runs[i]++; want[i] == graph.Failed {
					return errBoom
				}
				return nil
			})
			require.NoError(t, err)
			report, err := run(t.Context(), rt, g, graph.KeepGoing)
			require.Equal(t, slices.Contains(want, graph.Failed), err != nil)
			require.False(t, early.Load())

			results := slices.Collect(report.Results())
			require.Len(t, results, n)
			for i, res := range results {
				require.Equal(t, strconv.Itoa(i), res.Name)
				require.Equal(t, want[i], res.Outcome)
				require.Equal(t, want[i] != graph.Skipped, runs[i] == 1)
				byIndex, _ := report.ResultAt(i)
				byName, _ := report.Result(res.Name)
				require.Equal(t, []graph.Result{res, res}, []graph.Result{byIndex, byName})
			}
		})
	})
}

func TestNewIndexedNamesWhatIsWrong(t *testing.T) {
	type input struct {
		n     int
		after func([]int, int) []int
		run   func(*runtime.Worker, int) error
	}
	inputs := map[string]input{
		`negative count -1`: {-1, listed(), succeedAt},
		`after is nil`:      {1, nil, succeedAt},
		`run is nil`:        {1, listed(nil), nil},
		`node 1 comes after 2, which is not in [0, 2)`:  {2, listed(nil, []int{0, 2}), succeedAt},
		`node 0 comes after -1, which is not in [0, 1)`: {1, listed([]int{-1}), succeedAt},
		`cycle: "0" after "0"`:                          {1, listed([]int{0}), succeedAt},
		`cycle: "1" after "2" after "1"`:                {3, listed(nil, []int{2}, []int{0, 1}), succeedAt},
	}
	if n := math.MaxInt; n > math.MaxInt32 {
		inputs[strconv.Itoa(n)+" nodes with 0 dependencies: the limit for each is 2147483647"] = input{n, listed(), succeedAt}
	}
	for want, in := range inputs {
		g, err := graph.NewIndexed("g", in.n, in.after, in.run)
		assert.Nil(t, g)
		assert.EqualError(t, err, `graph: "g": `+want)
	}
}

func TestAfterMayReturnASliceOfItsOwn(t *testing.T) {
	own := []int{1, 0}
	_, err := graph.NewIndexed("g", 4, func(deps []int, i int) []int {
		switch i {
		case 2:
			return own
		case 3:
			return append(deps, 2, 2)
		}
		return deps
	}, succeedAt)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 0}, own)
}

func TestIndexedNodesAreCalledByTheirIndices(t *testing.T) {
	g, err := graph.NewIndexed("g", 2, listed([]int{1}, nil), func(*runtime.Worker, int) error { return errBoom })
	require.NoError(t, err)
	report, err := run(t.Context(), newRuntime(t, 1), g, graph.KeepGoing)
	assert.EqualError(t, err, `graph: "g": node "1": boom`)
	for _, name := range []string{"", "2", "-1", "01", "+1", "one"} {
		_, found := report.Result(name)
		assert.False(t, found, name)
	}
	var drawing strings.Builder
	require.NoError(t, g.WriteDOT(&drawing))
	assert.Contains(t, drawing.String(), "\tn1 [label=\"0\"];\n\tn0 [label=\"1\"];\n\tn0 -> n1;\n")
}

func TestResultAtFollowsTheOrderGivenToNew(t *testing.T) {
	report, err := run(t.Context(), newRuntime(t, 1), newGraph(t, node("b", succeed, "a"), node("a", succeed)), graph.KeepGoing)
	require.NoError(t, err)
	res, _ := report.ResultAt(0)
	assert.Equal(t, "b", res.Name)
}

func TestNewIndexedAllocatesNothingForANode(t *testing.T) {
	assert.Less(t, testing.AllocsPerRun(1, func() {
		_, err := graph.NewIndexed("g", 10000, func(deps []int, i int) []int { return append(deps, i/2)[:min(i, 1)] }, succeedAt)
		assert.NoError(t, err)
	}), 50.0)
}
