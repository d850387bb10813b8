package web

import (
	"fmt"
	"sync"
	"time"

	"github.com/pilfer/pilfer/stats"
)

// A watchdog tells from successive snapshots whether a runtime is stuck. The
// liveness check and the page each have one, and so judge by the same rules.
//
// A runtime whose tasks hang shows that in one of two ways. If its workers are
// capped, work waits and nothing starts: a standstill. If blocked workers are
// replaced, each new task starts and hangs in turn, and nothing waits until they have
// taken all the queue's room, which at a low rate takes hours: a pile-up.
type watchdog struct {
	source stats.Source
	limit  time.Duration                   // for how long either must last
	clock  func(*stats.Snapshot) time.Time // when the snapshot just taken was taken

	// mu guards the rest. It is held while a snapshot is taken, so that
	// concurrent requests compare snapshots in order.
	mu         sync.Mutex
	standstill standstill
	pileUp     pileUp
}

// A stall is the verdict that a runtime is stuck. The zero value says that it is not.
type stall struct {
	length time.Duration
	reason string
	pileUp bool
}

// look takes a snapshot, and returns it with the verdict.
func (d *watchdog) look() (stats.Snapshot, stall) {
	d.mu.Lock()
	defer d.mu.Unlock()

	s := d.source.Stats()
	now, work := d.clock(&s), heldUp(&s)
	still := d.standstill.update(now, work != "", &s)
	piling := d.pileUp.update(now, s.BlockedWorkers, progress(&s), d.limit)
	switch {
	case still >= d.limit:
		return s, stall{still, fmt.Sprintf("nothing has moved for %v, with %s", still.Round(time.Millisecond), work), false}
	case piling >= d.limit:
		return s, stall{piling, fmt.Sprintf("no task has ended for %v, while blocked workers have grown to %d",
			piling.Round(time.Millisecond), s.BlockedWorkers), true}
	}
	return s, stall{}
}

// A standstill is a time in which work is held up and nothing moves. A start is
// movement unless the suspended workers have grown too: a runtime that is stuck
// lets in more tasks from time to time, in case the others wait for them.
type standstill struct {
	since time.Time // of the first look that saw work held up since the last movement; else zero

	// At the last look.
	progress, starts uint64
	suspended        int
}

// update takes in one look, and returns how long the standstill has lasted.
func (st *standstill) update(now time.Time, heldUp bool, s *stats.Snapshot) time.Duration {
	last := *st
	*st = standstill{last.since, progress(s), starts(s), s.SuspendedWorkers}
	moved := st.progress != last.progress || st.starts != last.starts && st.suspended <= last.suspended
	switch {
	case !heldUp:
		st.since = time.Time{}
		return 0
	case moved || st.since.IsZero():
		st.since = now
	}
	return now.Sub(st.since)
}

// A pileUp is a time in which ever more workers block and no task ends. It is over
// once their number stops growing, since a healthy program may keep some blocked for good.
// It is also over once half of them have gone, as when their tasks end canceled.
type pileUp struct {
	progress    uint64    // at the last look
	peak        int       // the most blocked workers since it began
	first, last time.Time // the first and the latest look that saw a new peak; else zero
}

// update takes in one look, and returns for how long the pile has grown.
func (p *pileUp) update(now time.Time, blocked int, progress uint64, limit time.Duration) time.Duration {
	switch {
	case progress != p.progress, blocked < p.peak/2, blocked <= p.peak && now.Sub(p.last) >= limit:
		*p = pileUp{progress: progress, peak: blocked}
	case blocked > p.peak:
		p.peak, p.last = blocked, now
		if p.first.IsZero() {
			p.first = now
		}
	}
	return p.last.Sub(p.first)
}

// heldUp describes the work that waits for something other than a pause, or
// returns "". A full queue counts even if nobody waits: its callers may be
// refused, or kept away by the readiness check, for good.
func heldUp(s *stats.Snapshot) string {
	waiting, full := 0, ""
	for _, q := range s.Queues {
		if q.Paused || q.External {
			continue
		}
		waiting += q.Depth + q.Producers
		if q.Oldest == 0 {
			waiting -= q.InLine // No task has started, so the line is behind a delay or a backoff.
		}
		if q.Full && full == "" {
			full = fmt.Sprintf("queue %q full", q.Name)
		}
	}
	if waiting > 0 {
		return fmt.Sprintf("%d waiting", waiting)
	}
	return full
}

// progress returns a count that rises when the runtime gets anything done. It
// leaves out submissions and cancellations, because callers go on submitting to
// a runtime that is stuck, and giving up.
func progress(s *stats.Snapshot) uint64 {
	return s.Completed + s.Failed + s.TimedOut + s.Forks + s.Steals
}

func starts(s *stats.Snapshot) (n uint64) {
	for _, w := range s.Workers {
		n += w.Tasks
	}
	return n
}
