package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
)

// page returns what the live page would be shown.
func (f *fixture) page() (s stats.Snapshot) {
	require.NoError(f.t, json.Unmarshal(f.get("/?json").Body.Bytes(), &s))
	return s
}

func TestRefusedUploadsShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.MaxUploads = 1 })
		body, client := io.Pipe()
		slow := f.begin(t.Context(), "", body)
		f.post("", smallPNG)
		f.post("", smallPNG)

		s := f.page()
		assert.Zero(t, s.Rejected, "the totals are the runtime's, as in its metrics")
		assert.Equal(t, stats.Queue{
			Name: "uploads", External: true, Size: 1, TenantSize: 1, Full: true, PeakDepth: 1, Submitted: 1, Rejected: 2,
			Levels: []stats.Level{{Priority: "low"}, {Priority: "normal", Suspended: 1, Full: true}, {Priority: "high"}},
		}, s.Queues[1])
		assert.Equal(t, "saturated: queue \"uploads\" is full\n", f.get("/readyz").Body.String())
		assert.Contains(t, f.get("/metrics").Body.String(), "\nthumbnail_uploads_rejected_total 2\n")

		client.Close()
		<-slow
		assert.Equal(t, http.StatusOK, f.get("/readyz").Code)
	})
}

func TestServiceSaysThatItIsClosingWhileRequestsDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(*settings) {})
		f.rt.Pause()
		open, drained := f.enqueue(""), false
		go func() {
			f.service.drain(t.Context())
			drained = true
		}()
		synctest.Wait()
		assert.False(t, drained)
		assert.True(t, f.page().Closing)
		assert.Equal(t, "closing\n", f.get("/readyz").Body.String())
		assert.Equal(t, http.StatusServiceUnavailable, f.post("", smallPNG).Code)

		f.rt.Resume()
		assert.Equal(t, http.StatusOK, <-open)
		synctest.Wait()
		assert.True(t, drained)
	})
}

func TestStopWaitsOnlyForSomebodyWhoWatches(t *testing.T) {
	for _, tt := range []struct{ sinceRead, grace, want time.Duration }{
		{time.Second, time.Minute, 2 * time.Second},
		{time.Second, time.Second, time.Second / 2},
		{time.Minute, time.Minute, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, func(s *settings) { s.Grace = pilfer.Duration(tt.grace) })
			f.page()
			time.Sleep(tt.sinceRead)
			start := time.Now()
			f.service.drain(t.Context())
			assert.Equal(t, tt.want, time.Since(start))
		})
	}
}

func TestEveryLinkOfThePprofIndexWorks(t *testing.T) {
	f := newFixture(t, func(*settings) {})
	links := regexp.MustCompile(`href=['"](.*?)['"]`).FindAllStringSubmatch(f.get("/debug/pprof/").Body.String(), -1)
	require.Greater(t, len(links), 8)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp() // A profile over time ends when its client has gone.
	for _, link := range links {
		assert.Equal(t, http.StatusOK, f.do(gone, http.MethodGet, "/debug/pprof/"+link[1], nil).Code, link[1])
	}
}

func TestDroppedAndExpiredRequestsAreToldApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.QueueSize, s.Overflow = 1, pilfer.DropOldest })
		f.rt.Pause()
		older := f.enqueue("")
		assert.Equal(t, http.StatusGatewayTimeout, f.post("timeout=3s", smallPNG).Code)
		assert.Equal(t, http.StatusTooManyRequests, <-older)

		require.NoError(t, f.rt.Close())
		s := f.page()
		assert.Equal(t, []uint64{2, 1, 1}, []uint64{s.Canceled, s.Dropped, s.Expired})
	})
}
