package browsertest

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/web"
)

// A scene is a tab on a made-up runtime, whose time passes when the test says so.
type scene struct {
	*tab

	mu       sync.Mutex // guards the rest
	snapshot stats.Snapshot
	instead  http.HandlerFunc // if set, answers in place of the page's handler
}

func idle() stats.Snapshot {
	return stats.Snapshot{
		Name: "shop", Started: time.Unix(1e9, 0), Uptime: time.Minute,
		Queues:  []stats.Queue{{Name: "default", Size: 32}},
		Workers: []stats.Worker{{CPU: -1}, {CPU: -1}},
	}
}

func openScene(t *testing.T) *scene {
	s := &scene{snapshot: idle()}
	page := web.Page(s)
	s.tab = openTab(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		instead := s.instead
		s.mu.Unlock()
		if instead != nil {
			instead(w, r)
		} else {
			page.ServeHTTP(w, r)
		}
	})))
	return s
}

func serve(t *testing.T, h http.Handler) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func (s *scene) Stats() stats.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot
}

// A change is what happens in a second to a runtime and to its first queue.
type change func(*stats.Snapshot, *stats.Queue)

func nothing(*stats.Snapshot, *stats.Queue) {}

func completing(n uint64) change {
	return func(s *stats.Snapshot, q *stats.Queue) {
		s.Submitted, s.Completed = s.Submitted+n, s.Completed+n
		q.Submitted, q.Completed = q.Submitted+n, q.Completed+n
	}
}

// pass lets some seconds go by, and has the page poll after each.
func (s *scene) pass(seconds int, changes ...change) {
	s.t.Helper()
	for range seconds {
		s.mu.Lock()
		s.snapshot.Uptime += time.Second
		for _, change := range changes {
			change(&s.snapshot, &s.snapshot.Queues[0])
		}
		s.mu.Unlock()
		s.poll()
	}
}

func (s *scene) answerWith(h http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instead = h
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

const longName = "tenant-acme-production-eu-west-1-thumbnails-"

// inTrouble gives every part of the page something to show.
func inTrouble(s *stats.Snapshot, q *stats.Queue) {
	q.Rejected, q.Failed, q.Shed, q.Time = q.Rejected+1600, q.Failed+50, q.Shed+3, q.Time+time.Second
	s.Rejected, s.Failed, s.Shed = q.Rejected, q.Failed, q.Shed
	q.Full, q.Levels = true, []stats.Level{{Priority: "low", Queued: 1, Suspended: 31, Producers: 2, Full: true}}
	s.Queues = []stats.Queue{*q, {Name: longName + "blue"}, {Name: longName + "green", Paused: true}}
	s.Running = []stats.Task{
		{ID: 7, Name: "invoice-4711", Queue: "default", Tenant: "acme", Suspended: true, Age: 20 * time.Second},
		{Queue: longName + "blue", Age: time.Millisecond},
	}
	s.Tenants = []stats.Tenant{{Name: "acme", Queue: "default", Weight: 4, Queued: 1, Time: q.Time}}
	s.Workers[0].Active = true
}
