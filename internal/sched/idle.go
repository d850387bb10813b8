package sched

// Sleep and wake.
//
// A Worker without a task is searching, or asleep with its slot free. Waking a
// thread costs microseconds, so whoever makes work available wakes a sleeper
// only if nobody is searching. No wake-up is lost, because the two sides do the
// same two steps in opposite order, with sequentially consistent atomics:
//
//	Maker of work                        Worker
//	1. publish the work                  1. free the slot, or stop searching
//	2. read idleState; if a slot is      2. look for work once more; if there
//	   free and nobody searches, wake       is any, do the maker's step 2
//
// If the maker's read comes after the Worker's step 1, it sees the free slot and
// wakes someone, or sees another searcher, who has its own two steps still to
// do. If it comes before, then the work was published before the Worker's second
// look, which finds it. A searcher that finds work takes the same two steps, so
// a burst wakes Workers one after another for as long as work is left over.

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// A searcher makes searchRounds rounds, searchPause cycles apart, before it
	// sleeps: some 4 µs, about what waking it again would cost. The pause lets a
	// producer fill whole cache lines undisturbed.
	searchRounds = 4
	searchPause  = 3000

	// A task that ends a longIdle is most likely alone. Its Worker then sleeps at once, since a
	// goroutine that the task has woken would wait out the search. It is ten searches long.
	longIdle = 50 * time.Microsecond

	// streamPause is the first pause of a Worker that has caught up with a
	// stream of tiny tasks. On the producer's heels each task costs both sides
	// cache misses, three times the price of one from a few hundred cells behind.
	streamPause = 32000
	// briskStride is the count of a slot that such a stream feeds: a task in 1.5 µs.
	briskStride = 64
	// littleSteal is the length of a stolen fork up to which its owner, who pays some
	// five cache misses for the theft, would have been as quick alone. A thief that finds
	// nothing after one pauses for streamPause too, or it would rob each of a series.
	littleSteal = 4 * time.Microsecond

	// The Workers that turn to searching after a task are at most one for each
	// slotsPerSearcher, as in Go's own scheduler, or minSearchers. More would only
	// take cache lines from those that work; each that finds something wakes a successor.
	slotsPerSearcher = 2
	minSearchers     = 4
)

// Notify sees to it that work just made available does not wait beside a free slot or an idle core.
func (s *Scheduler) Notify() {
	if s.idle.needsWake() {
		s.wake()
	}
}

// NeedsWake reports whether Notify would do anything.
func (s *Scheduler) NeedsWake() bool { return s.idle.needsWake() }

// wake reports whether it has woken a Worker.
func (s *Scheduler) wake() (woke bool) {
	allIdle := s.idle.free() == s.Slots()
	if allIdle { // asking for GOMAXPROCS takes a lock of Go's, for which no Worker competes now
		s.follow()
	}
	sl := s.takeFree(oneSearcher)
	if sl == nil {
		s.callForStandby()
		return false
	}
	now := s.markHeld(sl).since
	if w := sl.takeSpare(); w != nil {
		w.give(sl)
		if w.wake(); !allIdle {
			s.procs(now) // which follows a change, although no Worker may run long enough to ask
		}
		return true
	}
	s.mu.Lock()
	defer s.unlock()
	if s.stopped {
		s.idle.add(-oneSearcher)
		s.pass(sl)
		return false
	}
	s.grant(s.takeSleeper(sl), sl)
	return true
}

// wakeBeside is wake for a caller that goes on computing.
func (s *Scheduler) wakeBeside() {
	if s.wake() {
		shareWoken()
	}
}

// shareWoken lets any core run the goroutine that the caller has just woken or started.
//
// Go keeps that one for the waker's P, and another P that wants it first sleeps, for 50 µs
// or more on Linux. So an empty goroutine takes that place.
func shareWoken() {
	if !prim.Exploring {
		go func() {}()
	}
}

// notifyIfWork is the Worker's second step.
func (s *Scheduler) notifyIfWork() {
	if s.idle.needsWake() && s.hasWork() {
		s.wake()
	}
}

// hasWork reports whether a task could start or a fork be stolen.
func (s *Scheduler) hasWork() bool { return s.cfg.Source.Pending() || s.hasForks() }

// wakeWorker gives sl to a Worker without a task, which will search. It requires mu.
func (s *Scheduler) wakeWorker(sl *slot) {
	w := sl.takeSpare()
	if w == nil {
		w = s.takeSleeper(sl)
	}
	s.idle.add(oneSearcher)
	s.grant(w, sl)
}

// search pauses before another look for work, or returns false if w should sleep.
func (w *Worker) search(round int) bool {
	w.leavePlace()
	if round >= searchRounds || w.slot.cold && !w.slot.wokeOutsider || prim.Exploring && round > 0 {
		return false
	}
	if !w.searching {
		if w.s.idle.searchers() >= max(minSearchers, w.s.Slots()/slotsPerSearcher) {
			return false
		}
		w.s.idle.add(oneSearcher)
		w.searching = true
	}
	switch sl := w.slot; {
	case sl.wokeOutsider:
		w.yieldToWoken()
	case round == 0 && (sl.stride >= briskStride || w.stoleLittle):
		w.stoleLittle = false
		w.PublishResults()
		prim.Spin(streamPause)
	default:
		prim.Spin(searchPause)
	}
	return true
}

// stopSearching is called by a searcher that has taken work, before it runs it.
func (w *Worker) stopSearching() {
	w.searching = false
	w.s.idle.add(-oneSearcher)
	if w.s.replaced.credit.Load() > 0 {
		w.s.spendCredit()
	}
	if w.s.idle.needsWake() && w.s.hasWork() {
		w.s.wakeBeside()
	}
}

// rest gives up w's slot, for which it has no work. The result is that of stopWorking.
func (w *Worker) rest() (stays bool) {
	w.stats().parks.Add(1)
	w.slot.feed.Checkpoint(w.slot.now, true)
	return w.stopWorking(!w.s.surplus(w.slot))
}

// beginWork takes the slot that w has been woken with, and reports whether there was one.
func (w *Worker) beginWork() bool {
	w.searching = w.handed == nil // wakeWorker has counted it
	return w.adopt()
}

// stopWorking takes w out of service. If w may stay and is wanted, it becomes a spare or a
// sleeper, and the result is true. It must then wait for its signal, and otherwise exit.
func (w *Worker) stopWorking(mayStay bool) (stays bool) {
	s := w.s
	if next := w.next; next != nil {
		w.next = nil
		next.Ready(nil)
	}
	w.forgetTask()
	if stays = mayStay && w.slot != nil && w.worthKeeping() && w.tryFree(true); !stays {
		s.mu.Lock()
		if w.searching {
			w.searching = false
			s.idle.add(-oneSearcher)
		}
		w.wasReplaced = w.slot != nil && w.slot.replaced.Load()
		s.vacate(w)
		s.active--
		stays = mayStay && s.addSleeper(w, s.cfg.Clock.Now())
		s.unlockAndStopIfDrained()
	}
	s.notifyIfWork()
	s.closePollerIfIdle()
	return stays
}
