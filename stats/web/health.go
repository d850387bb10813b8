package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/pilfer/pilfer/stats"
)

// Liveness returns a handler that answers 503 once tasks have waited in a queue
// and nothing has moved for limit, and otherwise 200. Movement is a task that
// starts, completes, fails or times out, or a fork. Tasks in a paused queue do
// not count as waiting.
//
// The handler compares the snapshots that it takes for its requests, so the time
// runs from the first request that finds the runtime stuck. Choose a limit above
// the longest that healthy tasks can hold every worker, or a queue's every place
// under MaxConcurrent. Liveness panics if limit is not positive.
func Liveness(src stats.Source, limit time.Duration) http.Handler {
	if limit <= 0 {
		panic(fmt.Sprintf("web: Liveness limit is %v, must be positive", limit))
	}
	dog := &watchdog{source: src, limit: limit}
	return probe(src, dog.check)
}

// A watchdog remembers since when a runtime has stood still.
type watchdog struct {
	source stats.Source
	limit  time.Duration

	// mu guards the rest. It is held while a snapshot is taken, so that
	// concurrent probes compare snapshots in order.
	mu    sync.Mutex
	moves uint64    // at the last check
	since time.Time // of the first check that saw tasks wait at this count of moves; else zero
}

func (d *watchdog) check() error {
	d.mu.Lock()
	defer d.mu.Unlock()

	s := d.source.Stats()
	waiting, moves := runnable(&s), movement(&s)
	switch {
	case waiting == 0:
		d.since = time.Time{}
	case d.since.IsZero() || moves != d.moves:
		d.since, d.moves = time.Now(), moves
	case time.Since(d.since) >= d.limit:
		return fmt.Errorf("stalled: nothing has moved for %v, with %d waiting",
			time.Since(d.since).Round(time.Millisecond), waiting)
	}
	return nil
}

// runnable counts the queued tasks that no pause holds back.
func runnable(s *stats.Snapshot) (n int) {
	for _, q := range s.Queues {
		if !q.Paused {
			n += q.Depth
		}
	}
	return n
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

// Readiness returns a handler that answers 503 if the runtime is closing or
// saturated, and otherwise 200. It is saturated while any of the named queues is
// full, or any queue at all if none is named. The runtime's own is "default". A
// named queue that does not exist makes the check fail too.
func Readiness(src stats.Source, queues ...string) http.Handler {
	queues = slices.Clone(queues)
	return probe(src, func() error {
		s := src.Stats()
		if s.Closing {
			return errors.New("closing")
		}
		for _, name := range queues {
			if !slices.ContainsFunc(s.Queues, func(q stats.Queue) bool { return q.Name == name }) {
				return fmt.Errorf("no queue is named %q", name)
			}
		}
		for _, q := range s.Queues {
			if q.Full && (len(queues) == 0 || slices.Contains(queues, q.Name)) {
				return fmt.Errorf("saturated: queue %q is full", q.Name)
			}
		}
		return nil
	})
}

// probe answers "ok", or 503 with check's error, in plain text.
func probe(src stats.Source, check func() error) http.Handler {
	return readOnly(src, func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "ok")
	})
}
