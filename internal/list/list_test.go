package list

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestListBehavesLikeASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l List[int]
		nodes, model := make([]Node[int], 6), []int{}
		for i := range nodes {
			nodes[i].Value = i
		}
		anyNode := rapid.IntRange(0, len(nodes)-1)
		t.Repeat(map[string]func(*rapid.T){
			"Push": func(t *rapid.T) {
				if i := anyNode.Draw(t, "node"); !slices.Contains(model, i) {
					l.Push(&nodes[i])
					model = append(model, i)
				}
			},
			"Remove": func(t *rapid.T) {
				i := anyNode.Draw(t, "node")
				require.Equal(t, slices.Contains(model, i), l.Remove(&nodes[i]))
				require.Nil(t, nodes[i].Next())
				model = slices.DeleteFunc(model, func(v int) bool { return v == i })
			},
			"Pop": func(t *rapid.T) {
				if len(model) == 0 {
					require.Nil(t, l.Pop())
					return
				}
				require.Same(t, &nodes[model[0]], l.Front())
				require.Same(t, &nodes[model[0]], l.Pop())
				model = model[1:]
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(model), l.Len())
				require.Equal(t, model, l.Values())
			},
		})
	})
}

func TestLinkingAllocatesNothing(t *testing.T) {
	var l List[int]
	var a, b Node[int]
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		l.Push(&a)
		l.Push(&b)
		l.Remove(&b)
		l.Pop()
	}))
}
