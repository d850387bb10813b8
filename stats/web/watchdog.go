package web

import (
	"fmt"
	"sync"
	"time"

	"github.com/pilfer/pilfer/stats"
)

// A watchdog remembers since when a runtime has stood still. The liveness check
// and the page each have one, and so judge by the same rule.
type watchdog struct {
	source stats.Source
	clock  func(*stats.Snapshot) time.Time // when the snapshot just taken was taken

	// mu guards the rest. It is held while a snapshot is taken, so that
	// concurrent requests compare snapshots in order.
	mu    sync.Mutex
	moves uint64    // at the last look
	since time.Time // of the first look that saw work held up at this count of moves; else zero
}

// A standstill is a time in which work was held up and nothing moved.
type standstill struct {
	length time.Duration // 0 if there is none
	heldUp string
}

// look takes a snapshot, and returns it with the standstill that it is part of.
func (d *watchdog) look() (stats.Snapshot, standstill) {
	d.mu.Lock()
	defer d.mu.Unlock()

	s := d.source.Stats()
	now, work, moves := d.clock(&s), heldUp(&s), movement(&s)
	switch {
	case work == "":
		d.since = time.Time{}
		return s, standstill{}
	case d.since.IsZero() || moves != d.moves:
		d.since, d.moves = now, moves
	}
	return s, standstill{now.Sub(d.since), work}
}

// heldUp describes the work that waits for something other than a pause, or
// returns "". A full queue counts even if nobody waits: its callers may be
// refused, or kept away by the readiness check, for good.
func heldUp(s *stats.Snapshot) string {
	waiting, full := 0, ""
	for _, q := range s.Queues {
		if q.Paused {
			continue
		}
		waiting += q.Depth + q.Producers
		if q.Full && full == "" {
			full = fmt.Sprintf("queue %q full", q.Name)
		}
	}
	if waiting > 0 {
		return fmt.Sprintf("%d waiting", waiting)
	}
	return full
}

// movement returns a count that rises when the runtime gets anything done. It
// leaves out submissions and cancellations, because callers go on submitting to
// a runtime that is stuck, and giving up.
func movement(s *stats.Snapshot) uint64 {
	n := s.Completed + s.Failed + s.TimedOut + s.Forks + s.Steals
	for _, w := range s.Workers {
		n += w.Tasks
	}
	return n
}
