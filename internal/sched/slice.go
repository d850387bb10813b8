package sched

// Time slices.
//
// A task that reaches checkpoints keeps its slot for a time slice. Then, if others
// wait, it joins the resumers and passes the slot on: to another resumer, or on
// loan to tasks that have not started. Waiting work thus runs on another goroutine,
// never on top of this task's stack.
//
// A slot that goes to a resumer begins a turn of one slice. Within it the slot also
// serves that task's children and waiters, so that a tree of short tasks gets as
// much time as one long task does.

import (
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/share"
)

const (
	// timeSlice is how long a task keeps its slot while others wait. A hand-off
	// and back costs a few microseconds, about 1% of this.
	timeSlice = 500 * time.Microsecond

	// maxLoan is the longest that waiting tasks keep a slot they were lent,
	// however far they outrank the lender.
	maxLoan = 4 * timeSlice

	// maxLoans is how many loans may follow each other. A task that holds a lock
	// thus still has 1% of the time.
	maxLoans = 25

	// chargeEvery is how far a long task's account may trail. Charging all takes a
	// lock for each slot.
	chargeEvery = 200 * time.Microsecond
)

// A turn says how a slot is used while resumers wait for it.
type turn struct {
	end  time.Duration
	rank int  // of the task whose turn it is
	loan bool // any task may start until end
	owed bool // new work is next, before any resumer: see pass
}

// endSlice lets those who wait for a slot have w's for a while. Where time is
// shared, it goes on lending while they are behind, so that any weights can be met.
func (w *Worker) endSlice() {
	for loans := 1; w.offerSlot() && w.s.Metered() && loans < maxLoans; loans++ {
		if w.slot.feed.Share(w) < math.Inf(1) {
			return
		}
	}
}

// offerSlot reports whether others have had w's slot.
func (w *Worker) offerSlot() (yielded bool) {
	s := w.s
	if !w.needsSlot() {
		return false
	}
	sl := w.slot
	sl.now = s.pace()
	if sl.turn.loan {
		sl.turn.loan = false
		sl.feed.Overran(sl.now)
	}
	if s.Metered() {
		s.chargeUpTo(s.cfg.Clock.Now(), sl)
	}

	resuming, next := s.resuming.Load() != 0, turn{}
	if s.idle.none() {
		// New tasks count as one more in the round of those that share the slot.
		if part := sl.feed.Share(w); part > 1 || part > 0 && sl.now >= sl.nextLoan {
			next = turn{end: sl.now + time.Duration(min(part*float64(timeSlice), float64(maxLoan))), loan: true, owed: true}
			sl.nextLoan = sl.now + timeSlice*time.Duration(2+w.SlicedPerSlot())
		} else {
			next.owed = !resuming && s.slotless.findSuspended(nil) != nil
		}
	}
	if yielded = next.owed || resuming || s.outOfService(sl); yielded {
		sl.turn = next
		w.yield()
	}
	return yielded
}

// yield passes w's slot on, and waits for its turn among the resumers.
func (w *Worker) yield() {
	s := w.s
	span := w.beginSuspension(forSlice)
	s.mu.Lock()
	s.resume(w, true) // at once if its slot is out of service, or the others have run out of work meanwhile
	s.vacate(w)
	s.unlock()
	s.notifyIfWork()
	w.spinOutGrace()
	w.signal.Wait()
	w.endSuspension(span)
}

// SlicedPerSlot returns how many tasks wait for their next time slice, for each slot, rounded up.
func (w *Worker) SlicedPerSlot() int {
	slots := w.s.Slots()
	return (int(w.s.resuming.Load()>>yieldedShift) + slots - 1) / slots
}

// choice says what may start on sl although the given resumers wait, if anything.
func (s *Scheduler) choice(sl *slot, resuming uint32) (from Choice, ok bool) {
	switch t := &sl.turn; {
	case resuming&overBound != 0:
		return Any, false
	case t.owed && !t.loan:
		return Any, true
	case t.loan:
		return OnLoan, t.owed || s.turnGoesOn(sl)
	default:
		return Children, resuming&anyWoken == 0 && !outranked(t.rank, resuming) && s.turnGoesOn(sl)
	}
}

func (s *Scheduler) turnGoesOn(sl *slot) bool {
	if sl.now < sl.turn.end {
		sl.now = s.pace()
	}
	return sl.now < sl.turn.end
}

// Meter adds delta to the reasons for charging the time of every slot to its task's Account.
func (s *Scheduler) Meter(delta int) { s.meters.Add(int32(delta)) }

// Metered reports whether there is such a reason.
func (s *Scheduler) Metered() bool { return s.meters.Load() > 0 }

// charge has sl's time go to a from now on. It also brings the other accounts up
// to date, since a choice among them may follow.
func (s *Scheduler) charge(sl *slot, a *share.Account) {
	now := s.cfg.Clock.Now()
	sl.meter.Switch(a, now)
	sl.charging = a != nil
	s.chargeUpTo(now, nil)
}

// ChargeAll brings every account up to date.
func (s *Scheduler) ChargeAll() {
	now := s.cfg.Clock.Now()
	for _, p := range *s.positions.Load() {
		p.slot.Load().meter.ChargeUpTo(now)
	}
}

// chargeUpTo charges the time of own, unless that is nil, and now and then of every slot.
func (s *Scheduler) chargeUpTo(now time.Duration, own *slot) {
	if last := s.allCharged.Load(); int64(now-chargeEvery) >= last && s.allCharged.CompareAndSwap(last, int64(now)) {
		s.ChargeAll()
	} else if own != nil {
		own.meter.ChargeUpTo(now)
	}
}
