package sched

// The wait for a slot.
//
// A Worker whose wait or time slice is over, and to which nobody hands a slot,
// sleeps among the resumers. Slots reach them at task boundaries and checkpoints.
// Every change is made under Scheduler.mu, and each stay ends with one signal and a slot.

import (
	"math/bits"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/share"
)

// resumers are guarded by Scheduler.mu.
type resumers struct {
	byRank     [Ranks]list.List[*Worker] // oldest first
	passed     [Ranks]int                // turns that higher ranks have had since the rank's last
	n          int
	yielded    int     // how many of the n are there because their time slice ended
	newest     *Worker // the last to arrive, unless it has left
	newestNext bool    // it is to have the next slot: see replaceSome
	overBound  bool    // more Workers are replaced than may be: see replace.go
}

// A resumer is a Worker's place among them.
type resumer struct {
	node    list.Node[*Worker]
	rank    int
	yielded bool
}

// A summary is zero if holders may go on to new work as they please. Otherwise it has a
// bit for each rank that has a resumer, then these two, and then the number that have yielded.
const (
	anyWoken     = 1 << Ranks // some resumer's wait is over
	overBound    = anyWoken << 1
	yieldedShift = Ranks + 2
)

func (r *resumers) summary() uint32 {
	summary := uint32(r.yielded) << yieldedShift
	if r.n > r.yielded {
		summary |= anyWoken
	}
	if r.overBound {
		summary |= overBound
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

// resume queues w for a slot, and hands out those that are free. It requires mu.
func (s *Scheduler) resume(w *Worker, yielded bool) {
	r := &s.resumers
	r.n, r.newest = r.n+1, w
	if w.resumer.yielded = yielded; yielded {
		r.yielded++
	}
	w.resumer.rank = w.task.Rank()
	r.byRank[w.resumer.rank].Push(&w.resumer.node)
	s.resuming.Store(r.summary())
	for r.n > 0 {
		sl := s.takeFree(0)
		if sl == nil {
			s.watchBacklog()
			return
		}
		s.grantToResumer(s.markHeld(sl))
		s.looksForWork = true
	}
}

// nextResumer removes and returns the one who gets a slot. There must be a resumer. It requires mu.
//
// The highest rank goes first, but a lower one has a turn when it has been passed
// over as often as the Source's odds say: a started task may hold a lock.
func (s *Scheduler) nextResumer() *Worker {
	r := &s.resumers
	top := bits.Len32(r.summary()&(anyWoken-1)) - 1
	chosen := top
	for rank := top - 1; rank >= 0; rank-- {
		if r.byRank[rank].Len() == 0 {
			r.passed[rank] = 0
		} else if r.passed[rank]++; chosen == top && r.passed[rank] > s.cfg.Source.Odds(top, rank) {
			chosen, r.passed[rank] = rank, 0
		}
	}
	w := r.byRank[chosen].Front().Value
	if r.newestNext && r.newest != nil {
		w = r.newest
	} else if s.Metered() {
		w = furthestBehind(&w.resumer.node)
	}
	if w == r.newest {
		r.newest = nil
	}
	r.byRank[w.resumer.rank].Remove(&w.resumer.node)
	if r.n--; w.resumer.yielded {
		r.yielded--
	}
	s.resuming.Store(r.summary())
	return w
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

// vacate passes on w's slot, if it has one. It requires mu.
func (s *Scheduler) vacate(w *Worker) {
	if sl := w.slot; sl != nil {
		w.slot = nil
		s.pass(sl)
	}
}

// pass finds a use for a slot whose holder has left it. It requires mu.
//
// Resumers come first, since finishing a task frees memory and perhaps locks.
// But tasks that keep suspending would then shut out all others, so a slot that
// went to such a resumer owes the next turn to new work.
func (s *Scheduler) pass(sl *slot) {
	switch r := &s.resumers; {
	case sl.replaced.Load():
		s.takeBack(sl)
	case s.surplus(sl):
		s.putAway(sl)
		sl.retired = true
		s.hideRetired()
	case r.n == 0 && r.overBound:
		s.withhold(sl)
	case r.n == 0:
		s.putAway(sl)
		s.putFree(sl, 0)
	case sl.turn.owed && !r.overBound && s.hasWork():
		s.wakeWorker(sl)
	default:
		s.grantToResumer(sl)
	}
}

// putAway leaves sl with neither a holder nor spares. It requires mu.
func (s *Scheduler) putAway(sl *slot) {
	sl.markUnheld(s.cfg.Clock.Now())
	s.releaseSpares(sl, sl.since)
}

// grantToResumer requires mu, and a resumer.
func (s *Scheduler) grantToResumer(sl *slot) {
	w := s.nextResumer()
	sl.now = s.pace()
	s.showAlive(sl, sl.now)
	sl.turn = turn{end: sl.now + timeSlice, rank: w.resumer.rank, owed: !w.resumer.yielded}
	s.grant(w, sl)
}

// grant wakes w with sl. It requires mu.
func (s *Scheduler) grant(w *Worker, sl *slot) {
	w.give(sl)
	s.wakeOnUnlock(w)
}

// give makes w, which sleeps and is about to be woken, the holder of sl.
func (w *Worker) give(sl *slot) {
	w.granted = sl
	sl.holder.Store(w)
}
