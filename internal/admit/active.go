package admit

// A runtime may have a thousand queues that are empty, paused or at their limit, and a task
// must not pay for a look at each. So Pickers look only at the lanes that are active, and
// Tidy deactivates those in which nothing can start. No ready lane stays inactive, because
// the two sides mirror each other:
//
//	Whoever may make a lane ready            Tidy
//	1. push, resume, or free a place         1. clear active
//	2. if inactive and ready, activate       2. if ready, activate
//
// A lock-free push to the ring has no second step. So an inactive lane shuts its ring, unless
// it is paused, and then whoever resumes it takes that step for all such pushes.

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

type activeSet[T any] struct {
	roster   prim.Pointer[roster[T]]     // written under mu, read by anyone
	recent   [recentSlots]recentLanes[T] // by slot, while there are many lanes
	nextTidy atomic.Int64                // anyone swaps

	mu prim.Mutex // taken after a lane's or a job's lock, and nothing under it
}

// A roster lists the active lanes by the level that they are served at. It never changes
// once it is published, so whoever reads one roster cannot miss a lane that moves to another level.
//
// Each level is sorted by Lane.serial. A limited queue may leave and come back for each of its
// tasks, and it would lose its weight if that changed its place in a Picker's rotation.
type roster[T any] struct {
	levels  [Levels][]*Lane[T]
	boosted [Levels][]*Lane[T] // those of them whose own level is lower
	version uint64             // differs from that of every earlier roster
	count   int
	only    *Lane[T] // the one lane, if there is no other
}

func (a *activeSet[T]) only() *Lane[T] { return a.roster.Load().only }
func (a *activeSet[T]) many() bool     { return a.roster.Load().count > fewLanes }

// tidyEvery is how long a lane starts nothing, at least, before it becomes inactive. That
// and becoming active again cost about a microsecond.
const tidyEvery = time.Millisecond

// lanesPerTidy is how many lanes Tidy gets through in a hundredth of tidyEvery. With more
// active lanes it runs less often.
const lanesPerTidy = 100

// A slot that looks for its own children visits every active lane if there are at most
// fewLanes, which takes some 50 ns. Otherwise it visits as many that it has lately put
// children in. That is enough for a tree that spans four queues at every priority. Nor does
// a Picker compare the ages or the shares of more lanes of a level at a time.
const (
	fewLanes    = 16
	recentSlots = 32 // further slots share these
)

// recentLanes are those that a slot has lately put children in. Anyone touches them.
type recentLanes[T any] struct {
	next  atomic.Uint32
	lanes [fewLanes]atomic.Pointer[Lane[T]]
}

// noteChildren says that the slot's deque in l has just got its first task.
func (a *activeSet[T]) noteChildren(slot int, l *Lane[T]) {
	r := &a.recent[slot%recentSlots]
	for i := range r.lanes {
		if r.lanes[i].Load() == l {
			return
		}
	}
	r.lanes[r.next.Add(1)%fewLanes].Store(l)
}

// nearby yields lanes in which p's slot may have children, each with its level.
func (p *Picker[T]) nearby(yield func(int, *Lane[T]) bool) {
	a := &p.set.active
	if !a.many() {
		a.all(yield)
		return
	}
	for i := range fewLanes {
		if l := a.recent[p.slot%recentSlots].lanes[i].Load(); l != nil && !yield(l.level, l) {
			return
		}
	}
}

// all yields the active lanes, the highest level first, each with the level that it is served at.
func (a *activeSet[T]) all(yield func(int, *Lane[T]) bool) {
	r := a.roster.Load()
	for level := Levels - 1; level >= 0; level-- {
		for _, l := range r.levels[level] {
			if !yield(level, l) {
				return
			}
		}
	}
}

// at returns the active lanes that are served at the given level.
func (a *activeSet[T]) at(level int) []*Lane[T] { return a.roster.Load().levels[level] }

// activate is the second step of either side. Whoever has made l ready wakes a worker afterwards.
func (l *Lane[T]) activate() {
	if !l.active.Load() {
		l.activateIf((*Lane[T]).ready)
	}
}

func (l *Lane[T]) activateIf(wanted func(*Lane[T]) bool) {
	if !wanted(l) {
		return
	}
	a := &l.set.active
	a.mu.Lock()
	defer a.mu.Unlock()
	if !wanted(l) { // its queue may even have been removed meanwhile
		return
	}
	if !l.listed {
		r := *a.roster.Load()
		r.version++
		r.add(l)
		a.roster.Store(&r)
	}
	l.active.Store(true)
}

