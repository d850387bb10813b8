package admit

// Pickers look only at the lanes that are active, so an idle queue costs a task
// nothing. A lane becomes active, under its lock, before a shared task enters it,
// and its ring is shut until then. A push to a deque comes first and then checks;
// Tidy clears the flag first and then checks for tasks. So one of them notices.

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

type activeSet[T any] struct {
	// Written under mu, read by anyone.
	levels  [Levels]prim.Pointer[[]*Lane[T]]
	boosted prim.Pointer[[]*Lane[T]] // those that are served above their own level, the highest first
	only    prim.Pointer[Lane[T]]    // the one active lane, while there is no other

	many   atomic.Bool                 // there are more than fewLanes; written under mu
	recent [recentSlots]recentLanes[T] // by slot, while there are

	nextTidy atomic.Int64 // anyone swaps

	mu    prim.Mutex // guards lanes; taken after a lane's or a job's lock, and nothing under it
	lanes []*Lane[T]
}

// tidyEvery is how long a lane is empty, at least, before it becomes inactive. That
// and becoming active again cost about a microsecond.
const tidyEvery = time.Millisecond

// lanesPerTidy is how many lanes Tidy gets through in a hundredth of tidyEvery. With more
// active lanes it runs less often.
const lanesPerTidy = 100

// A slot that looks for its own children visits every active lane if there are at most
// fewLanes, which takes some 50 ns. Otherwise it visits as many that it has lately put
// children in. That is enough for a tree that spans four queues at every priority.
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
	if !a.many.Load() {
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
	for level := Levels - 1; level >= 0; level-- {
		for _, l := range *a.levels[level].Load() {
			if !yield(level, l) {
				return
			}
		}
	}
}

// activate requires l's lock.
func (l *Lane[T]) activate() {
	if l.active.Load() {
		return
	}
	a := &l.set.active
	a.mu.Lock()
	defer a.mu.Unlock()
	l.active.Store(true)
	if l.listed {
		return
	}
	if l.listed, a.lanes = true, append(a.lanes, l); l.servedAt() > l.level {
		a.rebuild()
		return
	}
	peers := append(*a.levels[l.level].Load(), l) // readers of the old slice never see the new element
	a.levels[l.level].Store(&peers)
	a.noteCount()
}

// Boost adds delta to the reasons for serving l at the given level, if that is
// higher than its own. It is for a lane whose tasks must keep their order.
func (l *Lane[T]) Boost(level, delta int) {
	a := &l.set.active
	a.mu.Lock()
	before := l.servedAt()
	l.boosts[level] += delta
	moved := l.servedAt() != before
	if moved {
		a.rebuild()
	}
	a.mu.Unlock()
	if moved {
		l.line.env.Wake() // a worker that looked meanwhile may have missed the lane
	}
}

// The next three require mu.

func (l *Lane[T]) servedAt() int {
	level := Levels - 1
	for level > l.level && l.boosts[level] == 0 {
		level--
	}
	return level
}

func (a *activeSet[T]) noteCount() {
	a.many.Store(len(a.lanes) > fewLanes)
	if len(a.lanes) == 1 {
		a.only.Store(a.lanes[0])
	} else {
		a.only.Store(nil)
	}
}

func (a *activeSet[T]) rebuild() {
	var levels [Levels][]*Lane[T]
	a.lanes = slices.DeleteFunc(a.lanes, func(l *Lane[T]) bool {
		if l.listed = l.active.Load(); l.listed {
			levels[l.servedAt()] = append(levels[l.servedAt()], l)
		}
		return !l.listed
	})
	var boosted []*Lane[T]
	for level := Levels - 1; level >= 0; level-- {
		a.levels[level].Store(&levels[level])
		for _, l := range levels[level] {
			if l.level < level {
				boosted = append(boosted, l)
			}
		}
	}
	a.boosted.Store(&boosted)
	a.noteCount()
}

func (a *activeSet[T]) snapshot() []*Lane[T] {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.lanes)
}

// Tidy deactivates the lanes that have been empty since it last ran, and gives
// back what the others do not need. It does nothing if that was only just now.
func (s *Set[T]) Tidy(now time.Duration) {
	a := &s.active
	if next := a.nextTidy.Load(); int64(now) < next || !a.nextTidy.CompareAndSwap(next, int64(now+tidyEvery)) {
		return
	}
	alone, changed, lanes := a.only.Load() != nil, false, 0
	for _, l := range a.all {
		changed = l.tidy(alone) || changed
		lanes++
	}
	a.nextTidy.Add(int64(lanes/lanesPerTidy) * int64(tidyEvery))
	if changed {
		a.mu.Lock()
		a.rebuild()
		a.mu.Unlock()
	}
}

// deactivate is Tidy for a queue that has been removed, and that nothing must keep alive.
func (s *Set[T]) deactivate(q *Queue[T]) {
	for l := range q.Used {
		l.active.Store(false)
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
	s.active.rebuild()
}

// tidy reports whether it has made l inactive, which it does not if l is alone.
func (l *Lane[T]) tidy(alone bool) (inactive bool) {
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
	position := l.Position()
	if !alone && position == l.seen && l.entries() == 0 {
		l.setGate(true)
		l.active.Store(false)
		if inactive = l.entries() == 0; inactive {
			l.backlog.Trim()
			l.set.fairness.update(l)
		} else {
			l.activate()
		}
	}
	l.seen = position
	l.unlock(false)
	return inactive
}
