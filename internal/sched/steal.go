package sched

// Looking for forks to steal.
//
// A thief that looked at every slot would take a cache line from each, although most sleep or
// run tasks that never fork. So it looks only at the positions that are marked as forking. A
// holder sets the mark before it offers a fork, and it stays until the slot is next free. A
// long job thus writes it once for each slot.

import "math/bits"

// showForks lets thieves find the forks of w, if it holds a slot.
func (w *Worker) showForks() {
	if sl := w.slot; sl != nil && !sl.showsForks {
		sl.showsForks = true
		sl.sets.forking.Or(sl.bit)
	}
}

// forking yields the positions that are marked so. It does not read them.
func (s *Scheduler) forking(yield func(*position) bool) {
	positions := *s.positions.Load()
	for first := 0; first < len(positions); first += 64 {
		for set := s.idle.sets[first/64].forking.Load(); set != 0; set &= set - 1 {
			if i := first + bits.TrailingZeros64(set); i < len(positions) && !yield(positions[i]) {
				return
			}
		}
	}
}

// hasForks reports whether a fork could be stolen.
func (s *Scheduler) hasForks() bool {
	for p := range s.forking {
		if w := p.slot.Load().holder.Load(); w != nil && w.canBeRobbed(nil) {
			return true
		}
	}
	return s.slotless.find(nil, nil) != nil
}

// canBeRobbed reports whether w shows a fork that its width has room for. The thief has a
// place in the given width already, unless that is nil.
func (w *Worker) canBeRobbed(place *width) bool {
	return !w.Quiet() && w.hasForks() && w.width.Load().full(place) == nil
}

// Urgent has Workers prefer w's forks to new tasks, until NotUrgent. Of several
// urgent tasks only the latest is so preferred, which spares a scan of all slots.
func (w *Worker) Urgent() { w.s.urgent.Store(w) }

// NotUrgent undoes Urgent.
func (w *Worker) NotUrgent() { w.s.urgent.CompareAndSwap(w, nil) }

// steal goes once round the victims, from a random one on, and runs the first
// fork that it gets. The slotless Workers count as one victim.
func (w *Worker) steal() bool {
	s := w.s
	w.candidates = w.candidates[:0]
	for p := range s.forking {
		w.candidates = append(w.candidates, p)
	}
	n := len(w.candidates) + 1
	for i, left := w.victims.First(n), n; left > 0; i, left = i+1, left-1 {
		var victim *Worker
		if i < len(w.candidates) {
			if victim = w.candidates[i].slot.Load().holder.Load(); victim != nil && victim.Quiet() {
				continue
			}
		} else {
			victim, i = s.slotless.find(&w.victims, w.place), -1
		}
		if w.stealFrom(victim) {
			return true
		}
	}
	w.counts.failedSteals++
	return false
}

// stealFrom runs a fork of victim, which may be nil, or returns false.
func (w *Worker) stealFrom(victim *Worker) bool {
	if victim == nil || victim == w || !victim.hasForks() {
		return false
	}
	x := victim.width.Load()
	if !w.takePlace(x) {
		return false
	}
	// A deque changes its width only while it is empty, and the fork was in it during the check.
	f := victim.forks.Thief().StealIf(func() bool { return victim.width.Load() == x })
	if f == nil {
		return false
	}
	if w.s.following.Load() && !w.s.fakeClock {
		w.s.setCheckpointAlarm() // x may be full now, and its forks then wake nobody who would ask for GOMAXPROCS
	}
	w.setWidth(x)
	defer w.setWidth(&w.ownWidth)
	w.slot.countdown--
	w.begin(f.task, nil)
	task, start := f.task, w.s.cfg.Clock.Now()-w.TimeSuspensions(+1)
	w.jobs.credit = 0 // a series of small halves may be part of a large job
	w.endQuiet()
	w.runStolen(f, true)
	took := w.s.cfg.Clock.Now() - w.TimeSuspensions(-1) - start
	if w.stoleLittle = took < littleSteal; w.s.cfg.RanHalf != nil {
		w.s.cfg.RanHalf(task, took)
	}
	if x.anyHidden.Load() { // its next look would miss those
		w.leavePlace()
	}
	return true
}
