package sched

// The wait for a slot.
//
// A Worker whose wait or time slice is over, and to which nobody hands a slot,
// sleeps among the resumers. Slots reach them at task boundaries and checkpoints.
// Every change is made under Scheduler.mu, and each stay sends exactly one signal:
// with the slot, or without one (overdraft.go).

import (
	"math/bits"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/share"
)

// resumers are guarded by Scheduler.mu.
type resumers struct {
	byRank    [Ranks]list.List[*Worker] // those that sleep, oldest first
	overdrawn list.List[*Worker]        // those that run already, and get the next slots
	passed    [Ranks]int                // turns that higher ranks have had since the rank's last
	n         int
	yielded   int    // how many of the n are there because their time slice ended
	arrivals  uint64 // ever
	grants    uint64 // slots ever given to them
}

// A resumer is a Worker's place among them.
type resumer struct {
	node      list.Node[*Worker]
	in        *list.List[*Worker] // nil unless it is listed
	arrival   uint64
	yielded   bool
	overdrawn bool
}

// A summary is zero if there is no resumer. Otherwise it has a bit for each rank
// that has one, then anyWoken, and then the number that have yielded.
const (
	anyWoken     = 1 << Ranks // some resumer's wait is over, or it is overdrawn
	yieldedShift = Ranks + 1
)

func (r *resumers) summary() uint32 {
	summary := uint32(r.yielded) << yieldedShift
	if r.n > r.yielded || r.overdrawn.Len() > 0 {
		summary |= anyWoken
	}
	for rank := range r.byRank {
		if r.byRank[rank].Len() > 0 {
			summary |= 1 << rank
		}
	}
	return summary
}

// outranked reports whether the summary shows a resumer above rank.
func outranked(rank int, summary uint32) bool { return bits.Len32(summary&(anyWoken-1)) > rank+1 }

// resume grants w a free slot and returns true, or queues it for a signal. It requires mu.
func (s *Scheduler) resume(w *Worker, yielded bool) bool {
	if len(s.free) > 0 {
		s.grant(w, s.takeFree())
		return true
	}
	r := &s.resumers
	r.n++
	r.arrivals++
	if yielded {
		r.yielded++
	}
	w.resumer.arrival, w.resumer.yielded, w.resumer.overdrawn = r.arrivals, yielded, false
	s.listResumer(w, &r.byRank[w.task.Rank()])
	s.startGrace()
	return false
}

// listResumer moves w to the end of to, or out of its list if to is nil. It requires mu.
func (s *Scheduler) listResumer(w *Worker, to *list.List[*Worker]) {
	if from := w.resumer.in; from != nil {
		from.Remove(&w.resumer.node)
	}
	if w.resumer.in = to; to != nil {
		to.Push(&w.resumer.node)
	}
	s.resuming.Store(s.resumers.summary())
}

// removeResumer requires mu.
func (s *Scheduler) removeResumer(w *Worker) {
	if w.resumer.in != nil {
		if s.resumers.n--; w.resumer.yielded {
			s.resumers.yielded--
		}
		s.listResumer(w, nil)
	}
}

// nextResumer chooses who gets a slot. There must be a resumer. It requires mu.
//
// The highest rank goes first, but a lower one has a turn when it has been passed
// over as often as the Source's odds say: a started task may hold a lock.
func (s *Scheduler) nextResumer() *Worker {
	r := &s.resumers
	if first := r.overdrawn.Front(); first != nil {
		return first.Value
	}
	top := bits.Len32(r.summary()&(anyWoken-1)) - 1
	chosen := top
	for rank := top - 1; rank >= 0; rank-- {
		if r.byRank[rank].Len() == 0 {
			r.passed[rank] = 0
		} else if r.passed[rank]++; chosen == top && r.passed[rank] > s.cfg.Source.Odds(top, rank) {
			chosen, r.passed[rank] = rank, 0
		}
	}
	first := r.byRank[chosen].Front()
	if s.metered.Load() {
		return furthestBehind(first)
	}
	return first.Value
}

// furthestBehind returns the Worker whose account deserves most, among the first few.
func furthestBehind(first *list.Node[*Worker]) *Worker {
	const few = 16 // more than time slicing starts on a small machine
	best := first.Value
	for n, i := first.Next(), 1; n != nil && i < few; n, i = n.Next(), i+1 {
		if share.Compare(n.Value.task.Account(), best.task.Account()) < 0 {
			best = n.Value
		}
	}
	return best
}

// vacate passes on the slot that w holds or has been granted, if any. It requires mu.
func (s *Scheduler) vacate(w *Worker) {
	if sl := s.detach(w); sl != nil {
		s.pass(sl)
	}
}

// detach takes w's slot from it, or w from the resumers if it is overdrawn. It requires mu.
func (s *Scheduler) detach(w *Worker) *slot {
	sl := w.slot
	w.slot = nil
	if sl == nil {
		sl = w.granted.Swap(nil)
		s.removeResumer(w)
	}
	return sl
}

// pass finds a use for a slot whose holder has left it. It requires mu.
//
// Resumers come first, since finishing a task frees memory and perhaps locks.
// But tasks that keep suspending would then shut out all others, so a slot that
// went to such a resumer owes the next turn to new work.
func (s *Scheduler) pass(sl *slot) {
	switch {
	case s.surplus(sl):
		s.markUnheld(sl)
		sl.retired = true
		s.hideRetired()
	case s.resumers.n == 0:
		s.markUnheld(sl)
		s.free = append(s.free, sl)
		s.idle.add(oneFree)
	case sl.turn.owed && s.hasWork():
		s.wakeWorker(sl)
	default:
		w := s.nextResumer()
		s.removeResumer(w)
		s.resumers.grants++
		sl.now = s.pace()
		sl.turn = turn{owed: !w.resumer.yielded}
		if !w.resumer.overdrawn { // and so asleep, with its task at rest
			sl.turn.end, sl.turn.rank = sl.now+timeSlice, w.task.Rank()
			s.wakeOnUnlock(w)
		}
		s.grant(w, sl)
	}
}

// grant requires mu.
func (s *Scheduler) grant(w *Worker, sl *slot) {
	sl.holder.Store(w)
	w.granted.Store(sl)
}
