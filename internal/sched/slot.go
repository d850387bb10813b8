package sched

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/share"
)

// A slot is the right to run.
type slot struct {
	_ prim.Pad

	// Read-only.
	index    int
	cpu      int // -1 unless Workers are pinned
	feed     Feed
	passLent func() // Scheduler.passLent for this slot, bound once

	// holder is where thieves find the deque of whoever has the slot, or nil while
	// it is free or retired. Whoever gives the slot away writes it.
	holder prim.Pointer[Worker]

	// Guarded by Scheduler.mu.
	retired bool
	since   time.Duration // when it was last taken or freed
	busy    time.Duration // time held, up to the last freeing

	_ prim.Pad

	// The holder's alone, and guarded by Scheduler.mu while there is none.
	pacer
	spares       []*Worker // asleep, without a task, the warmest last
	turn         turn
	nextLoan     time.Duration // tasks that do not outrank the holder's get no loan before this
	tasks        int           // started since publishCounts
	wokeOutsider bool
	charging     bool // meter has an account

	checkpointDue atomic.Bool          // checkpointAlarm sets it; the holder clears it
	lentBy        prim.Pointer[Worker] // see blocking.go
	willPass      prim.Bool            // likewise
	meter         share.Meter

	stats slotStats
}

func (s *Scheduler) newSlot(index int) *slot {
	sl := &slot{index: index, cpu: -1, feed: s.cfg.Source.NewFeed(index), retired: true}
	sl.passLent = func() { s.passLent(sl) }
	if cpus := s.cfg.CPUs; len(cpus) > 0 {
		sl.cpu = cpus[index%len(cpus)]
	}
	return sl
}

// surplus reports whether a resize has taken sl out of service.
func (s *Scheduler) surplus(sl *slot) bool { return sl.index >= s.Slots() }

// takeFree requires mu and a free slot.
func (s *Scheduler) takeFree() *slot {
	last := len(s.free) - 1
	sl := s.free[last]
	s.free = s.free[:last]
	s.idle.add(-oneFree)
	s.markHeld(sl)
	if last == 0 {
		s.setGrowAlarm()
	}
	return sl
}

// markHeld and markUnheld record that a slot passes between having a holder and
// having none. They require mu.
func (s *Scheduler) markHeld(sl *slot) {
	sl.since = s.cfg.Clock.Now()
	sl.turn, sl.nextYield = turn{}, sl.since+firstYield
	if !s.fakeClock {
		// This reading serves as a checkpoint, so that the first task starts at once.
		sl.now, sl.stride = sl.since, sl.stride/2
		sl.countdown = sl.stride
		if sl.checkpointDue.Load() {
			sl.checkpointDue.Store(false)
		}
	}
	running.Add(1)
}

func (s *Scheduler) markUnheld(sl *slot) {
	now := s.cfg.Clock.Now()
	sl.busy += now - sl.since
	sl.since = now
	sl.holder.Store(nil)
	sl.publishCounts()
	running.Add(-1)
	for w := sl.takeSpare(); w != nil; w = sl.takeSpare() {
		s.active--
		if s.surplus(sl) || !s.addSleeper(w) {
			s.wakeOnUnlock(w) // without a slot, which tells it to exit
		}
	}
}
