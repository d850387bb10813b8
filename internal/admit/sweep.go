package admit

// Dead entries.
//
// A task that is canceled, or moves to another lane, leaves its entry behind. That
// gives up its room at once, and its memory when a worker or a sweep reaches it. A
// task whose context has ended does not know so unless it watches the context,
// which is too dear to do for all. So the tasks of a lane watch only while the lane
// is short of room, or while somebody waits for all of them:
//
//	Whoever has pushed such a task        Whoever needs room
//	1. set cancelable                     1. turn watching on
//	2. if watching, watch the task        2. if it was off and cancelable is
//	                                         set, sweep, and watch them all

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/prim"
)

// A deadWatch is the state of that protocol. Anyone touches it.
type deadWatch struct {
	cancelable prim.Bool
	// watching is twice the callers between StartWatch and StopWatch, plus one from the
	// first of them until the lane is half empty, so that sweeps are rare.
	watching prim.Int32
	swept    atomic.Int64 // when the last sweep was
}

const (
	// minDead is how many dead entries are not worth a sweep.
	minDead = 64

	// Sweeping takes 25 to 250 ns for each entry, the most if each has a tenant of its own.
	// A lane of up to smallLane entries is swept before every refusal, and a larger one for
	// a hundredth of the time at most.
	smallLane     = 256
	sweepInterval = 25 * time.Microsecond
)

// Cancelable follows the push of a task whose context can end, and reports
// whether the task must watch it.
func (l *Lane[T]) Cancelable() bool {
	if !l.watch.cancelable.Load() {
		l.watch.cancelable.Store(true)
	}
	return l.watch.watching.Load() != 0
}

// StartWatch has tasks watch their contexts until StopWatch at least. It reports
// whether the caller must Sweep, and call Cancelable for each such task that it finds.
//
// News of a context of the user's takes a goroutine, and so a moment. For a caller
// that is about to refuse a task, it also asks for a sweep as often as that is cheap.
func (l *Lane[T]) StartWatch(refusing bool) bool {
	w := &l.watch
	w.watching.Add(2)
	first := w.watching.Or(1)&1 == 0
	if !w.cancelable.Load() && !l.HasDead() || !first && !refusing {
		return false
	}
	now, entries := l.line.env.Now(), l.entries()
	if !first && entries > smallLane && now < time.Duration(w.swept.Load())+time.Duration(entries)*sweepInterval {
		return false
	}
	w.swept.Store(int64(now))
	w.cancelable.Store(false)
	return true
}

// SweepIsCheap reports whether l is short enough to be swept at any time.
func (l *Lane[T]) SweepIsCheap() bool { return l.entries() <= smallLane }

// StopWatch undoes StartWatch.
func (l *Lane[T]) StopWatch() { l.watch.watching.Add(-2) }

// AddDead says that a task of t's, which may be nil, has left its entry behind, and reports whether dead entries
// are now worth a Sweep.
func (l *Lane[T]) AddDead(t *Tenant[T]) bool {
	if t != nil && l.excess.Load() > 0 { // lest it give up its room twice
		l.line.mu.Lock()
		l.addTenanted(t.at(l.level), 0)
		l.line.mu.Unlock()
	}
	dead := l.dead.Add(1)
	l.madeRoom()
	return dead >= minDead && int(2*dead) > l.entries()
}

// HasDead reports whether there are dead entries.
func (l *Lane[T]) HasDead() bool { return l.dead.Load() > 0 }

// RemoveDead says that n dead entries have been removed.
func (l *Lane[T]) RemoveDead(n int) {
	if n > 0 {
		l.dead.Add(int64(-n))
	}
}

// A Verdict is what becomes of an entry in a Sweep.
type Verdict uint8

// The Verdicts.
const (
	Keep   Verdict = iota
	Take           // a live one, for the caller to deal with
	Remove         // a dead one
)

// Sweep calls judge, under locks, for every entry, in the order in which a tenant's,
// a parent's or the shared ones would start. What judge returns replaces the entry.
func (l *Lane[T]) Sweep(judge func(T) (T, Verdict)) {
	removed := 0
	keep := func(v *T) bool {
		var verdict Verdict
		if *v, verdict = judge(*v); verdict == Remove {
			removed++
		}
		return verdict == Keep
	}
	l.lock()
	l.emptyRing()
	l.backlogLen.Add(int64(-l.backlog.Filter(keep)))
	l.backlog.Trim() // since Tidy does not visit a lane that is paused
	for _, c := range slices.Collect(l.tenants.All) {
		if t := c.Value; t != nil {
			before := t.len()
			t.backlog.Filter(keep)
			t.children.Filter(keep)
			l.addTenanted(t, t.len()-before)
		}
	}
	for d := range l.deques { // all at once, lest a thief carry a task past the sweep
		d.lock()
	}
	for d := range l.deques {
		d.tasks.Filter(keep)
		d.unlock()
	}
	l.RemoveDead(removed)
	l.unlock()
}

// emptyRing moves the ring's tasks to the front of the backlog. It requires lock.
func (l *Lane[T]) emptyRing() {
	if l.ring == nil || l.ring.Len() == 0 {
		return
	}
	l.ring.ShutPop()
	var all local.FIFO[T]
	l.backlogLen.Add(int64(l.ring.Cap())) // so that the lane never looks empty
	for v, ok := l.ring.ForcePop(); ok; v, ok = l.ring.ForcePop() {
		all.Push(v)
	}
	for l.backlog.Len() > 0 {
		all.Push(l.backlog.Pop())
	}
	l.backlog = all
	l.backlogLen.Store(int64(all.Len()))
	if !l.paused.Load() {
		l.ring.OpenPop()
	}
}
