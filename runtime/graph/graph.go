// Package graph runs named steps in parallel, each after those it depends on.
//
// [New] checks a graph and compiles it once. [Graph.Run] then runs it any
// number of times, also concurrently, inside a task or under [runtime.Do]. A run
// gives a [Report] with each node's outcome and time, which Graphviz can draw.
package graph

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pilfer/pilfer/runtime"
)

// A Node is a step of a graph.
type Node struct {
	_ [0]func()

	// Name is any text but the empty one, and unique in its graph.
	Name string

	// After names the nodes that must succeed before this one starts. All that
	// they wrote is visible to it.
	After []string

	// Run does the work, and may fork. Data that belongs to one run of the
	// graph can travel in the Worker's context.
	Run func(w *runtime.Worker) error
}

// A Graph is a checked set of nodes. It never changes, and is safe for
// concurrent use.
type Graph struct {
	name string

	// Nodes are numbered in the order in which one worker would run them, so a
	// run walks these slices and its own mostly forwards.
	nodes      []node
	names      []string
	dependents []id // those of each node in turn
	roots      []id // the nodes that wait for nothing

	given  []id // the nodes in the order given to New
	byName map[string]id
}

// An id numbers a node.
type id = int32

// node is what a run needs to know of a Node.
type node struct {
	run    func(*runtime.Worker) error
	lo, hi int32 // its part of Graph.dependents
	needs  int32 // how many nodes it comes after
}

func (g *Graph) dependentsOf(n id) []id { return g.dependents[g.nodes[n].lo:g.nodes[n].hi] }

// New returns the graph of the given nodes, which may come in any order.
//
// It refuses a node without a name or a function, a name that is used twice, a
// dependency on an unknown name, a cycle (as a [*CycleError]), and more than
// 2³¹-1 nodes or dependencies.
func New(name string, nodes ...Node) (*Graph, error) {
	g, err := link(name, nodes)
	if err != nil {
		return nil, err
	}
	order := g.serialOrder()
	if len(order) < len(nodes) {
		return nil, &CycleError{Graph: name, Path: g.findCycle(nodes, order)}
	}
	g.renumber(order)
	return g, nil
}

// Name returns the name given to [New].
func (g *Graph) Name() string { return g.name }

// link checks the nodes and turns their dependencies around. It numbers them in
// the order given.
func link(name string, nodes []Node) (*Graph, error) {
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("graph: %q: %s", name, fmt.Sprintf(format, args...))
	}
	var edges int64
	for _, n := range nodes {
		edges += int64(len(n.After))
	}
	if max(int64(len(nodes)), edges) > math.MaxInt32 {
		return nil, refuse("%d nodes with %d dependencies: the limit for each is %d", len(nodes), edges, math.MaxInt32)
	}

	g := &Graph{
		name:   name,
		nodes:  make([]node, len(nodes)),
		names:  make([]string, len(nodes)),
		byName: make(map[string]id, len(nodes)),
	}
	for i, n := range nodes {
		switch _, taken := g.byName[n.Name]; {
		case n.Name == "":
			return nil, refuse("node %d has no name", i)
		case taken:
			return nil, refuse("two nodes are named %q", n.Name)
		case n.Run == nil:
			return nil, refuse("node %q has a nil Run", n.Name)
		}
		g.byName[n.Name], g.names[i], g.nodes[i].run = id(i), n.Name, n.Run
	}

	after := make([]id, 0, edges) // the dependencies of each node in turn
	for i, n := range nodes {
		first := len(after)
		for _, dependency := range n.After {
			d, known := g.byName[dependency]
			if !known {
				return nil, refuse("node %q comes after %q, which is not a node", n.Name, dependency)
			}
			after = append(after, d)
		}
		slices.Sort(after[first:])
		needs := len(slices.Compact(after[first:]))
		after, g.nodes[i].needs = after[:first+needs], int32(needs)
		if needs == 0 {
			g.roots = append(g.roots, id(i))
		}
	}
	g.invert(after)
	return g, nil
}

// invert fills in the dependents of each node, from the dependencies of each.
func (g *Graph) invert(after []id) {
	for _, d := range after {
		g.nodes[d].hi++
	}
	var at int32
	for i := range g.nodes {
		n := &g.nodes[i]
		n.lo, n.hi, at = at, at, at+n.hi
	}
	g.dependents = make([]id, len(after))
	for i := range g.nodes {
		needs := g.nodes[i].needs
		for _, d := range after[:needs] {
			g.dependents[g.nodes[d].hi] = id(i)
			g.nodes[d].hi++
		}
		after = after[needs:]
	}

	// Ready nodes are taken from the end. This makes one worker take those
	// that become ready together in the order given.
	slices.Reverse(g.roots)
	for i := range g.nodes {
		slices.Reverse(g.dependentsOf(id(i)))
	}
}

// serialOrder returns the nodes in the order in which one worker would run
// them. Those on a cycle, or after one, are missing.
func (g *Graph) serialOrder() []id {
	order := make([]id, 0, len(g.nodes))
	met := make([]int32, len(g.nodes))
	for ready := slices.Clone(g.roots); len(ready) > 0; {
		n := ready[len(ready)-1]
		ready, order = ready[:len(ready)-1], append(order, n)
		for _, d := range g.dependentsOf(n) {
			if met[d]++; met[d] == g.nodes[d].needs {
				ready = append(ready, d)
			}
		}
	}
	return order
}

// renumber gives the node order[i] the number i.
func (g *Graph) renumber(order []id) {
	g.given = make([]id, len(order))
	for i, old := range order {
		g.given[old] = id(i)
	}
	nodes, names := make([]node, len(order)), make([]string, len(order))
	dependents := make([]id, 0, len(g.dependents))
	for i, old := range order {
		nodes[i], names[i] = g.nodes[old], g.names[old]
		nodes[i].lo = int32(len(dependents))
		for _, d := range g.dependentsOf(old) {
			dependents = append(dependents, g.given[d])
		}
		nodes[i].hi = int32(len(dependents))
		g.byName[names[i]] = id(i)
	}
	for i, old := range g.roots {
		g.roots[i] = g.given[old]
	}
	g.nodes, g.names, g.dependents = nodes, names, dependents
}

// findCycle returns a cycle among the nodes that are not in order. Each of them
// comes after another, so a walk along their dependencies must meet itself.
func (g *Graph) findCycle(nodes []Node, order []id) []string {
	ordered := make([]bool, len(nodes))
	for _, n := range order {
		ordered[n] = true
	}
	stuck := func(name string) bool { return !ordered[g.byName[name]] }

	var walk []string
	step := make([]int, len(nodes)) // a node's position in walk, from 1
	n := id(slices.Index(ordered, false))
	for step[n] == 0 {
		walk = append(walk, nodes[n].Name)
		step[n] = len(walk)
		n = g.byName[nodes[n].After[slices.IndexFunc(nodes[n].After, stuck)]]
	}
	return append(walk[step[n]-1:], nodes[n].Name)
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
