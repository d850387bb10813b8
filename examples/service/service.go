package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
)

// A service is a runtime with what stands before it: the bound on uploads, and
// the stop. Both turn away requests that the runtime never hears of, so the page
// and the readiness check read the service, which is a [stats.Source] too.
type service struct {
	rt       *pilfer.Runtime
	settings settings
	log      *slog.Logger
	uploads  *uploads

	mu       sync.Mutex     // guards the rest
	closing  bool           // drain has been called
	open     sync.WaitGroup // requests for thumbnails; not added to once closing
	lastRead time.Time      // of Stats
}

func newService(rt *pilfer.Runtime, s settings, log *slog.Logger) *service {
	return &service{rt: rt, settings: s, log: log, uploads: newUploads(s.MaxUploads)}
}

// Stats returns the runtime's snapshot, with the uploads as an external queue. The
// totals stay the runtime's, so they agree with its metrics.
func (s *service) Stats() stats.Snapshot {
	snapshot := s.rt.Stats()
	uploads, refused := s.uploads.stats()
	snapshot.Queues = append(snapshot.Queues, uploads)
	snapshot.Tenants = append(snapshot.Tenants, refused...)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastRead = time.Now()
	snapshot.Closing = snapshot.Closing || s.closing
	return snapshot
}

// enter reports whether a request may begin. If so, open.Done must follow.
func (s *service) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.open.Add(1)
	}
	return !s.closing
}

// The live page asks once a second. So whoever asked within this time is taken to
// be watching, and will ask again within it.
const watchInterval = 2 * time.Second

// drain refuses new requests, and returns when the open ones are answered or ctx
// ends. If somebody is watching, it also gives them the time to see "closing", but
// no more than half of the grace.
func (s *service) drain(ctx context.Context) {
	s.mu.Lock()
	if time.Since(s.lastRead) < watchInterval {
		s.open.Add(1)
		time.AfterFunc(min(watchInterval, time.Duration(s.settings.Grace)/2), s.open.Done)
	}
	s.closing = true
	s.mu.Unlock()

	drained := make(chan struct{})
	go func() {
		s.open.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}
