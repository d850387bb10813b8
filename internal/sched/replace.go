package sched

// Replacing a worker that has blocked.
//
// A task may block on a channel, a lock or I/O without telling anyone, and its Worker
// then holds a slot while its core idles. Go does not say which goroutine is blocked, so
// the Scheduler guesses, in standby.go and stall.go, and this file makes a wrong guess
// harmless.
//
// The slot cannot be taken from its holder. The holder may be running after all, and it
// uses the slot with no lock; to guard that would cost each task two atomic operations.
// So the slot is marked as replaced and left with its holder, and a new slot takes its
// position. The holder sees the mark when its task ends or reaches a checkpoint. It then
// gives the old slot back, and if it is in mid-task, waits for another as a resumer.
//
// Thieves find a Worker's forks by its position, which a replaced Worker has lost. So
// the replacer lists it among the suspended, and the two sides mirror each other:
//
//	The replacer                          The holder
//	1. mark the slot                      1. push a fork, or become the holder
//	2. ask the holder for a checkpoint    2. look for that request, or for the mark;
//	3. list it, if it has forks              if it is there, list itself
//
// A slot that is lent just then (blocking.go) is taken back by the same two steps.
//
// A holder that frees its slot takes no lock either. It clears holder and then looks for the
// mark. So either it leaves the slot to takeBack, or the replacer finds no holder, and gives up.
//
// Config.MaxSlots bounds the slots in service and the replaced ones together. Only the
// stall of a resumer passes it. Nothing new then starts, and slots that come free are
// withheld, until the count is back at the bound.

import (
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

// replacements is guarded by Scheduler.mu.
type replacements struct {
	n        int      // replaced slots that their holders have not given back
	withheld []*slot  // slots that would be free, were the Scheduler not over its bound
	notices  []notice // for unlock to deliver

	// credit is how many more Workers may be replaced with no look at the cores. Anyone reads it.
	credit prim.Int32
}

// A notice is a call of Traits.Suspended, which may not be made under Scheduler.mu.
type notice struct {
	task        *Task
	slot, delta int
}

// headroom returns how many more Workers may be replaced. It requires mu.
func (s *Scheduler) headroom() int {
	most := s.cfg.MaxSlots
	if most == 0 && s.following.Load() {
		most = math.MaxInt32
	}
	return max(most-s.Slots(), 0) - s.replaced.n + len(s.replaced.withheld)
}

// quietest returns the held slot whose last sign of life is oldest, or nil, and the time of
// the latest sign of any. If its holder is not the blocked one, the next choice will be.
// It requires mu.
func (s *Scheduler) quietest() (quietest *slot, latest time.Duration) {
	oldest := time.Duration(math.MaxInt64)
	for _, p := range s.everyPosition[:s.Slots()] {
		if sl := p.slot.Load(); sl.holder.Load() != nil {
			alive := time.Duration(sl.alive.Load())
			if latest = max(latest, alive); alive < oldest {
				quietest, oldest = sl, alive
			}
		}
	}
	return quietest, latest
}

// replaceQuietest puts a new slot in the position of the quietest, and finds a use for it. It
// returns false if a slot is coming free instead. It requires mu.
func (s *Scheduler) replaceQuietest() bool {
	old, _ := s.quietest()
	if old == nil {
		return false
	}
	old.replaced.Store(true)
	w := old.holder.Load()
	if w == nil {
		old.replaced.Store(false)
		return false
	}
	old.checkpointDue.Store(true) // which ends a Stream
	w.threshold.Store(checkpointNow)
	s.slotless.addSuspended(w)

	old.blocked, old.blockedTask = w, w.width.Load().root.status.task.Load()
	w.status.replaced.Store(true)
	s.tellSuspended(old, +1)
	if s.Metered() {
		old.meter.Switch(nil, s.cfg.Clock.Now())
	}
	s.countReplaced(+1)

	sl := s.slotFor(old.position)
	sl.cold = false
	s.beginUse(sl, s.cfg.Clock.Now())
	if s.resumers.n > 0 {
		s.grantToResumer(sl)
	} else {
		s.wakeWorker(sl)
	}
	if old.lentBy.Swap(nil) != nil { // the standby will not find it now
		s.takeBack(old)
	}
	return true
}

// spendCredit makes one of the replacements that the standby or a stall has allowed, if work waits.
// A Worker calls it once it has a task. Go runs its successor when it blocks, and so on down the
// chain, so the credit is spent only as fast as there are cores for it.
func (s *Scheduler) spendCredit() {
	s.mu.Lock()
	spends := s.replaced.credit.Load() > 0 && s.headroom() > 0 && s.backlogged()
	if spends {
		s.replaced.credit.Add(-1)
		s.replaceQuietest()
	}
	if s.unlock(); spends {
		shareWoken()
	}
}

// takeBack takes a replaced slot from its holder, and keeps it for a later replacement. It requires mu.
func (s *Scheduler) takeBack(sl *slot) {
	s.tellSuspended(sl, -1)
	sl.blocked.status.replaced.Store(false)
	sl.blocked, sl.blockedTask = nil, nil
	sl.endUse()
	s.releaseSpares(sl, s.cfg.Clock.Now())
	sl.replaced.Store(false)
	sl.unused.Put(sl)

	if s.countReplaced(-1); s.headroom() > 0 {
		if withheld := s.takeWithheld(); withheld != nil {
			s.pass(withheld)
		}
	}
}

func (s *Scheduler) tellSuspended(sl *slot, delta int) {
	if sl.blockedTask != nil {
		s.replaced.notices = append(s.replaced.notices, notice{sl.blockedTask, sl.index, delta})
	}
}

// unlockAndTell releases mu, and delivers the notices.
func (s *Scheduler) unlockAndTell() {
	var room [2]notice
	notices := append(room[:0], s.replaced.notices...)
	clear(s.replaced.notices)
	s.replaced.notices = s.replaced.notices[:0]
	s.unlock()
	for _, n := range notices {
		n.task.Suspended(n.slot, n.delta)
	}
}

// withhold requires mu.
func (s *Scheduler) withhold(sl *slot) {
	s.putAway(sl)
	s.replaced.withheld = append(s.replaced.withheld, sl)
	s.countReplaced(0)
}

// takeWithheld returns a withheld slot, marked as held, or nil. It requires mu.
func (s *Scheduler) takeWithheld() *slot {
	last := len(s.replaced.withheld) - 1
	if last < 0 {
		return nil
	}
	sl := s.replaced.withheld[last]
	s.replaced.withheld = s.replaced.withheld[:last]
	s.markHeld(sl)
	s.countReplaced(0)
	return sl
}

// countReplaced adds to the replaced slots, and publishes what follows from the headroom. It requires mu.
func (s *Scheduler) countReplaced(delta int) {
	if s.replaced.n += delta; s.replaced.n == 0 {
		s.standby.whileMarking = 0
	}
	if over := s.headroom() < 0; over != s.resumers.overBound {
		s.resumers.overBound = over
		s.resuming.Store(s.resumers.summary())
	}
	s.publishStandby()
}
