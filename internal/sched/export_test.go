//go:build !pilfer_explore

package sched

const (
	Grace         = grace
	ExtraSleepers = extraSleepers
	MaxSpares     = maxSpares
)

// A Census is what a Scheduler has going.
type Census struct {
	Live, Sleepers, Free, Overdrawn int
	Ticking                         bool
}

func (s *Scheduler) Census() Census {
	s.mu.Lock()
	defer s.unlock()
	return Census{
		s.live, len(s.sleepers), len(s.free), s.resumers.overdrawn.Len(),
		s.overdraft.alarm.set || s.checkpointAlarm.set || s.elastic.alarm.set || s.lingerAlarm.set,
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
