package browsertest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/web"
	"github.com/pilfer/pilfer/task"
)

// flood is a second in which one tenant uses most of the time, and another is refused.
func flood(s *stats.Snapshot, q *stats.Queue) {
	if len(s.Tenants) == 0 {
		s.Tenants = []stats.Tenant{{Name: "steady", Queue: q.Name, Weight: 1}, {Name: "flooder", Queue: q.Name, Weight: 1, RefusedBy: "tenant"}}
	}
	steady, flooder := &s.Tenants[0], &s.Tenants[1]
	steady.Submitted, steady.Time = steady.Submitted+2, steady.Time+1500*time.Millisecond
	flooder.Submitted, flooder.Rejected = flooder.Submitted+7, flooder.Rejected+25
	q.TenantSize, q.Submitted, q.Rejected = 4, q.Submitted+9, q.Rejected+25
	q.Levels = []stats.Level{{Priority: "normal"}}
}

func TestRefusedTenantIsNamedWithItsBound(t *testing.T) {
	s := openScene(t)
	s.pass(2, flood)
	assert.Equal(t, "rejecting default: 50 of 68 submissions rejected in the last 2 s. flooder was refused 50 times, last by its own bound of 4.",
		s.text("#trouble"))
	assert.Equal(t, []string{"normal 0 / 32 at most 4 for a tenant"}, s.column("#queues", "Room taken"))
	assert.Equal(t, []string{
		"flooder default turned away its own bound of 4 0% 14 7/s 50 25/s 0 0 1 0 ns",
		"steady default open – 75% 4 2/s 0 0 0 1 3 s",
	}, s.texts("#tenants tbody tr"))

	s.pass(10, nothing)
	assert.Empty(t, s.texts("#trouble"))
	assert.Equal(t, []string{"flooder", "steady"}, s.column("#tenants", "Tenant"), "it stays first while it is listed")
	assert.Equal(t, []string{"open", "open"}, s.column("#tenants", "State"))
}

func TestEachBoundHasItsWords(t *testing.T) {
	s := openScene(t)
	for bound, want := range map[string]string{
		"queue": "the shared bound of 32", "deferred": "MaxDeferred", "key": "the line for a key", "": "its context or a shutdown",
	} {
		s.pass(1, flood, func(s *stats.Snapshot, _ *stats.Queue) { s.Tenants[1].RefusedBy, s.Tenants[1].Full = bound, true })
		assert.Contains(t, s.text("#trouble"), "last by "+want+".")
		assert.Equal(t, "at its bound", s.column("#tenants", "State")[0])
	}
}

func TestOldRefusalsOfATenantAreNotTakenForNew(t *testing.T) {
	s := openScene(t)
	s.pass(4, flood)
	listed := s.Stats().Tenants
	s.pass(11, func(s *stats.Snapshot, _ *stats.Queue) { s.Tenants = nil })
	s.pass(1, func(s *stats.Snapshot, q *stats.Queue) { s.Tenants, q.Rejected = listed, q.Rejected+500 }, flood)
	assert.Contains(t, s.text("#trouble"), "flooder was refused 25 times")
}

func TestTenantsThatLoseMostAreNamedFirst(t *testing.T) {
	s := openScene(t)
	s.pass(1, func(s *stats.Snapshot, q *stats.Queue) {
		for i := range uint64(6) {
			s.Tenants, q.Shed = append(s.Tenants, stats.Tenant{Name: fmt.Sprint("t", i), Queue: q.Name, Shed: i}), q.Shed+i
		}
	})
	assert.Equal(t, "shedding default: 15 tasks shed after waiting for MaxDelay in the last 1 s. "+
		"t5 lost 5. t4 lost 4. t3 lost 3. The table of tenants has 2 more.", s.text("#trouble"))
}

func TestFlooderOfARealRuntimeIsNamedAfterItsTasksHaveGone(t *testing.T) {
	rt, err := runtime.New(runtime.Config{QueueSize: 32, Overflow: runtime.Refuse})
	require.NoError(t, err)
	defer rt.Close()
	b := openTab(t, serve(t, web.Page(rt)))

	rt.Pause()
	for tenant, tasks := range map[string]int{"steady": 2, "flooder": 25} {
		for range tasks {
			_, _ = runtime.Submit(t.Context(), rt, func(context.Context) (int, error) { return 0, nil }, task.WithTenant(tenant, 1))
		}
	}
	b.poll()
	assert.Equal(t, []string{"at its bound", "open"}, b.column("#tenants", "State"))

	require.NoError(t, rt.Close())
	b.poll()
	assert.Equal(t, []string{"flooder", "steady"}, b.column("#tenants", "Tenant"))
	assert.Equal(t, []string{"21", "0"}, b.column("#tenants", "Rejected"))
	assert.Equal(t, []string{"its own bound of 4", "–"}, b.column("#tenants", "Last refused by"))
}
