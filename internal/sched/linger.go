package sched

// Config.Linger.
//
// One alarm serves all sleepers. To set a timer is to wake an idle thread of Go's, and
// the more threads take turns, the more often Linux starts one on its waker's own CPU.

import "github.com/pilfer/pilfer/internal/prim"

// linger follows the adding of w to the sleepers. It requires mu.
func (s *Scheduler) linger(w *Worker) {
	if s.cfg.Linger != 0 {
		w.exitAt = s.cfg.Clock.Now() + s.cfg.Linger
		s.setAlarm(&s.lingerAlarm, s.cfg.Linger, (*Scheduler).dismissSleepers)
	}
}

// dismissSleepers has those exit whose time has come. It requires mu.
func (s *Scheduler) dismissSleepers() {
	now := s.cfg.Clock.Now()
	for len(s.sleepers) > 0 {
		if left := s.sleepers[0].exitAt - now; left > 0 && !prim.Exploring { // whose clock stands still
			s.setAlarm(&s.lingerAlarm, left, (*Scheduler).dismissSleepers)
			return
		}
		s.keepSleepers(len(s.sleepers) - 1)
	}
}
