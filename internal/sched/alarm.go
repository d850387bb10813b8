package sched

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// An alarm is a one-shot timer, guarded by Scheduler.mu. Whatever is periodic
// sets its alarm again only while it has a reason to, so nothing ticks when idle.
type alarm struct {
	timer *prim.Timer
	set   prim.Bool // anyone reads
}

// setAlarm requires mu. Unless a is set already, ring will be called under mu
// after d. An alarm always gets the same ring.
func (s *Scheduler) setAlarm(a *alarm, d time.Duration, ring func(*Scheduler)) {
	if a.set.Load() || s.stopped {
		return
	}
	a.set.Store(true)
	if a.timer != nil {
		a.timer.Reset(d)
		return
	}
	a.timer = prim.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.unlock()
		if a.set.Swap(false) {
			ring(s)
		}
	})
}

// ensureAlarm is setAlarm for a caller without mu, which it takes only if a is not set.
func (s *Scheduler) ensureAlarm(a *alarm, d time.Duration, ring func(*Scheduler)) {
	if !a.set.Load() {
		s.mu.Lock()
		s.setAlarm(a, d, ring)
		s.unlock()
	}
}

func (a *alarm) stop() {
	if a.set.Swap(false) {
		a.timer.Stop()
	}
}
