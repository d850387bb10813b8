package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/pilfer/pilfer/stats"
)

// Liveness returns a handler that answers 503 once the runtime has been stuck for
// limit, and otherwise 200. It is stuck while no task completes, fails, times out or
// forks, and one of these holds:
//
//   - Work is held up, and no task starts but to be suspended too. Work is held up
//     while a queue that is not paused has tasks in it, has producers that wait for
//     room, or is full, as it can be of suspended tasks alone.
//   - Ever more workers block and are replaced. A number of blocked workers that has
//     stopped growing is healthy.
//
// The handler compares the snapshots that it takes for its requests, so the time
// runs from the first request that finds the runtime stuck. Choose a limit above the
// longest that a busy, healthy runtime can go without ending a task. Liveness panics
// if src is nil or limit is not positive.
func Liveness(src stats.Source, limit time.Duration) http.Handler {
	if limit <= 0 {
		panic(fmt.Sprintf("web: Liveness limit is %v, must be positive", limit))
	}
	dog := &watchdog{source: src, limit: limit, clock: func(*stats.Snapshot) time.Time { return time.Now() }}
	return probe(src, func() error {
		if _, stall := dog.look(); stall.length > 0 {
			return errors.New("stalled: " + stall.reason)
		}
		return nil
	})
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
