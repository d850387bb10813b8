// Package sim is a discrete-event simulation of work stealing on many cores.
//
// When a fork is offered, whom a thief robs and how long a joiner keeps trying
// are decided by policy.go of package sched, which the scheduler runs too. The
// rest mirrors that package: a joiner helps only its thief, then parks and passes
// its slot on; a thief with nothing else to do gives a parked joiner its own
// slot; and a sleeper is woken only while nobody searches.
//
// Each step is charged its [Costs], and waits for the cache lines that it
// shares: the two ends of a deque, the count of idle workers, and the
// lock of those who wait for a slot. Left out are time slices, memory bandwidth, and Go's
// allocator and collector.
package sim

import (
	"container/heap"
	"time"

	"github.com/pilfer/pilfer/internal/sched"
)

// Costs are the times that the simulated machine takes.
type Costs struct {
	InPlace  time.Duration // a fork that is not offered
	Offer    time.Duration // a fork that is offered, and taken back
	Steal    time.Duration // from a deque whose ends are at hand, with the fetch of the fork
	Transfer time.Duration // a cache line from another core
}

// Measured holds what the benchmark's "costs" workload gave on two cores of an AMD EPYC.
var Measured = Costs{InPlace: 8, Offer: 50, Steal: 115, Transfer: 40}

// These are assumptions, not measurements.
const (
	lookCost    = 10 * time.Nanosecond // at a deque whose ends are at hand
	handoffCost = time.Microsecond     // to another goroutine on a running thread, or the call that wakes a thread
	wakeCost    = 3 * time.Microsecond // until that thread runs

	cyclesPerNanosecond = 3
	helpPause           = sched.HelpPause / cyclesPerNanosecond * time.Nanosecond
)

// As in package sched.
const (
	searchRounds     = 4
	searchPause      = 3000 / cyclesPerNanosecond * time.Nanosecond
	minSearchers     = 4
	slotsPerSearcher = 2
)

// An Outcome sums up one simulation.
type Outcome struct {
	Nodes    int // visited
	Forks    int
	Offered  int // forks not run in place
	Steals   int
	Handoffs int // joiners that parked
	Elapsed  time.Duration
}

// A machine is the scheduler.
type machine struct {
	Outcome
	Costs

	tree     *Tree
	runnable agenda

	slots      []slot
	free       []int
	spares     []*worker // without a slot or a job
	resumers   []*worker // their join is over, and they wait for a slot
	searchers  int
	onOffer    int // jobs in all deques
	idle, lock line
	seed       uint64 // of the latest worker
}

// A slot is a core, and the lines of its holder's deque. A worker changes slots
// only while its deque is empty.
type slot struct {
	holder      *worker // nil if it is free
	top, bottom line
}

// Run simulates the tree on a number of slots, each with a core to itself. The
// same seed gives the same outcome.
func Run(tree *Tree, costs Costs, slots int, seed uint64) Outcome {
	m := &machine{Costs: costs, tree: tree, idle: newLine(slots), lock: newLine(slots), seed: seed << 32}
	for i := range slots {
		m.slots = append(m.slots, slot{top: newLine(slots), bottom: newLine(slots)})
		if i > 0 {
			m.free = append(m.free, i)
		}
	}
	first, root := m.spare(), &job{call: int32(len(tree.calls) - 1)}
	first.stack = []frame{{kind: stolen, job: root}}
	first.begin(root.call)
	m.grant(first, 0, first.now)

	for !root.done {
		w := m.runnable[0].worker
		m.Elapsed = w.now
		// Those whom w wakes are due later than w is, so it stays at the top.
		if w.step(); m.slots[w.slot].holder == w {
			m.runnable[0].due = w.now
			heap.Fix(&m.runnable, 0)
		} else {
			heap.Pop(&m.runnable)
		}
	}
	return m.Outcome
}

// spare returns the worker that slept last, or a new one.
func (m *machine) spare() *worker {
	if len(m.spares) > 0 {
		return pop(&m.spares)
	}
	m.seed++
	return &worker{m: m, call: none, victims: sched.NewVictims(m.seed)}
}

// grant gives w a slot, from the given time on.
func (m *machine) grant(w *worker, slot int, from time.Duration) {
	m.slots[slot].holder, w.slot, w.now = w, slot, from
	heap.Push(&m.runnable, turn{from, w})
}

func pop[E any](s *[]E) E {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}

// An agenda is a heap of the workers that hold a slot, by the time of their next step.
type agenda []turn

type turn struct {
	due    time.Duration
	worker *worker
}

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].due < a[j].due }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(t any)        { *a = append(*a, t.(turn)) }
func (a *agenda) Pop() any          { return pop((*[]turn)(a)) }
