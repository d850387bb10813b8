package sched

import (
	"math/bits"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/policy"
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
	first runningSet

	anySuspended prim.Bool  // suspended.Len() > 0; written under mu
	mu           prim.Mutex // guards suspended and each width.hidden; nothing is locked under it
	suspended    list.List[*Worker]
}

// A runningSet is up to 64 Workers, and leads to further ones. Anyone claims a bit
// of taken, and then alone writes that element of workers until it clears the bit.
type runningSet struct {
	taken   prim.Uint64
	workers [64]prim.Pointer[Worker]
	next    prim.Pointer[runningSet]
}

// A listing is a Worker's place among the slotless.
type listing struct {
	set       *runningSet // nil unless it is among the running
	index     int
	suspended bool // it has joined the suspended, and not left them by itself

	// Guarded by slotless.mu.
	node list.Node[*Worker]
	in   *list.List[*Worker] // slotless.suspended, a width's hidden, or nil
}

// addRunning, suspend and remove are called by w's own goroutine.
func (l *slotless) addRunning(w *Worker) {
	for set := &l.first; w.listing.set == nil; {
		taken := set.taken.Load()
		if i := bits.TrailingZeros64(^taken); i == len(set.workers) {
			if set.next.Load() == nil {
				set.next.CompareAndSwap(nil, new(runningSet))
			}
			set = set.next.Load()
		} else if set.taken.CompareAndSwap(taken, taken|1<<i) {
			set.workers[i].Store(w)
			w.listing.set, w.listing.index = set, i
		}
	}
}

// suspend leaves w's forks, if it has any, where thieves find them.
func (l *slotless) suspend(w *Worker) {
	if l.addSuspended(w) {
		w.listing.suspended = true
	}
	w.listing.leaveRunning()
}

// addSuspended lists w and returns true, if it has forks. Anyone may call it.
func (l *slotless) addSuspended(w *Worker) bool {
	if !w.hasForks() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.move(w, &l.suspended)
	return true
}

// remove reports whether w was listed.
func (l *slotless) remove(w *Worker) bool {
	listed := w.listing.set != nil || w.listing.suspended
	w.listing.leaveRunning()
	if w.listing.suspended {
		w.listing.suspended = false
		l.mu.Lock()
		l.move(w, nil)
		l.mu.Unlock()
	}
	return listed
}

func (l *listing) leaveRunning() {
	if l.set != nil {
		l.set.workers[l.index].Store(nil)
		l.set.taken.And(^(uint64(1) << l.index))
		l.set = nil
	}
}

// move puts w at the end of to, or in no list if that is nil. It requires mu.
func (l *slotless) move(w *Worker, to *list.List[*Worker]) {
	if from := w.listing.in; from != nil {
		from.Remove(&w.listing.node)
	}
	if w.listing.in = to; to != nil {
		to.Push(&w.listing.node)
	}
	if some := l.suspended.Len() > 0; some != l.anySuspended.Load() {
		l.anySuspended.Store(some)
	}
}

// unhide lists again those that were set aside because x was full.
func (l *slotless) unhide(x *width) {
	l.mu.Lock()
	defer l.mu.Unlock()
	x.anyHidden.Store(false)
	for n := x.hidden.Front(); n != nil; n = x.hidden.Front() {
		l.move(n.Value, &l.suspended)
	}
}

// running yields the Workers that run without a slot.
func (l *slotless) running(yield func(*Worker) bool) {
	for set := &l.first; set != nil; set = set.next.Load() {
		for taken := set.taken.Load(); taken != 0; taken &= taken - 1 {
			if w := set.workers[bits.TrailingZeros64(taken)].Load(); w != nil && !yield(w) {
				return
			}
		}
	}
}

// find returns a Worker that can be robbed, or nil: any, or with victims a random one.
func (l *slotless) find(victims *policy.Victims) (found *Worker) {
	candidates := 0
	for w := range l.running {
		if !w.canBeRobbed() {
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
	if w := l.findSuspended(); w != nil {
		return w
	}
	return found
}

// findSuspended returns the suspended Worker that can be robbed and has been listed longest, or nil.
func (l *slotless) findSuspended() *Worker {
	if !l.anySuspended.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := l.suspended.Front(); n != nil; n = l.suspended.Front() {
		w := n.Value
		if !w.hasForks() {
			l.move(w, nil)
			continue
		}
		full := w.width.Load().full()
		if full == nil {
			return w
		}
		// Whoever makes room looks at the flag afterwards, so either it or this second look sees the other.
		if full.anyHidden.Store(true); full.full() == full {
			l.move(w, &full.hidden)
		}
	}
	return nil
}
