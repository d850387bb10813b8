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

	// Each node's number is above those of its dependencies. As far as that
	// allows, nodes keep the order given, which a run roughly follows: it is
	// usually the order in which the caller's data lies in memory.
	nodes []node
	names []string
	after []id // the dependencies of each node in turn, in rising order

	given  []id // the nodes in the order given to New
	byName map[string]id
}

// An id numbers a node.
type id = int32

// node is what a run needs to know of a Node.
type node struct {
	run    func(*runtime.Worker) error
	lo, hi int32 // its part of Graph.after
}

func (g *Graph) dependencies(n id) []id { return g.after[g.nodes[n].lo:g.nodes[n].hi] }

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
	order, err := g.sort()
	if err != nil {
		return nil, err
	}
	g.renumber(order)
	return g, nil
}

// Name returns the name given to [New].
func (g *Graph) Name() string { return g.name }

// link checks the nodes and resolves their names. It numbers them as given.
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
		after:  make([]id, 0, edges),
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

	for i, n := range nodes {
		g.nodes[i].lo = int32(len(g.after))
		for _, dependency := range n.After {
			d, known := g.byName[dependency]
			if !known {
				return nil, refuse("node %q comes after %q, which is not a node", n.Name, dependency)
			}
			g.after = append(g.after, d)
		}
		g.nodes[i].hi = int32(len(g.after))
	}
	return g, nil
}

// sort returns the nodes with each after its dependencies, or a cycle. It is a
// depth-first search on a stack of its own, since paths may be very long.
func (g *Graph) sort() ([]id, error) {
	const unseen, onPath, placed = 0, 1, 2
	var (
		order    = make([]id, 0, len(g.nodes))
		state    = make([]uint8, len(g.nodes))
		followed = make([]int32, len(g.nodes)) // how many of each node's dependencies
		path     []id                          // each comes after the next
	)
	for start := range id(len(g.nodes)) {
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

// renumber gives the node order[i] the number i, and drops repeated dependencies.
func (g *Graph) renumber(order []id) {
	g.given = make([]id, len(order))
	for i, old := range order {
		g.given[old] = id(i)
	}
	nodes, names := make([]node, len(order)), make([]string, len(order))
	after := make([]id, 0, len(g.after))
	for i, old := range order {
		lo := len(after)
		for _, d := range g.dependencies(old) {
			after = append(after, g.given[d])
		}
		slices.Sort(after[lo:])
		after = after[:lo+len(slices.Compact(after[lo:]))]
		nodes[i], names[i] = node{g.nodes[old].run, int32(lo), int32(len(after))}, g.names[old]
		if old != id(i) {
			g.byName[names[i]] = id(i)
		}
	}
	g.nodes, g.names, g.after = nodes, names, after
}

func (g *Graph) cycleError(cycle []id) error {
	e := &CycleError{Graph: g.name}
	for _, n := range cycle {
		e.Path = append(e.Path, g.names[n])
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
