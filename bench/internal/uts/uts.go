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

// A Node is a place in a tree. Its state, a SHA-1 digest, is kept as big-endian
// words: Go passes those in registers, and an array through memory.
type Node struct {
	head, middle uint64
	tail         uint32
	Depth        int32
}

// hashed returns the node whose state is the digest of message.
func hashed(message []byte, depth int32) Node {
	state, be := sha1.Sum(message), binary.BigEndian
	return Node{be.Uint64(state[:]), be.Uint64(state[8:]), be.Uint32(state[16:]), depth}
}

// Root returns the tree's root.
func (t *Tree) Root() Node { return hashed(binary.BigEndian.AppendUint32(make([]byte, 16), t.seed), 0) }

// Child returns the node's child i.
func (n *Node) Child(i int) Node {
	var message [sha1.Size + 4]byte
	binary.BigEndian.PutUint64(message[:], n.head)
	binary.BigEndian.PutUint64(message[8:], n.middle)
	binary.BigEndian.PutUint64(message[16:], uint64(n.tail)<<32|uint64(uint32(i)))
	return hashed(message[:], n.Depth+1)
}

// logQ is ln(1-p) for p = 1/(1+b) and a branching factor b of 4.
var logQ = math.Log(0.8)

// Children returns the number of n's children.
func (t *Tree) Children(n *Node) int {
	u := float64(n.tail&math.MaxInt32) / (1 << 31)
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
