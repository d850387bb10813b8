package graph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ordered completes a graph whose nodes are still numbered by index.
func (g *Graph) ordered() (*Graph, error) {
	if !g.givenInOrder() {
		order, err := g.sort()
		if err != nil {
			return nil, err
		}
		g.renumber(order)
	}
	g.compact()
	return g, nil
}

// givenInOrder reports whether each node follows its dependencies already.
func (g *Graph) givenInOrder() bool {
	for n := range id(g.size()) {
		for _, d := range g.dependencies(n) {
			if d >= n {
				return false
			}
		}
	}
	return true
}

// sort returns the nodes with each after its dependencies, or a cycle. It is a
// depth-first search on a stack of its own, since paths may be very long.
func (g *Graph) sort() ([]id, error) {
	const unseen, onPath, placed = 0, 1, 2
	var (
		order    = make([]id, 0, g.size())
		state    = make([]uint8, g.size())
		followed = make([]int32, g.size()) // how many of each node's dependencies
		path     []id                      // each comes after the next
	)
	for start := range id(g.size()) {
		if state[start] == unseen {
			state[start], path = onPath, append(path, start)
		}
		for len(path) > 0 {
			n := path[len(path)-1]
			rest := g.dependencies(n)[followed[n]:]
			if len(rest) == 0 {
				state[n], path, order = placed, path[:len(path)-1], append(order, n)
				continue
			}
			followed[n]++
			switch d := rest[0]; state[d] {
			case unseen:
				state[d], path = onPath, append(path, d)
			case onPath:
				return nil, g.cycleError(append(path[slices.Index(path, d):], d))
			}
		}
	}
	return order, nil
}

// renumber gives the node with the index order[n] the id n.
func (g *Graph) renumber(order []id) {
	g.indices, g.ids = order, make([]id, len(order))
	for n, index := range order {
		g.ids[index] = id(n)
	}
	after, bounds := make([]id, 0, len(g.after)), make([]int32, len(g.bounds))
	for n, index := range order {
		for _, d := range g.dependencies(index) {
			after = append(after, g.ids[d])
		}
		bounds[n+1] = int32(len(after))
	}
	g.after, g.bounds = after, bounds
}

// compact sorts each node's dependencies, and drops those that are repeated.
func (g *Graph) compact() {
	kept, lo := g.after[:0], int32(0)
	for n, hi := range g.bounds[1:] {
		own := g.after[lo:hi]
		slices.Sort(own)
		kept = append(kept, slices.Compact(own)...)
		lo, g.bounds[n+1] = hi, int32(len(kept))
	}
	g.after = kept
}

func (g *Graph) cycleError(cycle []id) error {
	e := &CycleError{Graph: g.name}
	for _, n := range cycle {
		e.Path = append(e.Path, g.nodeName(n))
	}
	return e
}

// A CycleError reports nodes that wait for each other.
type CycleError struct {
	_ [0]func()

	Graph string
	Path  []string // each node comes after the next, and the last is the first again
}

// maxCycleShown is how many nodes of a cycle its message names.
const maxCycleShown = 16

func (e *CycleError) Error() string {
	var steps []string
	for _, name := range e.Path[:min(len(e.Path), maxCycleShown)] {
		steps = append(steps, strconv.Quote(name))
	}
	if hidden := len(e.Path) - 1 - maxCycleShown; hidden >= 0 {
		if hidden > 0 {
			steps = append(steps, fmt.Sprintf("%d more", hidden))
		}
		steps = append(steps, steps[0])
	}
	return fmt.Sprintf("graph: %q: cycle: %s", e.Graph, strings.Join(steps, " after "))
}
