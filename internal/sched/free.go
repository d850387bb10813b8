package sched

// Free slots.
//
// On a large machine some Worker goes to sleep or is woken every few microseconds, so
// neither may take a lock. A Worker that has nothing to do becomes a spare of its own slot,
// and frees that. Whoever takes the slot thus has a Worker to wake, too.
//
// A free slot is a bit, which its taker clears. It is also counted in idleState, from before
// the bit is set until after it is cleared. So a maker of work may see a count and find no bit.
// It then does nothing, and whoever is between those two steps looks for work afterwards.
//
// Some things need slots for another use, and arrange that under Scheduler.mu: a resumer, the
// bound on replacements, a resize and Close. None of them misses a slot that is freed just
// then, because the two sides mirror each other:
//
//	Whoever frees a slot                  Whoever needs slots, under mu
//	1. set its bit                        1. publish the need
//	2. if there is a need, take mu        2. take the free slots
//	   and do the other's step 2

import (
	"math/bits"
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// MostSlots is the most that a Scheduler may have in service.
	MostSlots = 4096

	// restingSpares is how many spares a free slot may have: enough for a task that waits
	// for a child, three deep. A pinned slot may have one, since pinned threads are few.
	restingSpares = 4
)

// idleState is all that a sleep or a wake writes of the Scheduler. Up to 192 slots it fits in 64 bytes.
type idleState struct {
	// word packs the number of free slots, and whether a standby is wanted, with the
	// negated number of searching Workers above them, so that the sign decides whether to
	// wake. Anyone adds, but wantsStandby changes under Scheduler.mu.
	word prim.Int64
	sets [MostSlots / 64]slotSets
}

// slotSets have a bit for each of 64 positions. Anyone changes them.
type slotSets struct {
	free    prim.Uint64
	forking prim.Uint64 // see Worker.showForks
}

const (
	oneFree      = 1
	wantsStandby = 1 << 30
	oneSearcher  = -1 << 32
)

func (i *idleState) add(delta int64) { i.word.Add(delta) }
func (i *idleState) searchers() int  { return -int(i.word.Load() >> 32) }
func (i *idleState) free() int       { return int(i.word.Load() & (wantsStandby - 1)) }

// none reports whether every slot is held by a Worker that has a task.
func (i *idleState) none() bool { return i.word.Load()&^wantsStandby == 0 }

// needsWake reports whether nobody searches, and a slot is free or a standby wanted.
func (i *idleState) needsWake() bool { return i.word.Load() > 0 }

// putFree frees sl, which is marked as unheld, and in the same step adds searchers
// to idleState: 0, or -oneSearcher for one that stops searching.
func (s *Scheduler) putFree(sl *slot, searchers int64) {
	s.idle.add(oneFree + searchers)
	sl.sets.free.Or(sl.bit)
}

// takeFree returns the lowest free slot, or nil. If it finds one, it also adds searchers, 0 or
// oneSearcher, to idleState. The caller must mark the slot as held, and see to a look for work.
func (s *Scheduler) takeFree(searchers int64) *slot {
	for i := 0; i*64 < len(*s.positions.Load()); i++ {
		set := &s.idle.sets[i].free
		for free := set.Load(); free != 0; free = set.Load() {
			if set.CompareAndSwap(free, free&(free-1)) {
				s.idle.add(searchers - oneFree)
				return (*s.positions.Load())[i*64+bits.TrailingZeros64(free)].slot.Load()
			}
		}
	}
	return nil
}

// tryFree frees w's slot, as a rule without a lock. If it returns false, w still has the slot,
// though perhaps not as its holder, and must vacate it. With asSpare, w stays with the slot.
// The caller looks for work afterwards.
func (w *Worker) tryFree(asSpare bool) bool {
	s, sl := w.s, w.slot
	if len(sl.spares) >= restingSpares || sl.cpu >= 0 && len(sl.spares) > 0 || s.slotsNeeded() {
		return false
	}
	if sl.holder.Store(nil); sl.replaced.Load() { // see replace.go
		return false
	}
	var searchers int64
	if w.searching {
		searchers = -oneSearcher
	}
	if w.slot, w.searching = nil, false; asSpare {
		sl.spares = append(sl.spares, w)
	}
	sl.markUnheld(s.cfg.Clock.Now())
	s.putFree(sl, searchers)
	if s.cfg.Transient {
		s.ensureAlarm(&s.idleAlarm, s.cfg.IdleTimeout, (*Scheduler).dismissSleepers)
	}
	if s.slotsNeeded() {
		s.mu.Lock()
		s.passFree()
		s.unlockAndStopIfDrained()
	}
	return true
}

// slotsNeeded reports whether a slot that comes free may have another use.
func (s *Scheduler) slotsNeeded() bool {
	return s.resuming.Load() != 0 || s.closing.Load() || len(*s.positions.Load()) > s.Slots()
}

// passFree takes each free slot's spares from it, and finds it a use afresh. It requires mu.
func (s *Scheduler) passFree() {
	var free []*slot // all are taken first, since pass may free them again
	for sl := s.takeFree(0); sl != nil; sl = s.takeFree(0) {
		free = append(free, sl)
	}
	for _, sl := range slices.Backward(free) { // so that the lowest has the warmest sleeper
		s.releaseSpares(sl, sl.since)
		s.pass(s.markHeld(sl))
	}
	s.looksForWork = true
}

// markHeld records that sl's position has a holder again, and returns sl.
func (s *Scheduler) markHeld(sl *slot) *slot {
	now := s.cfg.Clock.Now()
	idle := now - sl.since
	sl.cold, sl.since, sl.lead = idle >= longIdle, now, max(sl.lead-idle, 0)
	sl.busy.Add(1 - 2*int64(now))
	if s.beginUse(sl, now); sl.lead > 0 {
		sl.burstEnd = now + longestBurst
	}
	running.Add(1)
	return sl
}

// markUnheld undoes markHeld.
func (sl *slot) markUnheld(now time.Duration) {
	if spell := now - sl.since; spell < longestBurst {
		sl.lead = min(sl.lead+spell, longestBurst)
	} else {
		sl.lead = 0
	}
	sl.since = now
	sl.busy.Add(2*int64(now) - 1)
	running.Add(-1)
	if sl.sets.forking.Load()&sl.bit != 0 {
		sl.sets.forking.And(^sl.bit)
	}
	sl.endUse()
}
