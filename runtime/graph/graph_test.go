package graph_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime/graph"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, nodes := range map[string][]graph.Node{
		`node 1 has no name`:                            {node("a", succeed), node("", succeed)},
		`two nodes are named "a\n"`:                     {node("a\n", succeed), node("a\n", succeed)},
		`node "a" has a nil Run`:                        {node("a", nil)},
		`node "a" comes after "b", which is not a node`: {node("a", succeed, "b")},
		`cycle: "a" after "a"`:                          {node("a", succeed, "a")},
		`cycle: "c" after "b" after "d" after "c"`: {
			node("behind", succeed, "root", "c"), node("root", succeed),
			node("b", succeed, "root", "d"), node("c", succeed, "b"), node("d", succeed, "c"),
		},
	} {
		g, err := graph.New("g", nodes...)
		assert.Nil(t, g)
		assert.EqualError(t, err, `graph: "g": `+want)
	}
}

func TestLongCycleHasItsWholePathAndAShortMessage(t *testing.T) {
	for n, ending := range map[int]string{
		15:    `"14" after "0"`,
		16:    `"15" after "0"`,
		17:    `"15" after 1 more after "0"`,
		50000: `"15" after 49984 more after "0"`,
	} {
		var (
			nodes []graph.Node
			path  []string
		)
		for i := range n {
			path = append(path, strconv.Itoa(i))
			nodes = append(nodes, node(path[i], succeed, strconv.Itoa((i+1)%n)))
		}
		_, err := graph.New("ring", nodes...)
		var cycle *graph.CycleError
		require.ErrorAs(t, err, &cycle)
		assert.Equal(t, append(path, "0"), cycle.Path)
		assert.Regexp(t, `^graph: "ring": cycle: "0" after .*`+ending+`$`, err.Error())
		assert.Less(t, len(err.Error()), 300)
	}
}

func TestGraphDoesNotKeepItsArguments(t *testing.T) {
	nodes := []graph.Node{node("a", succeed), node("b", succeed, "a")}
	g := newGraph(t, nodes...)
	nodes[0].Run, nodes[1].After[0] = fail, "b"
	_, err := run(t.Context(), newRuntime(t, 1), g, graph.KeepGoing)
	assert.NoError(t, err)
	assert.Equal(t, "g", g.Name())
}
