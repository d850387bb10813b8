// Package graph runs steps in parallel, each after those it depends on.
//
// [New], or [NewIndexed] for nodes that are known by number, checks a graph and
// compiles it once. [Graph.Run] then runs it any number of times, also
// concurrently, inside a task or under [runtime.Do]. A run gives a [Report] with
// each node's outcome and time, which Graphviz can draw.
package graph

import (
	"fmt"
	"math"
	"strconv"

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
	name    string
	runNode func(w *runtime.Worker, index int) error

	// A node has an index, which is its position as the caller gave it, and an
	// id, which is above those of its dependencies. As far as that allows, ids
	// keep the order given, which a run roughly follows: it is usually the order
	// in which the caller's data lies in memory.
	ids     []id    // by index; nil if each id equals its index
	indices []int32 // by id; nil likewise

	after  []id    // the dependencies of each node in turn, in rising order
	bounds []int32 // node n has after[bounds[n]:bounds[n+1]]

	// Both are nil if nodes are named by their indices.
	names  []string // by index
	byName map[string]int32
}

// An id numbers a node.
type id = int32

// maxCount is the limit of nodes, and of dependencies.
const maxCount = math.MaxInt32

// New returns the graph of the given nodes, which may come in any order.
//
// It refuses a node without a name or a function, a name that is used twice, a
// dependency on an unknown name, a cycle (as a [*CycleError]), and more than
// 2³¹-1 nodes or dependencies.
func New(name string, nodes ...Node) (*Graph, error) {
	g := &Graph{name: name}
	var edges int64
	for _, n := range nodes {
		edges += int64(len(n.After))
	}
	if err := g.checkSize(len(nodes), edges); err != nil {
		return nil, err
	}

	runs := make([]func(*runtime.Worker) error, len(nodes))
	g.runNode = func(w *runtime.Worker, index int) error { return runs[index](w) }
	g.names, g.byName = make([]string, len(nodes)), make(map[string]int32, len(nodes))
	for i, n := range nodes {
		switch _, taken := g.byName[n.Name]; {
		case n.Name == "":
			return nil, g.errorf("node %d has no name", i)
		case taken:
			return nil, g.errorf("two nodes are named %q", n.Name)
		case n.Run == nil:
			return nil, g.errorf("node %q has a nil Run", n.Name)
		}
		g.byName[n.Name], g.names[i], runs[i] = int32(i), n.Name, n.Run
	}

	g.after, g.bounds = make([]id, 0, edges), make([]int32, len(nodes)+1)
	for i, n := range nodes {
		for _, dependency := range n.After {
			d, known := g.byName[dependency]
			if !known {
				return nil, g.errorf("node %q comes after %q, which is not a node", n.Name, dependency)
			}
			g.after = append(g.after, d)
		}
		g.bounds[i+1] = int32(len(g.after))
	}
	return g.ordered()
}

// NewIndexed returns a graph of the nodes 0 to n-1, for the cells of a grid or
// the rows of a table. It makes no name and no closure for a node. Reports,
// errors and drawings call each by its index in decimal.
//
// after appends to the empty deps the nodes that must succeed before node i
// starts, and returns the result. It is called once for each node, in order,
// before NewIndexed returns. run does the work of node i, as [Node.Run] does.
//
// NewIndexed refuses a negative n, a nil function, a dependency outside [0, n),
// and cycles and sizes as [New] does.
func NewIndexed(name string, n int,
	after func(deps []int, i int) []int, run func(w *runtime.Worker, i int) error,
) (*Graph, error) {
	g := &Graph{name: name, runNode: run}
	switch {
	case n < 0:
		return nil, g.errorf("negative count %d", n)
	case after == nil:
		return nil, g.errorf("after is nil")
	case run == nil:
		return nil, g.errorf("run is nil")
	}
	if err := g.checkSize(n, 0); err != nil {
		return nil, err
	}

	g.after, g.bounds = make([]id, 0, n), make([]int32, n+1)
	// The result of after is never passed back to it, since it may be the
	// caller's own slice, which a later append would overwrite.
	var scratch []int
	for i := range n {
		deps := after(scratch, i)
		if len(deps) > cap(scratch) {
			scratch = make([]int, 0, 2*len(deps))
		}
		if err := g.checkSize(n, int64(len(g.after))+int64(len(deps))); err != nil {
			return nil, err
		}
		for _, d := range deps {
			if d < 0 || d >= n {
				return nil, g.errorf("node %d comes after %d, which is not in [0, %d)", i, d, n)
			}
			g.after = append(g.after, id(d))
		}
		g.bounds[i+1] = int32(len(g.after))
	}
	return g.ordered()
}

// Name returns the name that the graph was given.
func (g *Graph) Name() string { return g.name }

func (g *Graph) checkSize(nodes int, edges int64) error {
	if max(int64(nodes), edges) > maxCount {
		return g.errorf("%d nodes with %d dependencies: the limit for each is %d", nodes, edges, maxCount)
	}
	return nil
}

func (g *Graph) errorf(format string, args ...any) error {
	return fmt.Errorf("graph: %q: %w", g.name, fmt.Errorf(format, args...))
}

// size returns the number of nodes.
func (g *Graph) size() int { return max(len(g.bounds)-1, 0) }

func (g *Graph) dependencies(n id) []id { return g.after[g.bounds[n]:g.bounds[int(n)+1]] }

func (g *Graph) idOf(index int) id {
	if g.ids == nil {
		return id(index)
	}
	return g.ids[index]
}

func (g *Graph) indexOf(n id) int {
	if g.indices == nil {
		return int(n)
	}
	return int(g.indices[n])
}

// given yields the nodes in the order in which they were given.
func (g *Graph) given(yield func(id) bool) {
	for index := range g.size() {
		if !yield(g.idOf(index)) {
			return
		}
	}
}

func (g *Graph) nodeName(n id) string {
	if g.names == nil {
		return strconv.Itoa(g.indexOf(n))
	}
	return g.names[g.indexOf(n)]
}

// indexNamed returns the index that a name stands for, which may be out of range.
func (g *Graph) indexNamed(name string) (index int, ok bool) {
	if g.names == nil {
		index, err := strconv.Atoi(name)
		return index, err == nil && strconv.Itoa(index) == name
	}
	i, ok := g.byName[name]
	return int(i), ok
}
