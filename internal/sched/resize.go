package sched

import "slices"

// Resize sets the number of slots. A surplus slot retires when its holder next
// reaches a task boundary or a checkpoint.
func (s *Scheduler) Resize(n int) {
	s.mu.Lock()
	s.following.Store(false)
	s.setLimit(n)
	s.unlock()
	s.notifyIfWork()
}

// Slots returns the number of slots in service.
func (s *Scheduler) Slots() int { return int(s.limit.Load()) }

// follow brings the number of slots in line with Config.Follow. It requires mu,
// and the caller looks for work once it has unlocked.
func (s *Scheduler) follow() {
	if s.following.Load() {
		if n := s.cfg.Follow(); n != s.Slots() {
			s.setLimit(n)
		}
	}
}

// setLimit requires mu. The caller looks for work once it has unlocked.
func (s *Scheduler) setLimit(n int) {
	for len(s.everyPosition) < n {
		s.everyPosition = append(s.everyPosition, s.newPosition(len(s.everyPosition)))
	}
	positions := s.everyPosition[:max(n, len(*s.positions.Load()))]
	s.positions.Store(&positions)
	if int(s.limit.Swap(int32(n))) > n {
		s.keepSleepers(n)
		for _, p := range positions[n:] {
			p.slot.Load().checkpointDue.Store(true) // which ends a Stream
		}
	}

	// Every slot that nobody holds is retired, and those in service then find a use afresh.
	for _, sl := range slices.Concat(s.free, s.replaced.withheld) {
		sl.retired = true
	}
	s.idle.add(-oneFree * int64(len(s.free)))
	s.free, s.replaced.withheld = s.free[:0], nil
	s.countReplaced(0)
	for _, p := range slices.Backward(positions[:n]) { // so that the lowest is taken first
		if sl := p.slot.Load(); p.retired {
			p.retired = false
			s.markHeld(sl)
			s.pass(sl)
		}
	}
	s.hideRetired()
	s.slotless.unhide(nil) // a job's width follows the limit
	if s.resumers.n > 0 {
		s.watchBacklog()
	}
}

// hideRetired keeps the retired positions at the end from those who look for work. It requires mu.
func (s *Scheduler) hideRetired() {
	positions := *s.positions.Load()
	for positions[len(positions)-1].retired {
		positions = positions[:len(positions)-1]
	}
	s.positions.Store(&positions)
}
