package sched

// The width of a fork-join job.
//
// A task must start, but a fork only may: if nobody steals it, its owner runs it. So when
// the halves of a job block and are replaced, their cores go to other jobs, and not to more
// halves of the same. A loop over a million files then opens a few at a time.
//
// All the forks in one deque belong to one width, which counts the goroutines that work
// on them. A thief takes a place there before it steals, and forks whose width is full are
// not work: they wake nobody. Whoever gives up a place looks for work afterwards, as a
// Worker that frees a slot does (idle.go).
//
// All of a job's thieves share that count. So a thief keeps its place from one steal to the
// next, and gives it up only when it turns to other work or has looked in vain. The thieves of a
// job that has forks to spare then write nothing in common.
//
// There are three kinds, which differ in who keeps a place while suspended:
//
//   - A job's own width is the number of slots, beside a caller of Visit. Nobody does.
//   - Under Narrow, those in Wait and Block do.
//   - Under WithLimit, joiners do too. Lest the place be wasted, a joiner is woken to help
//     whenever its thief offers a fork.

import (
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

type width struct {
	// Read-only. Every fork reads these, so none is reached through root, which writes its own fields as often.
	s      *Scheduler
	root   *Worker // the one that began the job
	caller bool    // root is a caller of Visit
	limit  int32   // of WithLimit, or 0 for a job's own width
	outer  *width  // of an enclosing WithLimit, whose places are taken as well

	// others is the goroutines that have a place, less one for whoever made the width. Anyone adds.
	others prim.Int32

	// hidden are suspended Workers with forks that were found to have no room. They would
	// slow down every look for work. Both fields are written under slotless.mu.
	hidden    list.List[*Worker]
	anyHidden prim.Bool
}

// maxOthers returns the value of others at which x is full.
func (x *width) maxOthers() int32 {
	switch {
	case x.limit > 0:
		return x.limit - 1
	case x.caller:
		return x.s.limit.Load()
	default:
		return x.s.limit.Load() - 1
	}
}

// full returns x or an outer width if that has no room, and else nil. It is for a thief that
// has a place in the given width already, unless that is nil.
func (x *width) full(place *width) *width {
	for ; x != nil && x != place; x = x.outer {
		if x.others.Load() >= x.maxOthers() {
			return x
		}
	}
	return nil
}

// takePlace sees to it that w has a place in x, and none elsewhere. It returns false if there is no room.
func (w *Worker) takePlace(x *width) bool {
	if w.place != x || x.others.Load() > x.maxOthers() { // a resumer or a resize may have overfilled it
		if w.leavePlace(); !x.enter() {
			return false
		}
		w.place = x
	}
	return true
}

// leavePlace gives up the place that w has as a thief, if any.
func (w *Worker) leavePlace() {
	if w.place != nil {
		w.place.leave()
		w.place = nil
	}
}

// enter takes a place, unless there is no room.
func (x *width) enter() bool {
	for {
		n := x.others.Load()
		if n >= x.maxOthers() {
			return false
		}
		if x.others.CompareAndSwap(n, n+1) {
			break
		}
	}
	if x.outer == nil || x.outer.enter() {
		return true
	}
	if x.giveBack() {
		x.s.notifyIfWork()
	}
	return false
}

// leave undoes enter.
func (x *width) leave() {
	s, madeRoom := x.s, false
	for ; x != nil; x = x.outer {
		madeRoom = x.giveBack() || madeRoom
	}
	if madeRoom {
		s.notifyIfWork()
	}
}

// giveBack gives up a place in x alone. If it returns true, the caller must look for work.
func (x *width) giveBack() (wasFull bool) {
	wasFull = x.others.Add(-1)+1 >= x.maxOthers()
	if x.anyHidden.Load() {
		x.s.slotless.unhide(x)
		return true
	}
	return wasFull
}

// leaveWidth gives up w's place for the time of a suspension, unless it is to keep it.
// The caller looks for work afterwards.
func (w *Worker) leaveWidth(why reason) {
	x := w.width.Load()
	alone := x == &w.ownWidth && !w.forked
	if alone || x.limit > 0 || why == forSlice || why == forThiefUnderLimit || why == forEvent && w.narrow {
		return
	}
	w.leftWidth = x
	x.giveBack()
}

// rejoinWidth undoes leaveWidth, room or no room. Whoever ends the suspension calls it, so
// that a thief's place goes straight to the joiner that it readies.
func (w *Worker) rejoinWidth() {
	if w.leftWidth != nil {
		w.leftWidth.others.Add(1)
		w.leftWidth = nil
	}
}

// Narrow calls body. Beneath it, halves keep their place in the job's width while they are
// in Wait or Block, so that no more are under way than if they computed.
func (w *Worker) Narrow(body func()) {
	outer := w.narrow
	defer func() { w.narrow = outer }()
	w.narrow = true
	body()
}

// WithLimit calls body with a Worker in whose forks at most n goroutines are at once, the caller included.
func (w *Worker) WithLimit(n int, body func(*Worker)) {
	present := w.width.Load()
	x := &width{s: present.s, root: present.root, limit: int32(n)}
	if present.limit > 0 {
		if present.limit <= x.limit {
			body(w)
			return
		}
		x.outer = present
	}
	// A Worker of its own gives the forks a deque of their own, in which no older fork hides them.
	w.s.Visit(w, w.task, func(inner *Worker) {
		inner.ctx = w.ctx
		inner.setWidth(x)
		defer func() {
			inner.ctx = nil
			inner.setWidth(&inner.ownWidth)
		}()
		inner.Scope(body) // for what body spawns into a scope further out
	})
}

// setWidth requires that w's deque is empty.
func (w *Worker) setWidth(x *width) {
	w.width.Store(x)
	w.limited = x.limit > 0
}

// wakeJoiners wakes those who wait for the Frames that w is running, since w has offered a descendant.
func (w *Worker) wakeJoiners() {
	for f := w.stolen; f != nil; f = f.beneath {
		f.wakeJoiner()
	}
}

// wakeJoiner wakes the owner of f, which may be nil, if it sleeps in the join.
func (f *Frame) wakeJoiner() {
	if f != nil && f.state.Load() == frameAwaited && f.state.CompareAndSwap(frameAwaited, frameRunning) {
		f.owner.Ready(nil)
	}
}
