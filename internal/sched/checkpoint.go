package sched

// Checkpoints.
//
// Nothing preempts a task, so a Worker stops by itself to look around. It counts
// forks and tasks down, reads the clock at zero, and tunes the count so that
// this happens about every checkpointPeriod. There it lets the host's goroutines
// run (breathe.go) and, in mid-task, ends its time slice if others wait: it
// joins the queue of resumers and passes its slot on. Waiting work thus runs on
// another goroutine, never on top of this task's stack.
//
// A count tuned on nanosecond forks would last for seconds if they turned into
// milliseconds. So a Worker with a long count also sets a timer, which nudges
// every running Worker into a checkpoint at its next fork. The timer cannot
// replace the count: Go runs timers late while every P is busy.

import (
	"math"
	"time"

	"github.com/pilfer/pilfer/internal/build"
	"github.com/pilfer/pilfer/stats"
)

const (
	// checkpointPeriod is a fraction of a slice, so that slices end about on
	// time. A checkpoint costs some 60 ns, under a thousandth of this.
	checkpointPeriod = 100 * time.Microsecond

	// firstStride is the longest count with which unknown work begins, and
	// maxStride the longest of all: checkpointPeriod at 3 ns a fork.
	firstStride = 4
	maxStride   = 1 << 15

	// fakeStride is the count where the clock stands still and cannot tune it.
	fakeStride = 32

	// streamStride is the count of a Worker whose steps take under 200 ns.
	streamStride = 512

	// timeSlice is how long a task keeps its slot while others wait. A hand-off
	// and back costs a few microseconds, about 1% of this.
	timeSlice = 500 * time.Microsecond

	// maxLoan is the longest that waiting tasks keep a slot they were lent,
	// however far they outrank the lender.
	maxLoan = 4 * timeSlice

	// nudgeAfter is Go's own preemption period, before which a timer may not run anyway.
	nudgeAfter = 10 * time.Millisecond

	// nudged is a threshold that sends every fork to the slow path.
	nudged = math.MaxInt32
)

// pacing is a Worker's private account of its progress. A step is whatever
// decrements the countdown; forks are not counted apart, being the steps that
// are nothing else.
type pacing struct {
	issued       int            // the countdown plus the steps taken since Flush
	tasks, polls int            // steps since Flush that were not forks
	nested       int            // tasks run in place since Flush
	failedSteals int            // since Flush
	stride       int            // steps from the last checkpoint to the next
	last         time.Duration  // the last checkpoint
	sliceEnd     time.Duration  // zero until the first checkpoint of the slice
	nextBreath   time.Duration  // used in place of the slot's when there is none
	counter      *stats.Counter // what Count has put off adding to, and
	uncounted    uint64         // how much
}

// A loan is a slot's time with waiting tasks, taken from a task that forks.
type loan struct {
	active bool
	start  time.Duration
	rank   int // the lender's
}

// Poll counts a step of a loop that does not fork, and is a checkpoint if one is due.
func (w *Worker) Poll() {
	w.step()
	if w.due() {
		w.yieldPoint()
	}
}

// step counts a step that is neither a fork nor a task.
func (w *Worker) step() {
	w.countdown--
	w.pacing.polls++
}

func (w *Worker) due() bool { return w.countdown < 0 || w.threshold.Load() == nudged }

// Flush publishes w's private counts.
func (w *Worker) Flush() {
	p := &w.pacing
	if build.Stats {
		t := w.tally()
		if n := w.unflushedForks(); n > 0 {
			t.forks.Add(uint64(n))
		}
		if n := p.tasks + p.nested; n > 0 {
			t.tasks.Add(uint64(n))
		}
		if p.failedSteals > 0 {
			t.failedSteals.Add(uint64(p.failedSteals))
		}
		p.flushCount()
	}
	p.issued, p.tasks, p.polls, p.nested, p.failedSteals = w.countdown, 0, 0, 0, 0
}

// FlushResults publishes the counts that the waiter of a task expects to see
// once the task has ended, at no cost if there are none.
func (w *Worker) FlushResults() {
	if w.unflushedForks() > 0 || w.pacing.uncounted > 0 {
		w.Flush()
	}
}

// Count adds one to c. In a stream of tiny tasks, where an atomic addition would
// be a quarter of the cost of each, it is put off until the next Flush.
func (w *Worker) Count(c *stats.Counter) {
	if p := &w.pacing; p.counter == c {
		p.uncounted++
	} else {
		w.countAnew(c)
	}
}

