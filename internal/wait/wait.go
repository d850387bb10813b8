// Package wait is the graph of who waits for whom.
//
// A running task must not be held up by the treatment of the work that it waits for. If
// that work has a low priority, is paused or is shed, then so in effect is the task. The
// same goes for whatever the work waits for in turn: its own children, its dependencies,
// the holder of its key. And if the chain leads back to the task, the wait never ends.
//
// All of this follows from one structure. A [Node] is a task, or anything else that can
// be waited for, and an [Edge] is one wait. Each Edge carries a [Claim] to its target: the
// Claim on its source, plus what the source adds itself. A Node counts the Claims that
// arrive, so what was lent is taken back when the Edge goes.
//
// An Edge's Claim follows its source's because the two sides mirror each other:
//
//	Whoever adds an Edge, under mu      Whoever changes the Claim on the Node
//	1. put it in the list               1. change the counts
//	2. read the counts                  2. if there is a list, update it under mu
//
// Only one Node is locked at a time, and nothing is called under its lock.
package wait

import (
	"context"
	"slices"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Target is what an Edge leads to.
type Target interface {
	Node() *Node
	// ClaimChanged is called, under no lock, after the Claim on the Node has changed.
	// Calls may overlap or come late, so it must read the Claim for itself.
	ClaimChanged()
}

// A Node is the source of some Edges, and counts the Claims of those that lead to it.
// The zero value has neither. Its methods are safe for concurrent use.
type Node struct {
	claims prim.Uint64        // counted as claim.go says; anyone swaps
	first  prim.Pointer[Edge] // the oldest of a circle of Edges, or nil; written under mu
	mu     prim.Mutex         // guards those Edges; nothing is locked under it
}

// A Kind says what an Edge means for the end of its source.
type Kind uint8

const (
	// Needs is a wait that the source cannot end without.
	Needs Kind = iota
	// NeedsAny is one of several waits, of which the first to end will do.
	NeedsAny
	// Lends only passes a Claim on.
	Lends
	// StandsInLine is Lends for a wait at a gate. Link adds Gated to its Own.
	StandsInLine
)

// An Edge is one wait. Its owner sets the exported fields while it is not linked.
type Edge struct {
	// Until, unless nil, ends the wait at its deadline. Unlink clears it.
	Until context.Context
	// Own is what the source adds to the Claim on itself.
	Own  Claim
	Kind Kind

	// Guarded by the source's lock.
	claim      Claim  // counted in the target
	to         Target // nil unless linked
	prev, next *Edge
}

// A Change is a change of a Claim that is still to be announced and passed on. That
// calls Targets, so it is left until the caller has released its own locks.
type Change struct{ of Target }

// Link makes e lead from n to a Target, unless e is linked already. n is nil for a source
// that nobody can wait for, whose Edges only their owner touches.
func (n *Node) Link(e *Edge, to Target) Change {
	if e.Kind == StandsInLine {
		e.Own |= Gated
	}
	if n == nil {
		e.to = to
		return e.carry(e.Own)
	}
	n.mu.Lock()
	if e.to != nil {
		n.mu.Unlock()
		return Change{}
	}
	e.to = to
	if first := n.first.Load(); first == nil {
		e.prev, e.next = e, e
		n.first.Store(e)
	} else {
		e.prev, e.next = first.prev, first
		e.prev.next, first.prev = e, e
	}
	change := e.carry(e.Own.with(n.Claim()))
	n.mu.Unlock()
	return change
}

// Unlink undoes Link. It does nothing if e is not linked.
func (n *Node) Unlink(e *Edge) (change Change) {
	if n != nil {
		n.mu.Lock()
	}
	if e.to != nil {
		if n != nil {
			n.remove(e)
		}
		change = e.carry(0)
		e.to, e.Until = nil, nil
	}
	if n != nil {
		n.mu.Unlock()
	}
	return change
}

// remove requires mu.
func (n *Node) remove(e *Edge) {
	if e.next == e {
		n.first.Store(nil)
	} else if e.prev.next, e.next.prev = e.next, e.prev; n.first.Load() == e {
		n.first.Store(e.next)
	}
	e.prev, e.next = nil, nil
}

// carry has e's target count c in place of e's last Claim. It requires the source's lock.
func (e *Edge) carry(c Claim) Change {
	old := e.claim
	if c == old {
		return Change{}
	}
	e.claim = c
	to := e.to.Node()
	if raised := to.count(c, +1); to.count(old, -1) || raised { // in this order, lest the Claim dip
		return Change{e.to}
	}
	return Change{}
}

// edges yields n's Edges, the oldest first, under mu.
func (n *Node) edges(yield func(*Edge) bool) {
	if n.first.Load() == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	first := n.first.Load()
	for e := first; e != nil && yield(e) && e.next != first; {
		e = e.next
	}
}

// EachTarget yields what n waits for, the oldest wait first, under n's lock.
func (n *Node) EachTarget(yield func(Target) bool) {
	n.edges(func(e *Edge) bool { return yield(e.to) })
}

// Targets returns what EachTarget yields.
func (n *Node) Targets() []Target { return slices.Collect(n.EachTarget) }

// Apply tells the Target whose Claim has changed, and passes the change on to all that
// the Target waits for. It needs no stack for a long chain.
func (c Change) Apply() {
	if c.of != nil {
		apply(c.of)
	}
}

func apply(t Target) {
	for todo := make([]Target, 0, 4); ; t, todo = todo[0], todo[1:] {
		t.ClaimChanged()
		n := t.Node()
		for e := range n.edges {
			if next := e.carry(e.Own.with(n.Claim())); next.of != nil {
				todo = append(todo, next.of)
			}
		}
		if len(todo) == 0 {
			return
		}
	}
}

// A Relay is a Target that only passes Claims on. The zero value is ready.
type Relay struct{ node Node }

// Node implements [Target].
func (r *Relay) Node() *Node { return &r.node }

// ClaimChanged implements [Target].
func (*Relay) ClaimChanged() {}
