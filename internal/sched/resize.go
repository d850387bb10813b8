package sched

// Resize sets the number of slots. A surplus slot retires when its holder next
// reaches a task boundary or a checkpoint.
func (s *Scheduler) Resize(n int) {
	s.mu.Lock()
	defer s.unlock()
	s.following.Store(false)
	s.setLimit(n)
}

// Slots returns the number of slots in service.
func (s *Scheduler) Slots() int { return int(s.limit.Load()) }

// follow brings the number of slots in line with Config.Follow.
func (s *Scheduler) follow() {
	if s.following.Load() && s.cfg.Follow() != s.Slots() {
		s.mu.Lock()
		defer s.unlock()
		s.followLocked()
	}
}

func (s *Scheduler) followLocked() {
	if s.following.Load() {
		if n := s.cfg.Follow(); n != s.Slots() {
			s.setLimit(n)
		}
	}
}

// setLimit requires mu.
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

	// Every slot that nobody holds finds a use afresh, or retires.
	for _, sl := range s.replaced.withheld {
		sl.retired = true
	}
	s.replaced.withheld = nil
	s.countReplaced(0)
	s.passFree()
	for _, p := range positions[:n] {
		if p.retired {
			p.retired = false
			s.pass(s.markHeld(p.slot.Load()))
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
	for len(positions) > s.Slots() && positions[len(positions)-1].retired {
		positions = positions[:len(positions)-1]
	}
	s.positions.Store(&positions)
}
