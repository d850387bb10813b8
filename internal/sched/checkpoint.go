package sched

// Checkpoints.
//
// Nothing preempts a task, so a Worker stops by itself to look around. It counts
// steps down, reads the clock at zero, and tunes the count so that this happens
// about every checkpointPeriod. There it lets the host's goroutines run (host.go)
// and, in mid-task, ends its time slice if others wait (slice.go). A Worker counts
// its forks and polls. A slot counts the tasks that start on it, since a tree of
// tasks passes one slot among many Workers.
//
// A count tuned on nanosecond steps would last for seconds if they turned into
// milliseconds. So a long count also sets a timer, which sends every running Worker
// into a checkpoint at its next step. The timer cannot replace the count: Go runs
// timers late while every P is busy.

import (
	"math"
	"time"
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

	// tinyStride is the count of a slot whose tasks take under 200 ns.
	tinyStride = 512

	// forceCheckpointAfter is Go's own preemption period, before which a timer may not run anyway.
	forceCheckpointAfter = 10 * time.Millisecond

	// checkpointNow is a threshold that sends every fork to the slow path.
	checkpointNow = math.MaxInt32
)

// A pacer counts the steps to the next checkpoint.
type pacer struct {
	countdown int
	stride    int           // steps from the last checkpoint to the next
	now       time.Duration // the last checkpoint, by Scheduler.pace
	nextYield time.Duration // see yieldToGo
}

// pace reads the clock by which slices are measured. Where the real one stands
// still, each reading is a period later than the last, so slices end all the same.
func (s *Scheduler) pace() time.Duration {
	if s.fakeClock {
		return time.Duration(s.fakeTime.Add(int64(checkpointPeriod)))
	}
	return s.cfg.Clock.Now()
}

// retune begins p's next stride, and yields to Go if nextYield has come.
func (s *Scheduler) retune(p *pacer, nextYield *time.Duration) {
	now := s.pace()
	steps, elapsed := int64(max(p.stride-p.countdown, 1)), max(now-p.now, 1)
	// Shrink at once but grow gradually, since one fast stretch proves little.
	p.stride = int(min(steps*int64(checkpointPeriod)/int64(elapsed), 4*steps, maxStride))
	if s.fakeClock {
		p.stride = fakeStride
	} else if p.stride > firstStride {
		s.setCheckpointAlarm()
	}
	p.countdown, p.now = p.stride, s.yieldToGo(now, nextYield)
}

func (s *Scheduler) setCheckpointAlarm() {
	s.ensureAlarm(&s.checkpointAlarm, forceCheckpointAfter, (*Scheduler).requestCheckpoints)
}

// requestCheckpoints asks each running Worker for a checkpoint. All of them may be blocked, so
// it also applies a change of GOMAXPROCS itself, and wakes a Worker if there is work. It requires mu.
func (s *Scheduler) requestCheckpoints() {
	s.followLocked()
	s.looksForWork = true
	for _, p := range *s.positions.Load() {
		sl := p.slot.Load()
		sl.checkpointDue.Store(true)
		if w := sl.holder.Load(); w != nil {
			w.threshold.Store(checkpointNow)
		}
	}
	for w := range s.slotless.running {
		w.threshold.Store(checkpointNow)
	}
}

// Poll counts a step of a loop that does not fork, and is a checkpoint if one is due.
func (w *Worker) Poll() {
	inline(func() {
		w.countdown--
		w.counts.issued--
		if w.due() {
			w.checkpointInTask()
		}
	})
}

// inline gets body compiled into the caller of its caller, although it is over the compiler's
// budget for a function. A closure that is called once has a far larger one.
func inline(body func()) { body() }

func (w *Worker) due() bool { return w.countdown < 0 || w.threshold.Load() == checkpointNow }

// freshSlice begins a time slice, and forgets the pace of the work before.
func (w *Worker) freshSlice() {
	w.sliceEnd = 0
	stride := firstStride
	if w.Quiet() {
		stride = quietStride
	} else if w.jobs.tiny {
		w.applyOffering() // its period may have ended while it was idle
	}
	if cut := w.countdown - stride; cut > 0 {
		w.countdown -= cut
		w.counts.issued -= cut
	}
	w.stride = min(w.stride, stride)
}

func (w *Worker) checkpointInTask() {
	w.PublishCounts()
	if w.threshold.Load() == checkpointNow {
		w.threshold.Store(w.forksToOffer())
	}
	nextYield, sl := &w.nextYield, w.root.slot
	if sl != nil && w.root.s == w.s {
		nextYield = &sl.nextYield
	}
	w.s.retune(&w.pacer, nextYield)
	w.counts.issued = w.countdown
	if !w.s.fakeClock {
		w.reviewJobs()
	}
	if nextYield != &w.nextYield {
		w.s.showAlive(sl, w.now)
	}

	if w.sliceEnd == 0 {
		w.sliceEnd = w.now + timeSlice
	}
	if w.now >= w.sliceEnd || sl != nil && sl.replaced.Load() {
		w.sliceEnd = w.now + timeSlice
		w.root.countAsRunning()
		w.root.endSlice()
	}
}

func (sl *slot) due() bool { return sl.countdown < 0 || sl.checkpointDue.Load() }

// tinyTasks reports whether sl's tasks have lately taken a few dozen nanoseconds each.
func (sl *slot) tinyTasks() bool { return sl.stride >= tinyStride }

func (w *Worker) checkpointBetweenTasks() {
	sl := w.slot
	w.leavePlace() // since it may yield
	w.PublishCounts()
	sl.publishCounts()
	if sl.checkpointDue.Load() {
		sl.checkpointDue.Store(false)
	}
	nextYield := max(sl.nextYield, sl.burstEnd)
	if w.s.retune(&sl.pacer, &nextYield); nextYield > sl.burstEnd {
		sl.nextYield = nextYield
	}
	w.s.showAlive(sl, sl.now)
	sl.feed.Checkpoint(sl.now, false)
}

// Now returns the time of the last checkpoint of w's slot, on a scale that moves
// even where the real clock stands still.
func (w *Worker) Now() time.Duration { return w.slot.now }
