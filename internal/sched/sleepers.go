package sched

// The Workers without a task, which are kept because a new goroutine costs several wake-ups.
//
// One alarm serves all that are to exit. To set a timer is to wake an idle thread of Go's, and
// the more threads take turns, the more often Linux starts one on its waker's own CPU.

import (
	"slices"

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

// addSleeper makes w a sleeper and returns true, if one is wanted. It requires mu.
func (s *Scheduler) addSleeper(w *Worker) bool {
	// Where Workers are pinned, one that is not serves only to ride out a peak.
	if w.pinned != (len(s.cfg.Pinning.cpus) > 0) || len(s.sleepers) >= s.Slots()+extraSleepers && !w.wasReplaced {
		return false
	}
	if s.cfg.Transient && s.cfg.IdleTimeout == 0 {
		return false
	}
	s.sleepers = append(s.sleepers, w)
	if s.cfg.Transient || w.wasReplaced {
		w.exitAt = s.now() + s.cfg.IdleTimeout
		s.setAlarm(&s.idleAlarm, s.cfg.IdleTimeout, (*Scheduler).dismissSleepers)
	}
	return true
}

// dismissSleepers has those exit whose time has come. It requires mu.
func (s *Scheduler) dismissSleepers() {
	kept := s.Slots() + extraSleepers
	if s.cfg.Transient {
		kept = 0
	}
	now, n := s.cfg.Clock.Now(), len(s.sleepers)
	for ; n > kept; n-- {
		if left := s.sleepers[len(s.sleepers)-n].exitAt - now; left > 0 && !prim.Exploring { // whose clock stands still
			s.setAlarm(&s.idleAlarm, max(left, s.cfg.IdleTimeout/8), (*Scheduler).dismissSleepers)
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
