package sim

import (
	"time"

	"github.com/pilfer/pilfer/bench/internal/uts"
)

// A Tree is a computation made of two-way forks. The last call is its root.
// Equal subtrees may share their calls.
type Tree struct {
	calls []call
	// NodeCost is the time that one node of the original problem takes.
	NodeCost time.Duration
}

// A call visits some nodes, and then forks unless left is none.
type call struct{ nodes, left, right int32 }

const none = -1

func (t *Tree) add(c call) int32 {
	t.calls = append(t.calls, c)
	return int32(len(t.calls) - 1)
}

// Fib returns the calls of fib(n).
func Fib(n int, nodeCost time.Duration) *Tree {
	t := &Tree{NodeCost: nodeCost}
	for i := range int32(n) + 1 {
		if i < 2 {
			t.add(call{1, none, none})
		} else {
			t.add(call{1, i - 1, i - 2})
		}
	}
	return t
}

// UTS returns the search of a tree that halves each node's children until one
// is left, as the benchmark does.
func UTS(tree *uts.Tree, nodeCost time.Duration) *Tree {
	t := &Tree{NodeCost: nodeCost}
	t.addNode(tree, tree.Root())
	return t
}

func (t *Tree) addNode(tree *uts.Tree, n uts.Node) int32 {
	children := tree.Children(&n)
	if children == 0 {
		return t.add(call{1, none, none})
	}
	i := t.addChildren(tree, n, 0, children)
	t.calls[i].nodes++
	return i
}

func (t *Tree) addChildren(tree *uts.Tree, parent uts.Node, lo, hi int) int32 {
	if hi-lo == 1 {
		return t.addNode(tree, parent.Child(lo))
	}
	mid := (lo + hi) / 2
	return t.add(call{0, t.addChildren(tree, parent, lo, mid), t.addChildren(tree, parent, mid, hi)})
}
