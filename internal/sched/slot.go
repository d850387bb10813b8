package sched

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/stats"
)

// A slot is the right to run.
type slot struct {
	_ prim.Pad

	// Read-only.
	index int
	cpu   int // -1 unless Workers are pinned
	feed  Feed

	// holder is where thieves find the deque of whoever has the slot. It is
	// written under Scheduler.mu, and nil while the slot is free or retired.
	holder prim.Pointer[Worker]

	// Guarded by Scheduler.mu.
	retired bool
	since   time.Duration // when it was last taken or freed
	busy    time.Duration // time held, up to the last freeing

	_ prim.Pad

	// The holder's alone; Scheduler.mu orders one holder after another.
	owed       bool          // new work is next, before any resumer: see pass
	loan       loan          // see checkpoint.go
	nextLoan   time.Duration // tasks that do not outrank the holder's get no loan before this
	nextBreath time.Duration // see Worker.breathe

	tally tally
}

// A tally counts the work done on a slot. The holder adds; anyone reads.
type tally struct {
	tasks, forks, steals, failedSteals, parks stats.Counter
}

func (t *tally) read() stats.Worker {
	return stats.Worker{
		Tasks:        t.tasks.Load(),
		Forks:        t.forks.Load(),
		Steals:       t.steals.Load(),
		FailedSteals: t.failedSteals.Load(),
		Parks:        t.parks.Load(),
	}
}

func (s *Scheduler) newSlot(index int) *slot {
	sl := &slot{index: index, cpu: -1, feed: s.cfg.Source.NewFeed(index), retired: true}
	if cpus := s.cfg.CPUs; len(cpus) > 0 {
		sl.cpu = cpus[index%len(cpus)]
	}
	return sl
}

// surplus reports whether a resize has taken sl out of service.
func (s *Scheduler) surplus(sl *slot) bool { return sl.index >= int(s.limit.Load()) }

// takeFree requires mu and a free slot.
func (s *Scheduler) takeFree() *slot {
	last := len(s.free) - 1
	sl := s.free[last]
	s.free = s.free[:last]
	s.idle.add(-oneFree)
	s.markHeld(sl)
	if last == 0 {
		s.watchLoad()
	}
	return sl
}

// markHeld and markUnheld keep the books of a slot that passes between having
// a holder and having none. They require mu.
func (s *Scheduler) markHeld(sl *slot) {
	sl.since = s.cfg.Clock.Now()
	sl.owed, sl.loan, sl.nextBreath = false, loan{}, sl.since+breathInterval
	running.Add(1)
}

func (s *Scheduler) markUnheld(sl *slot) {
	now := s.cfg.Clock.Now()
	sl.busy += now - sl.since
	sl.since = now
	sl.holder.Store(nil)
	running.Add(-1)
}

// Stats fills in the Scheduler's part of a snapshot.
func (s *Scheduler) Stats(snap *stats.Snapshot) {
	add := func(w stats.Worker) {
		snap.Forks += w.Forks
		snap.Steals += w.Steals
		snap.FailedSteals += w.FailedSteals
		snap.Parks += w.Parks
		snap.Busy += w.Busy
	}
	add(s.spare.read())

	s.mu.Lock()
	defer s.unlock()
	now := s.cfg.Clock.Now()
	slots := *s.slots.Load()
	snap.Workers = make([]stats.Worker, len(slots))
	for i, sl := range slots {
		w := sl.tally.read()
		w.CPU, w.Retired, w.Busy = sl.cpu, sl.retired, sl.busy
		if w.Active = sl.holder.Load() != nil; w.Active {
			w.Busy += now - sl.since
		}
		snap.Workers[i] = w
		add(w)
	}
	snap.ActiveWorkers = s.active - s.suspended
	snap.SuspendedWorkers = s.suspended
	snap.IdleWorkers = len(s.free)
}
