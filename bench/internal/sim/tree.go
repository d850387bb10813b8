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
	// Tasks makes each fork a task: it is always offered, and whoever has to wait
	// for it hands its slot to a spare worker.
	Tasks bool
}

// A call visits some nodes, and then forks unless left is none.
type call struct{ nodes, left, right int32 }

const none = -1

var leaf = call{1, none, none}

// Fib returns the calls of fib(n), for n of 1 or more.
func Fib(n int, nodeCost time.Duration) *Tree {
	t := &Tree{NodeCost: nodeCost, calls: []call{leaf, leaf}}
	for i := int32(2); i <= int32(n); i++ {
		t.add(call{1, i - 1, i - 2})
	}
	return t
}

// UTS returns the search of a tree that halves each node's children until one
// is left, as the benchmark does.
func UTS(tree *uts.Tree, nodeCost time.Duration) *Tree {
	t := &Tree{NodeCost: nodeCost, calls: []call{leaf}}
	t.calls = append(t.calls, t.visit(tree, tree.Root()))
	return t
}

// visit returns the call that searches beneath n, having added those that it makes.
func (t *Tree) visit(tree *uts.Tree, n uts.Node) call {
	children := tree.Children(&n)
	if children == 0 {
		return leaf
	}
	c := t.visitChildren(tree, n, 0, children)
	c.nodes++
	return c
}

func (t *Tree) visitChildren(tree *uts.Tree, parent uts.Node, lo, hi int) call {
	if hi-lo == 1 {
		return t.visit(tree, parent.Child(lo))
	}
	mid := (lo + hi) / 2
	return call{0, t.add(t.visitChildren(tree, parent, lo, mid)), t.add(t.visitChildren(tree, parent, mid, hi))}
}

// add returns c's index. All leaves share the first.
func (t *Tree) add(c call) int32 {
	if c == leaf {
		return 0
	}
	t.calls = append(t.calls, c)
	return int32(len(t.calls) - 1)
}
