package sched

// A run of tiny jobs.
//
// A job that takes a few microseconds is over before a thief can be of use. Waking one costs
// the owner more than the job, and one that stays awake burns a core to take cache lines from
// the owner. Nobody knows a job's length when it begins, but tiny jobs matter only when there
// are many. So a Worker that has lately run nothing else turns quiet: its forks wake nobody,
// thieves pass them by, and Split offers just one at a time.
//
// The next job may be long after all. Its owner then ends the quiet at a checkpoint. In case
// it reaches none, since it computes in one piece or blocks, the quiet lasts only for the
// Scheduler's present period, which an alarm ends. The two sides are those of idle.go:
//
//	The owner                             The alarm
//	1. push a fork                        1. end the period
//	2. unless its period is the present   2. look for forks; if there are any,
//	   one, wake a thief                     wake a thief

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
)

const (
	// Jobs are tiny if one begins in every tinyJob, on average. With a thief, a recursion of
	// 7 µs measured 1.5 times as long as alone. Twice that length is where one may begin to pay.
	tinyJob = 16 * time.Microsecond

	// tinyWindow is the least time over which that average is taken, so that it spans a few jobs.
	tinyWindow = 4 * tinyJob

	// quietPeriod is the longest that a fork stays hidden. Go may round a shorter timer up to this.
	quietPeriod = time.Millisecond

	// maxCredit lets a long run go on after a few windows that the collector or the system has held up.
	maxCredit = 8 * quietPeriod

	// quietStride takes the place of firstStride, which gives a tiny job two or three checkpoints of 60 ns.
	quietStride = 64
)

// jobs is a Worker's record of its outermost forks.
type jobs struct {
	open   bool          // one is under way
	begun  int           // in the present window
	window time.Duration // when that began
	tiny   bool          // the jobs of the last window were

	// credit is the time that tiny jobs have taken, less what quiet could have cost other work.
	// A Worker turns quiet only with a whole period in hand. So wrong guesses never cost more
	// time than the runs that led to them.
	credit time.Duration

	quietUntil prim.Uint64 // the Worker is quiet until this period begins; anyone reads
}

// BeginFork precedes a fork. If it returns true, the fork is a job's outermost, and the
// caller must call EndJob once both halves have ended.
func (w *Worker) BeginFork() (outermost bool) {
	if w.jobs.open {
		return false
	}
	w.jobs.open = true
	w.jobs.begun++
	return true
}

// EndJob follows a BeginFork that returned true.
func (w *Worker) EndJob() { w.jobs.open = false }

// Quiet reports whether thieves are to leave w alone. Anyone may call it.
func (w *Worker) Quiet() bool {
	until := w.jobs.quietUntil.Load()
	return until != 0 && until > w.s.period.Load()
}

// forksToOffer returns the deque length from which w is to run forks in place. An offer
// costs some 50 ns, and with the usual number a small tree would offer most of its forks.
func (w *Worker) forksToOffer() int32 {
	if w.Quiet() {
		return 1
	}
	return int32(w.offering.Threshold())
}

// wakeThief is wakeBeside for w's fork. Its time does not count against the job, since it
// alone can be more than tinyJob.
func (w *Worker) wakeThief() {
	began := w.s.cfg.Clock.Now()
	w.s.wakeBeside()
	w.jobs.window += w.s.cfg.Clock.Now() - began
}

// reviewJobs begins or ends w's quiet, at a checkpoint.
func (w *Worker) reviewJobs() {
	j := &w.jobs
	if elapsed := w.now - j.window; elapsed >= tinyWindow {
		if j.tiny = time.Duration(j.begun)*tinyJob >= elapsed; j.tiny {
			j.credit = min(j.credit+elapsed, maxCredit)
		} else {
			j.credit = max(j.credit-min(elapsed, quietPeriod), 0)
			w.endQuiet()
		}
		j.begun, j.window = 0, w.now
	}
	// A spawned child outlasts the jobs that follow it, and must not be hidden with them.
	if j.tiny && j.credit >= quietPeriod && !w.Quiet() && len(w.spawns.frames) == 0 {
		w.beginQuiet()
	}
}

func (w *Worker) beginQuiet() {
	s := w.s
	s.mu.Lock()
	s.setAlarm(&s.periodAlarm, quietPeriod, (*Scheduler).endPeriod)
	w.jobs.quietUntil.Store(s.period.Load() + 1)
	s.unlock()
	w.applyOffering()
}

// endQuiet notes that w has other work than tiny jobs, and shows its forks if they were hidden.
func (w *Worker) endQuiet() {
	w.jobs.tiny = false
	if w.jobs.quietUntil.Load() != 0 {
		w.jobs.quietUntil.Store(0)
		w.applyOffering()
		if w.s.idle.needsWake() && w.canBeRobbed(nil) {
			w.s.wakeBeside()
		}
	}
}

// endPeriod has each quiet Worker decide, at its next checkpoint, whether to stay quiet.
// It requires mu.
func (s *Scheduler) endPeriod() {
	s.period.Add(1)
	s.requestCheckpoints()
}
