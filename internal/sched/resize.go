package sched

import (
	"slices"
	"time"
)

// growEvery is how often an elastic Scheduler looks at its load while every
// slot is held. Work must wait at two looks in a row, so that a burst which the
// present slots clear in that time adds none. It is long against a wake-up
// (microseconds) and short against what a caller would call a stall.
const growEvery = 2 * time.Millisecond

// elastic is the state of growing and shrinking, guarded by Scheduler.mu.
type elastic struct {
	alarm   alarm
	slow    bool // the alarm is set for shrinking, which is far off
	waiting bool // work waited at the last look
}

// Resize sets the number of slots. A surplus slot retires when its holder next
// reaches a task boundary or a checkpoint.
func (s *Scheduler) Resize(n int) {
	s.mu.Lock()
	s.following.Store(false)
	s.base = n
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
		if n := s.cfg.Follow(); n != s.base {
			s.base = n
			s.setLimit(n)
		}
	}
}

// setLimit requires mu. The caller looks for work once it has unlocked.
func (s *Scheduler) setLimit(n int) {
	for len(s.everySlot) < n {
		s.everySlot = append(s.everySlot, s.newSlot(len(s.everySlot)))
	}
	slots := s.everySlot[:max(n, len(*s.slots.Load()))]
	s.slots.Store(&slots)
	if int(s.limit.Swap(int32(n))) > n {
		s.keepSleepers(n)
		for _, sl := range slots[n:] {
			sl.checkpointDue.Store(true) // which ends a Stream
		}
	}

	s.free = slices.DeleteFunc(s.free, func(sl *slot) bool {
		if sl.retired = s.surplus(sl); sl.retired {
			s.idle.add(-oneFree)
		}
		return sl.retired
	})
	for _, sl := range slices.Backward(slots[:n]) { // so that the lowest is taken first
		if sl.retired {
			sl.retired = false
			s.markHeld(sl)
			s.pass(sl)
		}
	}
	s.hideRetired()
	if len(s.free) == 0 {
		s.setGrowAlarm()
	}
}

// hideRetired keeps the retired slots at the end from those who look for work. It requires mu.
func (s *Scheduler) hideRetired() {
	slots := *s.slots.Load()
	for slots[len(slots)-1].retired {
		slots = slots[:len(slots)-1]
	}
	s.slots.Store(&slots)
}

// setGrowAlarm requires mu, and is called when no slot is left free.
func (s *Scheduler) setGrowAlarm() {
	if s.cfg.MaxSlots == 0 {
		return
	}
	if s.elastic.slow {
		s.elastic.alarm.stop()
		s.elastic.slow = false
	}
	s.setAlarm(&s.elastic.alarm, growEvery, (*Scheduler).adapt)
}

// adapt adds a slot if work has been waiting, and removes as many as have been
// idle for long. It requires mu.
func (s *Scheduler) adapt() {
	e, limit := &s.elastic, int(s.limit.Load())
	if len(s.free) == 0 {
		waited := e.waiting
		e.waiting = s.resumers.n > 0 || s.cfg.Source.Pending()
		if waited && e.waiting && limit < s.cfg.MaxSlots {
			s.setLimit(limit + 1)
			if len(s.free) > 0 {
				s.wakeWorker(s.takeFree())
			}
		}
		s.setGrowAlarm()
		return
	}
	e.waiting = false

	now, stale := s.cfg.Clock.Now(), 0
	for _, sl := range s.free {
		if now-sl.since >= s.cfg.ShrinkAfter {
			stale++
		}
	}
	if shrunk := max(s.base, limit-stale); shrunk < limit {
		s.setLimit(shrunk)
	}
	if int(s.limit.Load()) > s.base && len(s.free) > 0 {
		e.slow = true
		s.setAlarm(&e.alarm, max(s.cfg.ShrinkAfter/4, growEvery), (*Scheduler).adapt)
	}
}
