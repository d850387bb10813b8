package sched

// Running without a slot.
//
// Every holder of a slot may be blocked, on a lock that a resumer holds, say. So
// if no resumer gets a slot for a grace period, one is woken without: it is
// overdrawn. It stays among the resumers, and absorbs the next slot that comes
// free, so the number of running tasks is back at the limit as soon as any reaches
// a boundary. That slot waits in Worker.granted until the Worker looks, at its next
// checkpoint or, under mu, when it vacates.
//
// Holders that merely compute need no such help. Go tells how many goroutines are
// busy in the whole process. If those are fewer than the slots, some holder is
// blocked, and resumers follow each other quickly. Otherwise the grace doubles
// with each overdrawn Worker that may be among the busy ones.

import (
	"runtime/metrics"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// grace is how long resumers wait without progress before one overdraws. It is
	// above the longest loan (maxLoan), so that healthy time slicing never trips it.
	grace = 5 * time.Millisecond

	// maxDoublings brings the grace to 0.64 s, when ten tasks or so run.
	maxDoublings = 7

	// For stalledFor after holders were found blocked, resumers wait only for
	// stalledGrace: time for the last one woken to block too, if it is going to.
	stalledFor   = 4 * grace
	stalledGrace = 100 * time.Microsecond
)

// overdraft is guarded by Scheduler.mu.
type overdraft struct {
	alarm        alarm
	grantsSeen   uint64        // resumers.grants when the alarm was set
	since        time.Duration // when a resumer last got a slot or overdrew, as far as the alarm has seen
	stalledUntil time.Duration
	oldestNext   bool
}

// startGrace requires mu.
func (s *Scheduler) startGrace() {
	if o := &s.overdraft; !o.alarm.set {
		o.since = s.cfg.Clock.Now()
		s.continueGrace(o.since)
	}
}

func (s *Scheduler) continueGrace(now time.Duration) {
	o, wait := &s.overdraft, grace
	if now < o.stalledUntil {
		wait = stalledGrace
	}
	o.grantsSeen = s.resumers.grants
	s.setAlarm(&o.alarm, wait, (*Scheduler).endGrace)
}

// endGrace wakes a resumer if none has moved for long enough.
func (s *Scheduler) endGrace() {
	o, r := &s.overdraft, &s.resumers
	if r.n == r.overdrawn.Len() {
		return
	}
	now, overdraw := s.cfg.Clock.Now(), false
	switch {
	case r.grants != o.grantsSeen:
		o.since = now
	case s.fakeClock: // its time passes only while all are blocked
		overdraw = true
	default:
		extra := busyGoroutines() - s.Slots()
		if extra < 0 {
			o.stalledUntil = now + stalledFor
		}
		overdraw = extra < 0 || now-o.since >= grace<<min(extra, r.overdrawn.Len(), maxDoublings)
	}
	if overdraw {
		o.since = now
		s.overdraw(s.likelyLockHolder())
	}
	s.continueGrace(now)
}

// likelyLockHolder returns the newest sleeping resumer and the oldest by turns.
// The newest is most likely the one that has only just locked out the holders.
func (s *Scheduler) likelyLockHolder() (chosen *Worker) {
	oldest, end := s.overdraft.oldestNext, (*list.List[*Worker]).Back
	if s.overdraft.oldestNext = !oldest; oldest {
		end = (*list.List[*Worker]).Front
	}
	for rank := range s.resumers.byRank {
		n := end(&s.resumers.byRank[rank])
		if n != nil && (chosen == nil || oldest == (n.Value.resumer.arrival < chosen.resumer.arrival)) {
			chosen = n.Value
		}
	}
	return chosen
}

// overdraw requires mu.
func (s *Scheduler) overdraw(w *Worker) {
	w.resumer.overdrawn = true
	s.listResumer(w, &s.resumers.overdrawn)
	s.wakeOnUnlock(w)
}

// busyGoroutines returns how many goroutines but the caller run, want to, or may be computing in C.
func busyGoroutines() int {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines/not-in-go:goroutines"},
	}
	metrics.Read(samples)
	busy := -1
	for _, sample := range samples {
		busy += int(sample.Value.Uint64())
	}
	return busy
}

// graceYields lasts about as long as grace, at some 100 ns each.
const graceYields = 50_000

// spinOutGrace stands in for the grace timer in a testing/synctest bubble. Its
// clock does not move while the borrower of w's slot waits for a mutex of w's.
func (w *Worker) spinOutGrace() {
	if !w.s.fakeClock || prim.Exploring {
		return
	}
	for range graceYields {
		if w.granted.Load() != nil {
			return
		}
		prim.Yield()
	}
	w.s.mu.Lock()
	defer w.s.unlock()
	if w.granted.Load() == nil && !w.resumer.overdrawn {
		w.s.overdraw(w)
	}
}