func (w *Worker) countAnew(c *stats.Counter) {
	c.Add(1)
	if p := &w.pacing; p.counter == nil && w.streaming() {
		p.counter = c
	}
}

func (p *pacing) flushCount() {
	if p.uncounted > 0 {
		p.counter.Add(p.uncounted)
	}
	p.counter, p.uncounted = nil, 0
}

// streaming reports whether w has lately been taking steps of a few dozen nanoseconds.
func (w *Worker) streaming() bool { return w.pacing.stride >= streamStride }

func (w *Worker) unflushedForks() int {
	return w.pacing.issued - w.countdown - w.pacing.tasks - w.pacing.polls
}

// BeginForking tells w that the task it has begun may fork, at a pace unknown.
func (w *Worker) BeginForking() { w.freshSlice() }

// freshSlice begins a time slice, and forgets the pace of the work before.
func (w *Worker) freshSlice() {
	p := &w.pacing
	p.sliceEnd = 0
	if cut := w.countdown - firstStride; cut > 0 {
		w.countdown -= cut
		p.issued -= cut
	}
	p.stride = min(p.stride, firstStride)
}

// pace reads the clock by which slices are measured. Where the real one stands
// still, each reading is a period later than the last, so slices end all the same.
func (s *Scheduler) pace() time.Duration {
	if s.fake {
		return time.Duration(s.fakeTime.Add(int64(checkpointPeriod)))
	}
	return s.cfg.Clock.Now()
}

// checkpoint does what is due between tasks as well as in them, and returns the time.
func (w *Worker) checkpoint() time.Duration {
	s, p := w.s, &w.pacing
	now := s.pace()
	steps, elapsed := int64(max(p.stride-w.countdown, 1)), max(now-p.last, 1)
	// Shrink at once but grow gradually, since one fast stretch proves little.
	p.stride = int(min(steps*int64(checkpointPeriod)/int64(elapsed), 4*steps, maxStride))
	if s.fake {
		p.stride = fakeStride
	}
	w.Flush()
	w.countdown, p.issued = p.stride, p.stride

	if w.threshold.Load() == nudged {
		w.applyOffering()
	}
	if p.stride > firstStride && !s.fake && !s.nudging.Load() && !s.nudging.Swap(true) {
		s.mu.Lock()
		s.setAlarm(&s.nudge, nudgeAfter, (*Scheduler).nudgeAll)
		s.unlock()
	}
	p.last = w.breathe(now)
	return p.last
}

func (s *Scheduler) nudgeAll() {
	s.nudging.Store(false)
	for _, sl := range *s.slots.Load() {
		if w := sl.holder.Load(); w != nil {
			w.threshold.Store(nudged)
		}
	}
	s.loose.nudge()
}

// yieldPoint is a checkpoint in mid-task.
func (w *Worker) yieldPoint() {
	now, p := w.checkpoint(), &w.pacing
	switch {
	case p.sliceEnd == 0:
		p.sliceEnd = now + timeSlice
	case now < p.sliceEnd:
	case !w.guest:
		w.endSlice(now)
	default:
		p.sliceEnd = now + timeSlice
		if h := w.host(); h != nil {
			h.endSlice(h.s.pace())
		}
	}
}

// endSlice lets those who wait for a slot have w's for a while.
func (w *Worker) endSlice(now time.Duration) {
	s := w.s
	w.pacing.sliceEnd = now + timeSlice
	if w.lent || w.slot == nil && !w.adopt() {
		return
	}
	sl, rank := w.slot, w.task.Rank()
	resumers := int(s.resuming.Load())
	// New tasks count as one more in the round of those that share the slot.
	// Were they to get every other turn, each long task would start the next.
	share := s.cfg.Source.Share(rank)
	forTasks := s.idle.none() && (share > 1 || share > 0 && now >= sl.nextLoan)
	forForks := !forTasks && resumers == 0 && s.idle.none() && s.loose.hasStranded()
	if !forTasks && !forForks && resumers == 0 && !s.surplus(sl) {
		return
	}
	sl.owed, sl.loan = forTasks || forForks, loan{active: forTasks, start: now, rank: rank}
	if forTasks {
		sl.nextLoan = now + timeSlice*time.Duration(2+resumers/int(s.limit.Load()))
	}
	w.yield()
	w.pacing.last = s.pace()
}

// loanGoesOn reports whether waiting tasks still deserve the lent slot sl.
func (s *Scheduler) loanGoesOn(sl *slot) bool {
	length := min(s.cfg.Source.Share(sl.loan.rank)*float64(timeSlice), float64(maxLoan))
	return s.pace()-sl.loan.start < time.Duration(length)
}
