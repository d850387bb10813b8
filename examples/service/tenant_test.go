package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// as returns the fixture as a proxy shows it to a client that it has authenticated.
func (f fixture) as(names ...string) *fixture {
	next := f.handler
	f.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header[tenantHeader] = names
		next.ServeHTTP(w, r)
	})
	return &f
}

func TestFloodingTenantIsRefusedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.QueueSize = 16 })
		f.rt.Pause()
		noisy := f.as("noisy")
		accepted := []<-chan int{noisy.enqueue(""), noisy.enqueue("")}
		refused := noisy.post("", smallPNG)
		assert.Equal(t, http.StatusTooManyRequests, refused.Code)
		assert.Contains(t, refused.Body.String(), `for tenant "noisy"`)
		accepted = append(accepted, f.as("quiet").enqueue(""), f.enqueue(""))
		assert.Equal(t, http.StatusOK, f.get("/readyz").Code)

		f.rt.Resume()
		for _, status := range accepted {
			assert.Equal(t, http.StatusOK, <-status)
		}
	})
}

func TestSlowUploadsOfOneTenantShutOutNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.MaxUploads = 8 })
		body, client := io.Pipe()
		slow := f.as("slow").begin(t.Context(), "", body)
		assert.Equal(t, http.StatusTooManyRequests, f.as("slow").post("", smallPNG).Code)
		assert.Equal(t, http.StatusOK, f.as("other").post("", smallPNG).Code)

		client.Close()
		<-slow
		assert.Equal(t, http.StatusOK, f.as("slow").post("", smallPNG).Code)
		assert.Empty(t, f.service.uploads.byTenant)
	})
}

func TestTenantsShareTimeByTheirWeights(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The hook stands for images of two sizes: in a bubble, computing takes no time.
		length := map[string]time.Duration{"large": 100 * time.Millisecond, "small": 20 * time.Millisecond}
		used := map[string]time.Duration{}
		f := newFixture(t, func(s *settings) {
			s.Workers, s.Weights = 1, map[string]int{"small": 3}
			s.Around = func(_ context.Context, e task.Event, _ func(context.Context) error) error {
				time.Sleep(length[e.Tenant])
				used[e.Tenant] += length[e.Tenant]
				return refuse(http.StatusTeapot, "done")
			}
		})
		var clients sync.WaitGroup
		end := time.Now().Add(10 * time.Second)
		for _, tenant := range []string{"large", "small", "large", "small", "large", "small"} {
			clients.Go(func() {
				for time.Now().Before(end) {
					assert.Equal(t, http.StatusTeapot, f.as(tenant).post("", smallPNG).Code)
				}
			})
		}
		clients.Wait()
		assert.InDelta(t, 0.75, float64(used["small"])/float64(used["small"]+used["large"]), 0.05)
	})
}

func TestRequestThatCannotStartInTimeIsToldToRetry(t *testing.T) {
	for maxDelay, want := range map[time.Duration]time.Duration{0: 30 * time.Second, time.Second: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, func(s *settings) { s.MaxDelay, s.ShedDelay = pilfer.Duration(maxDelay), 0 })
			f.rt.Pause()
			start := time.Now()
			shed := f.post("", smallPNG)
			assert.InDelta(t, want.Seconds(), time.Since(start).Seconds(), 0.01)
			assert.Equal(t, http.StatusTooManyRequests, shed.Code)
			assert.Equal(t, "1", shed.Header().Get("Retry-After"))
			assert.EqualValues(t, 1, f.page().Shed)
		})
	}
}

func TestBadTenantIsExplained(t *testing.T) {
	f := newFixture(t, func(*settings) {})
	for _, names := range [][]string{{""}, {strings.Repeat("x", maxTenant+1)}, {"\xff"}, {"a", "b"}} {
		w := f.as(names...).post("", smallPNG)
		assert.Equal(t, http.StatusBadRequest, w.Code, names)
		assert.Contains(t, w.Body.String(), tenantHeader)
	}
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/thumbnail", bytes.NewReader(smallPNG))
	r.Header.Set("x-tenant", strings.Repeat("x", maxTenant))
	f.handler.ServeHTTP(w, r)
	assert.Equal(t, http.StatusOK, w.Code)
}

func TestWeightsComeFromTheFileAndFlags(t *testing.T) {
	file := settingsFile(t, `{"weights": {"a": 2, "b": 3}}`)
	opts, err := parseArgs([]string{"-weights", "b=4", "-settings", file, "-weights", "c=d=5"}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"a": 2, "b": 4, "c=d": 5}, opts.Weights)
	assert.ErrorContains(t, new(settings).load(settingsFile(t, `{"weights": 4}`)), `"weights": want an object such as`)
}
