package sched

// The Workers without a task or a slot to stay with. They are kept because a new goroutine
// costs several wake-ups.
//
// One alarm serves all that are to exit. To set a timer is to wake an idle thread of Go's, and
// the more threads take turns, the more often Linux starts one on its waker's own CPU.

import (
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// extraSleepers is how many sleepers are kept beyond one for each slot, so that
// tasks that wait in small batches do not pay for a new goroutine each time.
const extraSleepers = 16

// takeSleeper returns the warmest sleeper, or a new Worker for sl. It requires mu.
func (s *Scheduler) takeSleeper(sl *slot) *Worker {
	s.active++
	last := len(s.sleepers) - 1
	if last < 0 {
		return s.newWorkerFor(sl)
	}
	w := s.sleepers[last]
	s.sleepers[last], s.sleepers = nil, s.sleepers[:last]
	return w
}

// worthKeeping reports whether w may wait for more work.
func (w *Worker) worthKeeping() bool {
	// Where Workers are pinned, one that is not serves only to ride out a peak.
	cfg := &w.s.cfg
	return w.pinned == (len(cfg.Pinning.cpus) > 0) && (!cfg.Transient || cfg.IdleTimeout > 0)
}

// addSleeper makes w, which has been idle since then, a sleeper and returns true, if one is
// wanted. It requires mu.
func (s *Scheduler) addSleeper(w *Worker, since time.Duration) bool {
	if !w.worthKeeping() || len(s.sleepers) >= s.Slots()+extraSleepers && !w.wasReplaced {
		return false
	}
	s.sleepers = append(s.sleepers, w)
	if w.exitAt = since + s.cfg.IdleTimeout; s.cfg.Transient || w.wasReplaced {
		s.dismissAt(w.exitAt)
	}
	return true
}

// dismissAt requires mu.
func (s *Scheduler) dismissAt(at time.Duration) {
	s.setAlarm(&s.idleAlarm, max(at-s.cfg.Clock.Now(), s.cfg.IdleTimeout/8), (*Scheduler).dismissSleepers)
}

// releaseSpares makes sleepers of sl's spares, which have been idle since then. It requires mu.
func (s *Scheduler) releaseSpares(sl *slot, since time.Duration) {
	for w := sl.takeSpare(); w != nil; w = sl.takeSpare() {
		s.active--
		if s.surplus(sl) || !s.addSleeper(w, since) {
			s.wakeOnUnlock(w) // without a slot, which tells it to exit
		}
	}
}

// dismissSleepers has those exit whose time has come. It requires mu.
func (s *Scheduler) dismissSleepers() {
	kept := s.Slots() + extraSleepers
	if s.cfg.Transient {
		kept = 0
		s.passFree()
	}
	now, n := s.cfg.Clock.Now(), len(s.sleepers)
	for ; n > kept; n-- {
		if at := s.sleepers[len(s.sleepers)-n].exitAt; at > now && !prim.Exploring { // whose clock stands still
			s.dismissAt(at)
			break
		}
	}
	s.keepSleepers(n)
}

// keepSleepers has all but the n warmest sleepers exit. It requires mu.
func (s *Scheduler) keepSleepers(n int) {
	cold := max(len(s.sleepers)-n, 0)
	for _, w := range s.sleepers[:cold] {
		s.wakeOnUnlock(w) // without a slot, which tells it to exit
	}
	s.sleepers = slices.Clone(s.sleepers[cold:])
}
