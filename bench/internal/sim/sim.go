// Package sim is a discrete-event simulation of fork-join on many cores.
//
// When a fork is offered, whom a thief robs and how long a joiner keeps trying
// are decided by package policy, the code that the scheduler runs. The rest
// mirrors package sched: a joiner helps only its thief, then parks and passes
// its slot on; a thief with nothing else to do gives a parked joiner its own
// slot; and a sleeper is woken only while nobody searches.
//
// Left out are contention for cache lines and for the scheduler's lock, the
// cost of a fork itself, time slices, and memory bandwidth.
package sim

import (
	"container/heap"
	"time"

	"github.com/pilfer/pilfer/internal/policy"
)

// The simulated machine. These are assumptions, not measurements.
const (
	stealCost   = 200 * time.Nanosecond // a few cache misses and a CAS
	lookCost    = 20 * time.Nanosecond  // at an empty deque, whose lines are often still cached
	handoffCost = time.Microsecond      // to another goroutine, on a thread that is running
	wakeCost    = 3 * time.Microsecond  // to a thread that sleeps

	cyclesPerNanosecond = 3
	helpPause           = policy.HelpPause / cyclesPerNanosecond * time.Nanosecond
)

// As in package sched.
const (
	searchRounds = 4
	searchPause  = 3000 / cyclesPerNanosecond * time.Nanosecond
	maxSearchers = 4
)

// An Outcome sums up one simulation.
type Outcome struct {
	Nodes    int // visited
	Forks    int
	Offered  int // forks not run in place
	Steals   int
	Handoffs int     // joiners that parked
	Speedup  float64 // over visiting every node serially
}

// A machine is the scheduler and the clock.
type machine struct {
	Outcome

	tree     *Tree
	now      time.Duration
	runnable agenda

	holders   []*worker // by slot; nil where free
	free      []int
	resumers  []*worker // their join is over, and they wait for a slot
	searchers int
	onOffer   int // jobs in all deques
	hired     uint64
}

// Run simulates the tree on a number of slots, each with a core to itself. The
// same seed gives the same outcome.
func Run(tree *Tree, slots int, seed uint64) Outcome {
	m := &machine{tree: tree, holders: make([]*worker, slots), hired: seed << 32}
	for slot := 1; slot < slots; slot++ {
		m.free = append(m.free, slot)
	}
	first, root := m.hire(), &job{call: int32(len(tree.calls) - 1)}
	first.stack = []frame{{kind: stolen, job: root}}
	m.grant(first, 0, first.begin(root.call))

	for !root.done {
		w := m.runnable[0]
		m.now = w.at
		// Those whom w wakes are due later than now, so it stays at the top.
		if delay := w.step(); delay == asleep {
			heap.Pop(&m.runnable)
		} else {
			w.at += delay
			heap.Fix(&m.runnable, 0)
		}
	}
	m.Speedup = float64(m.Nodes) * float64(tree.NodeCost) / float64(m.now)
	return m.Outcome
}

func (m *machine) hire() *worker {
	m.hired++
	return &worker{m: m, call: none, victims: policy.NewVictims(m.hired)}
}

func (m *machine) grant(w *worker, slot int, delay time.Duration) {
	m.holders[slot], w.slot, w.at = w, slot, m.now+delay
	heap.Push(&m.runnable, w)
}

func (m *machine) takeFree() int {
	slot := m.free[len(m.free)-1]
	m.free = m.free[:len(m.free)-1]
	return slot
}

// notify wakes a searcher if work waits beside a free slot and nobody searches.
func (m *machine) notify() {
	if m.onOffer > 0 && len(m.free) > 0 && m.searchers == 0 {
		w := m.hire()
		w.setSearching(true)
		m.grant(w, m.takeFree(), wakeCost)
	}
}

// pass finds a use for a slot whose holder has left it.
func (m *machine) pass(slot int) {
	if len(m.resumers) > 0 {
		m.grant(m.resumers[0], slot, handoffCost)
		m.resumers = m.resumers[1:]
	} else {
		m.holders[slot] = nil
		m.free = append(m.free, slot)
	}
	m.notify()
}

// resume finds a slot for a parked joiner, or queues it for one.
func (m *machine) resume(w *worker) {
	if len(m.free) > 0 {
		m.grant(w, m.takeFree(), wakeCost)
	} else {
		m.resumers = append(m.resumers, w)
	}
}

// An agenda is a heap of workers by the time of their next step.
type agenda []*worker

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(w any)        { *a = append(*a, w.(*worker)) }

func (a *agenda) Pop() any {
	w := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return w
}
