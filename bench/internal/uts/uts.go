// Package uts generates the trees of Unbalanced Tree Search (Olivier et al.).
// A node's children follow from the SHA-1 of its state, so a tree has the same
// shape in every language and in every order of visiting, and nobody can know
// a subtree's size without walking it.
package uts

import (
	"crypto/sha1"
	"encoding/binary"
	"math"
)

// A Tree is a rule for the number of a node's children.
type Tree struct {
	seed         uint32
	maxDepth     int32 // of a geometric tree
	rootChildren int   // of a binomial tree; 0 for a geometric one
}

// T1 returns the geometric tree with branching factor 4, cut at a depth. The
// published one has depth 10.
func T1(depth int) *Tree { return &Tree{seed: 19, maxDepth: int32(depth)} }

// T3 returns the binomial tree in which a node below the root has 8 children
// with probability 0.124875. The published one has 2,000 under its root.
func T3(rootChildren int) *Tree { return &Tree{seed: 42, rootChildren: rootChildren} }

// A Node is a place in a tree.
type Node struct {
	state [sha1.Size]byte
	Depth int32
}

// Root returns the tree's root.
func (t *Tree) Root() Node {
	return Node{state: sha1.Sum(binary.BigEndian.AppendUint32(make([]byte, 16), t.seed))}
}

// Child returns the node's child i.
func (n *Node) Child(i int) Node {
	var message [sha1.Size + 4]byte
	copy(message[:], n.state[:])
	binary.BigEndian.PutUint32(message[sha1.Size:], uint32(i))
	return Node{state: sha1.Sum(message[:]), Depth: n.Depth + 1}
}

// logQ is ln(1-p) for p = 1/(1+b) and a branching factor b of 4.
var logQ = math.Log(0.8)

// Children returns the number of n's children.
func (t *Tree) Children(n *Node) int {
	u := float64(binary.BigEndian.Uint32(n.state[16:])&math.MaxInt32) / (1 << 31)
	switch {
	case t.rootChildren == 0 && n.Depth >= t.maxDepth:
		return 0
	case t.rootChildren == 0:
		return min(100, int(math.Log(1-u)/logQ))
	case n.Depth == 0:
		return t.rootChildren
	case u < 0.124875:
		return 8
	default:
		return 0
	}
}

// A Count describes a subtree.
type Count struct{ Nodes, Leaves, Depth int32 }

// Count returns what a node with the given number of children adds by itself.
func (n *Node) Count(children int) Count {
	if children == 0 {
		return Count{Nodes: 1, Leaves: 1, Depth: n.Depth}
	}
	return Count{Nodes: 1}
}

// Plus returns the count of two disjoint parts together.
func (c Count) Plus(d Count) Count {
	return Count{c.Nodes + d.Nodes, c.Leaves + d.Leaves, max(c.Depth, d.Depth)}
}

// Answer returns depth, leaves and nodes side by side in one decimal number.
func (c Count) Answer() uint64 {
	return (uint64(c.Depth)*1e7+uint64(c.Leaves))*1e7 + uint64(c.Nodes)
}

// Search counts the subtree of n serially.
func (t *Tree) Search(n Node) Count {
	children := t.Children(&n)
	count := n.Count(children)
	for i := range children {
		count = count.Plus(t.Search(n.Child(i)))
	}
	return count
}
