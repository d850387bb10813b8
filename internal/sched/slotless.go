package sched

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

// slotless holds the Workers that may have forks on offer but no slot by which
// thieves could find them. Those that run (callers of Visit, and those that fork
// within Block) come and go often, and take no lock for it. Those that were suspended or
// replaced with forks left may be many. They are dropped once those are stolen, and set
// aside with their width for as long as that is full.
//
// A look for work visits the slots, the running and the suspended, in that order.
// Forks that move on in that order are added before they are removed, so it cannot
// miss them. Those that move back count as new work: see Worker.adopt.
type slotless struct {
	cells prim.Pointer[[]*cell] // grows when all are in use, up to maxCells; anyone appends, by a swap
	// overflow counts the running that found no cell. Most of so many are blocked, and would slow
	// down every look for work. So they join the suspended, whenever they offer a fork.
	overflow atomic.Int32

	anySuspended prim.Bool  // suspended.Len() > 0; written under mu
	mu           prim.Mutex // guards all below and each width.hidden; nothing is locked under it
	suspended    list.List[*Worker]
	hiding       map[*width]bool // those that have hidden Workers
}

// A cell shows one running Worker, and counts its work. A Worker comes back to the cell that it
// had last, so calls of Do on different cores write to nothing that they share.
type cell struct {
	_      prim.Pad
	worker prim.Pointer[Worker] // anyone sets it while it is nil; that Worker clears it
	stats  slotStats
}

// maxCells bounds the cells that a thief reads in one search. It is a guess, at one for
// each core of a large machine.
const maxCells = 64

// A listing is a Worker's place among the slotless.
type listing struct {
	cell      *cell // that it has or had last, or nil
	running   bool  // it has that cell
	overflow  bool  // it runs, but has no cell
	suspended bool  // it has joined the suspended, and not left them by itself

	// Written under slotless.mu.
	node     list.Node[*Worker]
	inList   prim.Bool // of the suspended or the hidden
	hiddenIn *width
}

// addRunning, offered, suspend and remove are called by w's own goroutine.
func (l *slotless) addRunning(w *Worker) {
	if w.listing.running || w.listing.overflow || w.listing.cell != nil && w.listing.cell.take(w) {
		return
	}
	for {
		cells := l.cells.Load()
		if slices.ContainsFunc(*cells, func(c *cell) bool { return c.take(w) }) {
			return
		}
		if len(*cells) == maxCells {
			w.listing.overflow = true
			l.overflow.Add(1)
			return
		}
		l.cells.CompareAndSwap(cells, new(append(slices.Clip(*cells), new(cell))))
	}
}

func (c *cell) take(w *Worker) bool {
	if c.worker.Load() != nil || !c.worker.CompareAndSwap(nil, w) {
		return false
	}
	w.listing.cell, w.listing.running = c, true
	return true
}

// offered follows the push of a Worker in overflow. findSuspended takes the same two steps in opposite order.
func (l *slotless) offered(w *Worker) {
	if !w.listing.inList.Load() && l.addSuspended(w) {
		w.listing.suspended = true
	}
}

// suspend leaves w's forks, if it has any, where thieves find them.
func (l *slotless) suspend(w *Worker) {
	if l.addSuspended(w) {
		w.listing.suspended = true
	}
	l.leaveRunning(w)
}

// addSuspended lists w and returns true, if it has forks. Anyone may call it.
func (l *slotless) addSuspended(w *Worker) bool {
	if !w.hasForks() {
		return false
	}
	l.mu.Lock()
	defer l.unlock()
	l.list(w)
	return true
}

// remove reports whether w was listed.
func (l *slotless) remove(w *Worker) bool {
	listed := w.listing.running || w.listing.suspended
	l.leaveRunning(w)
	if w.listing.suspended {
		w.listing.suspended = false
		l.mu.Lock()
		l.unlist(w)
		w.listing.inList.Store(false)
		l.unlock()
	}
	return listed
}

func (l *slotless) leaveRunning(w *Worker) {
	if w.listing.running {
		w.listing.cell.worker.Store(nil)
	} else if w.listing.overflow {
		l.overflow.Add(-1)
	}
	w.listing.running, w.listing.overflow = false, false
}

// unlist takes w from the suspended or the hidden. It requires mu.
func (l *slotless) unlist(w *Worker) {
	if x := w.listing.hiddenIn; x == nil {
		l.suspended.Remove(&w.listing.node)
	} else if x.hidden.Remove(&w.listing.node); x.hidden.Len() == 0 {
		delete(l.hiding, x)
	}
	w.listing.hiddenIn = nil
}

// list puts w at the end of the suspended. It requires mu.
func (l *slotless) list(w *Worker) {
	l.unlist(w)
	l.suspended.Push(&w.listing.node)
	w.listing.inList.Store(true)
}

// unlock publishes anySuspended, and releases mu.
func (l *slotless) unlock() {
	if some := l.suspended.Len() > 0; some != l.anySuspended.Load() {
		l.anySuspended.Store(some)
	}
	l.mu.Unlock()
}

// unhide lists again those that were set aside because x was full, or with nil all that were.
func (l *slotless) unhide(x *width) {
	l.mu.Lock()
	defer l.unlock()
	widths := []*width{x}
	if x == nil {
		widths = slices.Collect(maps.Keys(l.hiding))
	}
	for _, x := range widths {
		x.anyHidden.Store(false)
		for n := x.hidden.Front(); n != nil; n = x.hidden.Front() {
			l.list(n.Value)
		}
	}
}

// running yields the Workers that run without a slot, but for those in overflow.
func (l *slotless) running(yield func(*Worker) bool) {
	for _, c := range *l.cells.Load() {
		if w := c.worker.Load(); w != nil && !yield(w) {
			return
		}
	}
}

// find returns a Worker that can be robbed, or nil: any, or with victims a random one. For
// place, see canBeRobbed.
func (l *slotless) find(victims *Victims, place *width) (found *Worker) {
	candidates := 0
	for w := range l.running {
		if !w.canBeRobbed(place) {
			continue
		}
		if victims == nil {
			return w
		}
		if candidates++; candidates == 1 || victims.First(candidates) == 0 {
			found = w
		}
	}
	if found != nil && victims.First(candidates+1) != 0 {
		return found
	}
	if w := l.findSuspended(place); w != nil {
		return w
	}
	return found
}

// findSuspended returns the suspended Worker that can be robbed and has been listed longest, or nil.
func (l *slotless) findSuspended(place *width) *Worker {
	if !l.anySuspended.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.unlock()
	for n := l.suspended.Front(); n != nil; n = l.suspended.Front() {
		w := n.Value
		if !w.hasForks() {
			l.unlist(w)
			if w.listing.inList.Store(false); w.hasForks() { // see offered
				l.list(w)
			}
			continue
		}
		full := w.width.Load().full(place)
		if full == nil {
			return w
		}
		// Whoever makes room looks at the flag afterwards, so either it or this second look sees the other.
		if full.anyHidden.Store(true); full.full(place) == full {
			l.unlist(w)
			if l.hiding == nil {
				l.hiding = map[*width]bool{}
			}
			l.hiding[full], w.listing.hiddenIn = true, full
			full.hidden.Push(&w.listing.node)
		}
	}
	return nil
}
