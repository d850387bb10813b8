package graph

import "sync/atomic"

// sweepBlock is how many nodes a worker examines at once: enough that workers
// seldom share a cache line, of the run's or of the caller's.
const sweepBlock = 64

// A frontier finds the nodes of a run that are ready.
//
// A cursor sweeps over the nodes in order, as workers need work. A node whose
// dependencies have all succeeded by then, the usual case in a wide graph, costs
// no write. Any other waits on the list of one unfinished dependency,
// and is examined further by whoever completes that. So each node is with
// one worker or on one list, each edge is passed once, and nothing
// recurses. A failure needs no propagation: its list is never emptied.
type frontier struct {
	graph *Graph

	// lists has, for each node, the first of those that wait for it. Waiters
	// push by compare-and-swap, and success swaps in the final mark. So a
	// waiter is either passed to the completer, or sees the mark itself.
	lists []atomic.Int32

	// waits belongs, for each node, to the worker that examines it.
	waits []wait

	_      [128]byte
	cursor atomic.Int64 // the first node not yet swept; it may pass the end
	floor  atomic.Int32 // all nodes below it have succeeded; anyone raises it
	ahead  atomic.Bool  // a hint: most nodes of the last block had to wait
	_      [128]byte
}

// A ref is a node's id plus one, or one of these.
type ref = int32

const (
	nobody    ref = 0
	succeeded ref = -1
)

type wait struct {
	next   ref   // on the same list
	passed int32 // dependencies, from the last one down, that need no further look
}

func newFrontier(g *Graph) *frontier {
	return &frontier{graph: g, lists: make([]atomic.Int32, g.size()), waits: make([]wait, g.size())}
}

// swept reports whether the cursor has passed every node.
func (f *frontier) swept() bool { return f.cursor.Load() >= int64(len(f.lists)) }

// sweep examines the next block of nodes, and appends to the empty ready
// those that are, the first one last.
func (f *frontier) sweep(ready []id) []id {
	floor, end := f.raiseFloor(), f.cursor.Add(sweepBlock)
	for n := min(end, int64(len(f.lists))) - 1; n >= end-sweepBlock; n-- {
		if f.examine(id(n), floor) {
			ready = append(ready, id(n))
		}
	}
	f.ahead.Store(len(ready) < sweepBlock/2)
	return ready
}

// raiseFloor moves the floor past the nodes that have succeeded since. Reading
// their lists in order is far cheaper than looking each up at random later.
func (f *frontier) raiseFloor() id {
	old := f.floor.Load()
	floor := old
	for int(floor) < len(f.lists) && f.lists[floor].Load() == succeeded {
		floor++
	}
	if floor > old {
		f.floor.CompareAndSwap(old, floor)
	}
	return floor
}

// succeed marks n, and appends the nodes that this makes ready.
func (f *frontier) succeed(n id, ready []id) []id {
	for waiter := f.lists[n].Swap(succeeded); waiter != nobody; {
		w := waiter - 1
		waiter = f.waits[w].next // before w joins another list
		if f.examine(w, 0) {
			ready = append(ready, w)
		}
	}
	return ready
}

// examine reports whether n is ready, and otherwise makes it wait. It starts
// with the last dependency, which is likely to end last.
func (f *frontier) examine(n, floor id) bool {
	after, w := f.graph.dependencies(n), &f.waits[n]
	for i := len(after) - 1 - int(w.passed); i >= 0 && after[i] >= floor; i-- {
		list := &f.lists[after[i]]
		for first := list.Load(); first != succeeded; first = list.Load() {
			*w = wait{next: first, passed: int32(len(after) - i)}
			if list.CompareAndSwap(first, n+1) {
				return false
			}
		}
	}
	return true
}
