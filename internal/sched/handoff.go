package sched

// Slot hand-off.
//
// A Worker in mid-task is in one of four states:
//
//	running    it holds a slot
//	suspended  it waits for something, and has passed its slot on
//	resuming   its wait is over, and it sleeps in the queue of resumers
//	overdrawn  it is still in that queue, but runs without a slot
//
// Slots reach resumers at task boundaries and checkpoints. But every holder may
// be blocked, on a lock that a resumer holds, say. So if no resumer gets a slot
// for a whole grace period, the first that sleeps is woken without one. It keeps
// its place in the queue, and so absorbs the next slot that comes free: the
// number of running tasks is back at the limit as soon as any reaches a boundary.
//
// Every change of state is made under Scheduler.mu, and each stay in the queue
// sends exactly one signal: with the slot, or when the grace runs out. A slot
// given to an overdrawn Worker waits in Worker.granted until it looks, at its
// next checkpoint or, under mu, when it vacates.

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/timeline"
)

// grace is how long resumers wait without progress before one overdraws. It is
// above the longest loan (maxLoan), so that healthy time slicing never trips it.
const grace = 5 * time.Millisecond

// Lend passes w's slot on, calls wait, and gets a slot back.
func (w *Worker) Lend(wait func()) {
	if w.lent {
		wait()
		return
	}
	s, task := w.s, w.task
	task.Suspended(+1)
	rec, start := s.beginSpan()
	w.rest()
	s.mu.Lock()
	s.suspend(w)
	s.unlock()
	s.notifyIfWork()

	w.lent = true
	defer func() {
		w.lent = false
		s.mu.Lock()
		queued := !s.resume(w)
		s.unlock()
		if queued {
			w.signal.Wait()
		}
		w.carryOn()
		task.Suspended(-1)
		w.EndSpan(rec, start, timeline.Span{Kind: timeline.Suspend})
	}()
	wait()
}

// yield passes w's slot on, and waits for its turn among the resumers.
func (w *Worker) yield() {
	s := w.s
	w.task.Suspended(+1)
	rec, start := s.beginSpan()
	w.rest()
	s.mu.Lock()
	sl := s.detach(w)
	s.suspended++
	if len(s.free) > 0 { // sl is surplus, or the others have run out of work meanwhile
		s.resume(w)
		s.wakeOnUnlock(w)
	} else {
		s.enqueue(w, true)
	}
	s.pass(sl)
	s.unlock()
	s.notifyIfWork()
	if s.fake && !prim.Exploring {
		w.spinOutGrace()
	}
	w.signal.Wait()
	w.carryOn()
	w.task.Suspended(-1)
	w.EndSpan(rec, start, timeline.Span{Kind: timeline.Suspend})
}

// suspend requires mu. The caller looks for work once it has unlocked.
func (s *Scheduler) suspend(w *Worker) {
	s.vacate(w)
	s.suspended++
}

// vacate passes on the slot that w holds or has been granted, if any. It requires mu.
func (s *Scheduler) vacate(w *Worker) {
	if sl := s.detach(w); sl != nil {
		s.pass(sl)
	}
}

// detach takes w's slot from it, or w from the queue if it is overdrawn, and
// leaves its forks where thieves find them. It requires mu.
func (s *Scheduler) detach(w *Worker) *slot {
	if w.hasForks() {
		s.loose.add(w, true)
	} else if w.listed {
		s.loose.remove(w)
	}
	sl := w.slot
	w.slot = nil
	if sl == nil {
		sl = w.granted.Swap(nil)
		s.dequeue(w)
	}
	return sl
}

// pass finds a use for a slot whose holder has left it. It requires mu.
//
// Resumers come first, since finishing a task frees memory and perhaps locks.
// But tasks that keep suspending would then shut out all others, so a slot that
// went to such a resumer owes the next turn to new work.
func (s *Scheduler) pass(sl *slot) {
	next := s.resumers.Front()
	switch {
	case s.surplus(sl):
		s.markUnheld(sl)
		sl.retired = true
	case next == nil:
		s.markUnheld(sl)
		s.free = append(s.free, sl)
		s.idle.add(oneFree)
	case sl.owed && s.hasWork():
		s.recruit(sl)
	default:
		w := next.Value
		s.dequeue(w)
		s.grants++
		sl.owed, sl.loan = !w.yielded, loan{}
		s.grant(w, sl)
		if !w.overdrawn {
			s.suspended--
			s.wakeOnUnlock(w)
		}
	}
}

// grant requires mu.
func (s *Scheduler) grant(w *Worker, sl *slot) {
	sl.holder.Store(w)
	w.granted.Store(sl)
}

// resume grants the suspended w a free slot and returns true, or queues it for
// a signal. It requires mu.
func (s *Scheduler) resume(w *Worker) bool {
	if len(s.free) == 0 {
		s.enqueue(w, false)
		return false
	}
	s.suspended--
	s.grant(w, s.takeFree())
	return true
}

// enqueue and dequeue require mu.
func (s *Scheduler) enqueue(w *Worker, yielded bool) {
	w.yielded, w.overdrawn = yielded, false
	s.resumers.Push(&w.queued)
	s.resuming.Add(1)
	s.startGrace()
}

func (s *Scheduler) dequeue(w *Worker) {
	if s.resumers.Remove(&w.queued) {
		s.resuming.Add(-1)
	}
}

func (s *Scheduler) startGrace() {
	if !s.overdraft.set {
		s.grantsSeen = s.grants
		s.setAlarm(&s.overdraft, grace, (*Scheduler).endGrace)
	}
}

// endGrace wakes the first sleeping resumer, unless the queue has moved.
func (s *Scheduler) endGrace() {
	for n := s.resumers.Front(); n != nil; n = n.Next() {
		w := n.Value
		if w.overdrawn {
			continue
		}
		if s.grants == s.grantsSeen {
			s.overdraw(w)
		}
		s.startGrace()
		return
	}
}

// overdraw requires mu.
func (s *Scheduler) overdraw(w *Worker) {
	w.overdrawn = true
	s.suspended--
	s.wakeOnUnlock(w)
}

// graceYields lasts about as long as grace, at some 100 ns each.
const graceYields = 50_000

// spinOutGrace stands in for the grace timer in a testing/synctest bubble. Its
// clock does not move while the borrower of w's slot waits for a mutex of w's.
func (w *Worker) spinOutGrace() {
	for range graceYields {
		if w.granted.Load() != nil {
			return
		}
		prim.Yield()
	}
	w.s.mu.Lock()
	defer w.s.unlock()
	if w.granted.Load() == nil && !w.overdrawn {
		w.s.overdraw(w)
	}
}

// carryOn takes up the task again after a signal, with a slot or overdrawn.
func (w *Worker) carryOn() {
	if !w.adopt() {
		w.s.loose.add(w, false)
	}
}

// adopt takes the slot that w has been granted, and reports whether there was one.
func (w *Worker) adopt() bool {
	sl := w.granted.Swap(nil)
	if sl == nil {
		return false
	}
	w.slot = sl
	w.freshSlice()
	if w.listed {
		w.s.loose.remove(w)
		if w.hasForks() {
			w.s.Notify()
		}
	}
	if w.thread != nil && w.cpu != sl.cpu {
		w.cpu = sl.cpu
		warnUnpinned(w.cpu, w.thread.Move(w.cpu))
	}
	return true
}
