package sched

// Slot hand-off.
//
// A task that waits suspends, and whoever ends the wait readies it. In a tree of
// tasks both steps hand the slot straight on, and touch nothing that slots share:
//
//	The waiter                            The spare
//	1. take a spare from the slot         1. wake with the slot; run a child
//	2. give it the slot, and signal it    2. the child's end readies the waiter
//	3. register with what it waits for    3. become a spare of the slot again
//	4. sleep; wake with a slot            4. give the waiter the slot; signal it
//
// The waiter registers only after it has given up its slot, so it never has two.
// If registering fails, because the wait is over, it readies itself. It is readied
// exactly once for each wait, and gets exactly one signal for that.
//
// A slot and its spares belong to its holder, and the signal orders one holder
// after another. A slot with nothing to do is freed (free.go). A waiter that is readied by
// somebody with no slot to give, or out of its turn, takes a free one, or else joins
// the resumers (resume.go).

import (
	"time"

	"github.com/pilfer/pilfer/internal/timeline"
)

// maxSpares bounds a slot's spares. A tree needs one for each level.
const maxSpares = 64

// Wait suspends the task on w's goroutine, calls register, and sleeps until
// somebody calls Ready, unless register returns false.
func (w *Worker) Wait(register func() bool) { w.root.wait(forEvent, register) }

// A reason says what a Worker is suspended for.
type reason uint8

const (
	forEvent           reason = iota // in Wait or Block
	forSlice                         // its next time slice
	forThief                         // in a join. The task takes no room in its lane, since the thief stands for it
	forThiefUnderLimit               // likewise, but the thief has no place in the job's own width
)

// wait is Wait for a root. It is inlined, so that it sleeps in its caller's frame: see Worker.work.
func (w *Worker) wait(why reason, register func() bool) {
	inline(func() {
		span := w.suspend(why, register)
		if w.signal.Wait(); w.needsSlot() {
			w.endSuspension(span)
		}
	})
}

// suspend does all that precedes the sleep of wait.
func (w *Worker) suspend(why reason, register func() bool) (span suspension) {
	needsSlot := w.needsSlot()
	if needsSlot {
		span = w.beginSuspension(why)
		w.giveUpSlot()
	}
	if !register() {
		w.Ready(nil)
	}
	if needsSlot && why >= forThief {
		w.status.suspended.Store(true) // only now is it sure of its thief's slot
	}
	return span
}

// needsSlot reports whether w, a root, must hold a slot to go on.
func (w *Worker) needsSlot() bool { return !w.caller && !w.blocking }

// Ready ends the Wait of w. Anyone may call it. by is nil, or the calling Worker,
// which has ended its task and will give w its slot.
func (w *Worker) Ready(by *Worker) {
	if w = w.root; !w.needsSlot() {
		if by != nil {
			by.WokeOutsider()
		}
		w.signal.Post()
		return
	}
	w.rejoinWidth()
	if by != nil && by.s == w.s && by.slot != nil && by.next == nil {
		by.next = w
		return
	}
	s := w.s
	if sl := s.takeFree(0); sl != nil {
		w.give(s.markHeld(sl))
		w.wake()
		s.notifyIfWork()
		return
	}
	s.mu.Lock()
	s.resume(w, false)
	s.unlock()
}

// giveUpSlot hands w's slot to a spare if there is work for one, and else passes it.
func (w *Worker) giveUpSlot() {
	s, sl := w.s, w.slot
	if !s.outOfService(sl) && s.mayStartWork(sl) {
		spare := sl.takeSpare()
		if spare == nil {
			s.mu.Lock()
			spare = s.takeSleeper(sl)
			s.unlock()
		}
		w.handTo(spare)
		return
	}
	if !w.tryFree(false) {
		s.mu.Lock()
		s.vacate(w)
		s.unlock()
	}
	s.notifyIfWork()
	s.closePollerIfIdle()
}

func (s *Scheduler) mayStartWork(sl *slot) bool {
	resuming := s.resuming.Load()
	if resuming == 0 {
		return sl.feed.HasChildren() || s.hasWork()
	}
	_, ok := s.choice(sl, resuming)
	return ok && sl.feed.HasChildren()
}

func (w *Worker) handTo(next *Worker) {
	sl := w.slot
	w.slot, next.handed = nil, sl
	sl.holder.Store(next)
	next.wake()
}

// handBack gives w's slot to the waiter that w has readied, if it is that one's
// turn. The result is that of stopWorking.
func (w *Worker) handBack() (stays bool) {
	s, sl, next := w.s, w.slot, w.next
	resuming := s.resuming.Load()
	if s.outOfService(sl) || resuming != 0 && (outranked(next.task.Rank(), resuming) || !s.turnGoesOn(sl)) {
		return w.rest()
	}
	w.next = nil
	w.forgetTask()
	if len(sl.spares) == maxSpares {
		w.handTo(next)
		return w.stopWorking(true)
	}
	sl.spares = append(sl.spares, w)
	w.handTo(next)
	return true
}

func (sl *slot) takeSpare() *Worker {
	last := len(sl.spares) - 1
	if last < 0 {
		return nil
	}
	w := sl.spares[last]
	sl.spares[last], sl.spares = nil, sl.spares[:last]
	return w
}

// A suspension is what endSuspension needs to undo beginSuspension.
type suspension struct {
	takesRoom bool
	home      int
	rec       *timeline.Recorder
	start     time.Duration
	left      time.Duration // when, if Worker.timing
}

// beginSuspension does all that precedes the giving up of w's slot.
func (w *Worker) beginSuspension(why reason) (span suspension) {
	span.takesRoom, span.home = why < forThief, w.home
	if span.takesRoom {
		w.status.suspended.Store(true)
		w.task.Suspended(w.home, +1)
	}
	span.rec, span.start = w.s.beginSpan()
	if w.timing > 0 {
		span.left = w.s.cfg.Clock.Now()
	}
	w.PublishCounts()
	w.stopCharging()
	if w.forked {
		w.s.slotless.suspend(w)
	}
	w.leaveWidth(why)
	return span
}

// endSuspension takes up the task again, with the slot that w has been given.
func (w *Worker) endSuspension(span suspension) {
	w.adopt()
	w.startCharging()
	w.status.suspended.Store(false)
	if w.timing > 0 {
		w.timeSuspended += w.s.cfg.Clock.Now() - span.left
	}
	if span.takesRoom {
		w.task.Suspended(span.home, -1)
	}
	w.EndSpan(span.rec, span.start, timeline.Span{Kind: timeline.Suspend})
}

// TimeSuspensions has w add up the time for which it is suspended, from a call with +1
// until one with -1. Such pairs may nest. It returns the sum so far.
func (w *Worker) TimeSuspensions(delta int32) time.Duration {
	w.timing += delta
	return w.timeSuspended
}

// adopt takes the slot that w has been given, and reports whether there was one.
func (w *Worker) adopt() bool {
	sl := w.handed
	if w.handed = nil; sl == nil {
		if sl, w.granted = w.granted, nil; sl == nil {
			return false
		}
		w.freshSlice()
	}
	w.slot, w.home = sl, sl.index
	forks := w.forked && w.hasForks()
	if forks {
		w.showForks()
	}
	listed := w.s.slotless.remove(w)
	if sl.replaced.Load() { // while it changed hands: see replace.go
		w.threshold.Store(checkpointNow)
		w.s.slotless.suspend(w)
	}
	if listed && forks {
		w.s.Notify()
	}
	if w.thread != nil && w.cpu != sl.cpu {
		w.cpu = sl.cpu
		w.s.cfg.Pinning.move(w)
	}
	return true
}
