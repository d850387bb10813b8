package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/stats"
)

func TestUploadsAreCountedByHowTheyEnd(t *testing.T) {
	f := newFixture(t, func(s *settings) { s.MaxBytes = 10_000 })
	broken := func(err error) int {
		return f.do(t.Context(), http.MethodPost, "/thumbnail", iotest.ErrReader(err)).Code
	}
	assert.Equal(t, []int{200, 408, 400, 413, 415, 422}, []int{
		f.post("", smallPNG).Code, broken(os.ErrDeadlineExceeded), broken(io.ErrUnexpectedEOF),
		f.post("", make([]byte, 10_001)).Code, f.post("", []byte("text")).Code, f.post("", smallPNG[:20]).Code,
	})
	q := f.page().Queues[1]
	assert.Equal(t, []uint64{6, 1, 1, 4}, []uint64{q.Submitted, q.Completed, q.TimedOut, q.Failed})
	assert.Contains(t, f.get("/metrics").Body.String(), `
thumbnail_uploads_total{outcome="completed"} 1
thumbnail_uploads_total{outcome="failed"} 4
thumbnail_uploads_total{outcome="timed_out"} 1
`)
}

func TestRefusalAtTheUploadsNamesTheTenantAndTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.MaxUploads = 2 })
		body, client := io.Pipe()
		first := f.as("flooder").begin(t.Context(), "", body)
		for range 2 {
			assert.Contains(t, f.as("flooder").post("", smallPNG).Body.String(), "the tenant is at its limit of 1")
		}
		second := f.as("steady").begin(t.Context(), "", body)
		assert.Contains(t, f.as("late").post("", smallPNG).Body.String(), "the service is at its limit of 2")

		assert.Equal(t, []stats.Tenant{
			{Name: "flooder", Queue: "uploads", Submitted: 1, Rejected: 2, RefusedBy: "tenant", Full: true},
			{Name: "late", Queue: "uploads", Rejected: 1, RefusedBy: "queue"},
		}, f.page().Tenants)
		assert.Contains(t, f.get("/metrics").Body.String(), "\n"+`thumbnail_tenant_uploads_rejected_total{tenant="flooder"} 2`+"\n")

		client.Close()
		<-first
		<-second
		time.Sleep(time.Minute - time.Second)
		assert.Len(t, f.page().Tenants, 2)
		time.Sleep(time.Second)
		assert.Empty(t, f.page().Tenants)
	})
}

func TestManyNamesNeitherGrowTheCountsNorHideAFlooder(t *testing.T) {
	u := newUploads(1)
	require.NoError(t, u.begin(uploader{}))
	for i := range 20 * countedTenants {
		require.Error(t, u.begin(uploader{tenant: fmt.Sprint(i)}))
		if i%128 == 0 {
			require.Error(t, u.begin(uploader{tenant: "flooder"}))
		}
	}
	_, refused := u.stats()
	require.Len(t, refused, listedTenants)
	assert.Equal(t, stats.Tenant{Name: "flooder", Queue: "uploads", Rejected: 160, RefusedBy: "queue"}, refused[0])
	assert.Equal(t, countedTenants, u.tenants.Len())
}

func TestSlowUploadsAreNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(s *settings) { s.MaxUploads = 1 })
		body, client := io.Pipe()
		slow := f.begin(t.Context(), "", body)
		require.True(t, f.page().Queues[1].Full)
		time.Sleep(30 * time.Second)
		assert.NotContains(t, f.get("/?json").Body.String(), "stalled")
		client.Close()
		<-slow
	})
}
