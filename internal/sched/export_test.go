//go:build !pilfer_explore

package sched

const (
	Grace         = grace
	ExtraSleepers = extraSleepers
	MaxSpares     = maxSpares
)

// A Census is what a Scheduler has going.
type Census struct {
	Live, Sleepers, Free, Replaced int
	Ticking                        bool
}

func (s *Scheduler) Census() Census {
	s.mu.Lock()
	defer s.unlock()
	return Census{
		s.live, len(s.sleepers), len(s.free), s.replaced.n,
		s.stall.alarm.set || s.standby.nap.set || s.checkpointAlarm.set || s.idleAlarm.set,
	}
}

// Locked calls fn under the lock that Workers share.
func (s *Scheduler) Locked(fn func()) {
	s.mu.Lock()
	defer s.unlock()
	fn()
}

func (w *Worker) HasSlot() bool { return w.slot != nil }
func (w *Worker) Spares() int   { return len(w.slot.spares) }