// Boost adds delta to the reasons for serving l at the given level, if that is
// higher than its own. It is for a lane whose tasks must keep their order.
func (l *Lane[T]) Boost(level, delta int) {
	a := &l.set.active
	a.mu.Lock()
	defer a.mu.Unlock()
	before := l.servedAt()
	if l.boosts[level] += delta; l.listed && l.servedAt() != before {
		a.rebuild()
	}
}

// From here to rebuild, the methods require mu.

func (l *Lane[T]) servedAt() int {
	level := Levels - 1
	for level > l.level && l.boosts[level] == 0 {
		level--
	}
	return level
}

func (r *roster[T]) add(l *Lane[T]) {
	at := l.servedAt()
	if r.levels[at] = inserted(r.levels[at], l); at > l.level {
		r.boosted[at] = append(r.boosted[at], l)
	}
	if r.count++; r.count == 1 {
		r.only = l
	} else {
		r.only = nil
	}
	l.listed = true
}

// inserted returns lanes with l in its place. Readers of lanes see no change.
func inserted[T any](lanes []*Lane[T], l *Lane[T]) []*Lane[T] {
	if len(lanes) == 0 || lanes[len(lanes)-1].serial < l.serial {
		return append(lanes, l)
	}
	at, _ := findLane(lanes, l.serial)
	return slices.Insert(slices.Clip(lanes), at, l)
}

// findLane returns the index of the first lane with at least the given serial, and whether it has that one.
func findLane[T any](lanes []*Lane[T], serial uint64) (int, bool) {
	return slices.BinarySearchFunc(lanes, serial, func(l *Lane[T], serial uint64) int { return cmp.Compare(l.serial, serial) })
}

// rebuild leaves out the lanes that have become inactive.
func (a *activeSet[T]) rebuild() {
	r := &roster[T]{version: a.roster.Load().version + 1}
	for _, l := range a.all {
		if l.listed = false; l.active.Load() {
			r.add(l)
		}
	}
	a.roster.Store(r)
}

// Tidy deactivates the lanes that are not ready and have started nothing since it last ran,
// and gives back what the others do not need. It does nothing if that was only just now.
func (s *Set[T]) Tidy(now time.Duration) {
	a := &s.active
	if next := a.nextTidy.Load(); int64(now) < next || !a.nextTidy.CompareAndSwap(next, int64(now+tidyEvery)) {
		return
	}
	alone, changed := a.only() != nil, false
	for _, l := range a.all {
		changed = l.tidy(alone) || changed
	}
	if changed {
		a.mu.Lock()
		a.rebuild()
		a.mu.Unlock()
	}
	a.nextTidy.Add(int64(a.roster.Load().count/lanesPerTidy) * int64(tidyEvery))
}

// deactivate is Tidy for a queue that has been removed, and that nothing must keep alive.
func (s *Set[T]) deactivate(q *Queue[T]) {
	for l := range q.Used {
		s.fairness.update(l)
		for slot := range s.active.recent {
			for i := range fewLanes {
				if recent := &s.active.recent[slot].lanes[i]; recent.Load() == l {
					recent.CompareAndSwap(l, nil)
				}
			}
		}
	}
	s.active.mu.Lock()
	defer s.active.mu.Unlock()
	for l := range q.Used {
		l.active.Store(false)
	}
	s.active.rebuild()
}

// tidy reports whether it has found l idle, which it does not if l is alone.
func (l *Lane[T]) tidy(alone bool) (idle bool) {
	if alone && l.reservedRoom.Load() == 0 && l.watch.watching.Load() == 0 {
		return false
	}
	l.line.mu.Lock()
	for _, d := range *l.reserving.Load() {
		if d.idle() || d.reserved.Load() > keptReservation {
			l.release(d)
		}
	}
	if l.entries() <= l.queue.size/2 {
		l.watch.watching.CompareAndSwap(1, 0)
	}
	progress := l.progress()
	if idle = !alone && progress == l.seen && !l.ready(); idle {
		l.setGate(true)
		l.active.Store(false)
		l.backlog.Trim()
		l.set.fairness.update(l)
	}
	l.seen = progress
	l.added = idle && l.ready() // a task has come meanwhile
	l.unlock()
	return idle
}

// progress changes whenever a shared task starts, or any task under a limit. A limited queue
// that gets on quickly is nearly always at its limit, yet should stay active.
func (l *Lane[T]) progress() uint64 {
	return l.Position() - uint64(l.sharedLen()) + uint64(l.queue.started.Load())
}
