//go:build !pilfer_explore

package sched

const (
	Grace         = grace
	ExtraSleepers = extraSleepers
	RestingSpares = restingSpares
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
	sleepers, free := len(s.sleepers), s.idle.free()
	var taken []*slot // since only whoever has a slot may look at its spares
	for sl := s.takeFree(0); sl != nil; sl = s.takeFree(0) {
		sleepers += len(sl.spares)
		taken = append(taken, sl)
	}
	for _, sl := range taken {
		s.putFree(sl, 0)
		s.looksForWork = true
	}
	return Census{
		s.live, sleepers, free, s.replaced.n,
		s.stall.alarm.set.Load() || s.standby.nap.set.Load() || s.checkpointAlarm.set.Load() || s.idleAlarm.set.Load(),
	}
}

// Locked calls fn under the lock that Workers share.
func (s *Scheduler) Locked(fn func()) {
	s.mu.Lock()
	defer s.unlock()
	fn()
}

func (w *Worker) HasSlot() bool  { return w.slot != nil }
func (w *Worker) Spares() int    { return len(w.slot.spares) }
func (w *Worker) IsPinned() bool { return w.pinned }

// PretendToPin counts Workers as pinned, and leaves their threads alone.
func PretendToPin() Pinning { return Pinning{cpus: []int{0}, start: func(w *Worker) { go w.main() }} }

// PutsOffYields reports whether w's slot has been allowed longestBurst.
func (w *Worker) PutsOffYields() bool { return w.slot.burstEnd != 0 }
