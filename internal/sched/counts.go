package sched

import (
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/stats"
)

// slotStats counts the work done on a slot, or in a cell. As a rule only its holder adds; anyone reads.
type slotStats struct {
	tasks, forks, steals, failedSteals, parks stats.Counter
}

func (t *slotStats) read() stats.Worker {
	return stats.Worker{
		Tasks:        t.tasks.Load(),
		Forks:        t.forks.Load(),
		Steals:       t.steals.Load(),
		FailedSteals: t.failedSteals.Load(),
		Parks:        t.parks.Load(),
	}
}

// counts are what a Worker has done since PublishCounts.
type counts struct {
	issued       int // the countdown plus the forks, which are thus counted for free
	nested       int // tasks run in place
	failedSteals int
	counter      *stats.Counter // what Count has put off adding to, and
	uncounted    uint64         // how much
}

func (w *Worker) stats() *slotStats {
	switch {
	case w.slot != nil:
		return &w.slot.stats
	case w.listing.cell != nil:
		return &w.listing.cell.stats
	}
	return &w.s.noSlot
}

// PublishCounts publishes w's private counts.
func (w *Worker) PublishCounts() {
	c := &w.counts
	if !prim.KeepsStats || c.issued == w.countdown && c.nested == 0 && c.failedSteals == 0 && c.counter == nil {
		return
	}
	t := w.stats()
	addUnlessZero(&t.forks, c.issued-w.countdown)
	addUnlessZero(&t.tasks, c.nested)
	addUnlessZero(&t.failedSteals, c.failedSteals)
	addUnlessZero(c.counter, int(c.uncounted))
	*c = counts{issued: w.countdown}
}

func (sl *slot) publishCounts() {
	addUnlessZero(&sl.stats.tasks, sl.tasks)
	sl.tasks = 0
}

func addUnlessZero(c *stats.Counter, n int) {
	if n > 0 {
		c.Add(uint64(n))
	}
}

// PublishResults publishes the counts that the waiter of a task expects to see
// once the task has ended, at no cost if there are none.
func (w *Worker) PublishResults() {
	if w.counts.issued != w.countdown || w.counts.uncounted > 0 {
		w.PublishCounts()
	}
}

// Count adds one to c. In a stream of tiny tasks, where an atomic addition would
// be a quarter of the cost of each, it is put off until the next PublishCounts.
func (w *Worker) Count(c *stats.Counter) {
	if w.counts.counter == c {
		w.counts.uncounted++
	} else {
		w.countAnew(c)
	}
}

func (w *Worker) countAnew(c *stats.Counter) {
	c.Add(1)
	if w.counts.counter == nil && w.slot != nil && w.slot.tinyTasks() {
		w.counts.counter = c
	}
}

// Stats fills in the Scheduler's part of a snapshot, but for SuspendedWorkers.
func (s *Scheduler) Stats(snap *stats.Snapshot) {
	add := func(w stats.Worker) {
		snap.Forks += w.Forks
		snap.Steals += w.Steals
		snap.FailedSteals += w.FailedSteals
		snap.Parks += w.Parks
		snap.Busy += w.Busy
	}
	add(s.noSlot.read())
	for _, c := range *s.slotless.cells.Load() {
		add(c.stats.read())
	}
	snap.ActiveWorkers += int(s.slotless.overflow.Load())
	for w := range s.slotless.running {
		if !w.status.suspended.Load() {
			snap.ActiveWorkers++
		}
	}

	s.mu.Lock()
	defer s.unlock()
	snap.Workers = make([]stats.Worker, len(s.everyPosition))
	snap.IdleWorkers, snap.BlockedWorkers = -len(s.replaced.withheld), s.replaced.n
	for i, p := range s.everyPosition {
		w, busy := p.stats.read(), p.busy.Load()
		w.CPU, w.Retired, w.Busy = p.cpu, p.retired, time.Duration(busy>>1)
		if w.Active = busy&1 != 0; w.Active {
			w.Busy += s.cfg.Clock.Now()
			snap.ActiveWorkers++
		} else if !p.retired {
			snap.IdleWorkers++
		}
		w.Busy = max(w.Busy, p.shownBusy) // a holder may have read the clock before the last snapshot did
		snap.Workers[i], p.shownBusy = w, w.Busy
		add(w)
	}
}
