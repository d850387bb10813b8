package otel_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/otel"
)

type fake struct{ stats.Snapshot }

func (f *fake) Stats() stats.Snapshot { return f.Snapshot }

func TestEachFieldReachesItsMetric(t *testing.T) {
	s := newSDK(t)
	_, err := otel.Observe(s.config, &fake{stats.Snapshot{
		Name: "r", Uptime: 2 * time.Second, Closing: true, Deferred: 3, PendingTimers: 4,
		ActiveWorkers: 5, IdleWorkers: 6, SuspendedWorkers: 7, BlockedWorkers: 36, Busy: 8 * time.Second, Forks: 9, Steals: 10, Parks: 11,
		Queues: []stats.Queue{{
			Name: "q", Submitted: 12, Rejected: 13, Completed: 14, Failed: 15, Canceled: 16, TimedOut: 17, Retried: 18,
			Panicked: 19, Dropped: 20, Shed: 21, Expired: 22, Time: 23 * time.Second, Oldest: 24 * time.Second, Depth: 25, Size: 26,
			InLine: 37,
			Levels: []stats.Level{{Priority: "low", Queued: 27, Suspended: 28, Producers: 29, Full: true}},
		}},
		Tenants: []stats.Tenant{{
			Name: "t", Queue: "q", Time: 30 * time.Second, Queued: 31, Submitted: 32, Rejected: 33, Shed: 35, Full: true,
		}},
	}})
	require.NoError(t, err)

	want := map[string]float64{}
	for attributes, values := range map[string]map[string]float64{
		"{pilfer.runtime=r}": {
			"uptime": 2, "closing": 1, "tasks.deferred": 3, "timers.pending": 4, "workers.active": 5, "workers.idle": 6,
			"workers.suspended": 7, "workers.blocked": 36, "workers.busy": 8, "forks": 9, "steals": 10, "parks": 11,
		},
		"{pilfer.queue=q,pilfer.runtime=r}": {
			"tasks.submitted": 12, "tasks.rejected": 13, "tasks.completed": 14, "tasks.failed": 15, "tasks.canceled": 16,
			"tasks.timed_out": 17, "tasks.retried": 18, "tasks.panicked": 19, "tasks.dropped": 20, "tasks.shed": 21,
			"tasks.expired": 22, "queue.time": 23, "queue.oldest": 24, "queue.depth": 25, "queue.size": 26, "queue.paused": 0,
			"queue.in_line": 37,
		},
		"{pilfer.priority=low,pilfer.queue=q,pilfer.runtime=r}": {
			"priority.queued": 27, "priority.suspended": 28, "priority.producers": 29, "priority.full": 1,
		},
		"{pilfer.queue=q,pilfer.runtime=r,pilfer.tenant=t}": {
			"tenant.time": 30, "tenant.queued": 31, "tenant.submitted": 32, "tenant.rejected": 33,
			"tenant.shed": 35, "tenant.full": 1,
		},
	} {
		for name, value := range values {
			want["pilfer."+name+attributes] = value
		}
	}
	assert.Equal(t, want, s.collect())
}

func TestRuntimesComeAndGo(t *testing.T) {
	s := newSDK(t)
	first, err := otel.Observe(s.config, &fake{stats.Snapshot{Name: "a", Forks: 1}})
	require.NoError(t, err)
	_, err = otel.Observe(s.config, &fake{stats.Snapshot{Name: "b", Forks: 2}}, &fake{stats.Snapshot{Name: "c", Forks: 3}})
	require.NoError(t, err)
	others := map[string]float64{"pilfer.forks{pilfer.runtime=b}": 2, "pilfer.forks{pilfer.runtime=c}": 3}
	assert.Contains(t, s.collect(), "pilfer.forks{pilfer.runtime=a}")
	assert.Subset(t, s.collect(), others)

	require.NoError(t, first.Unregister())
	assert.NotContains(t, s.collect(), "pilfer.forks{pilfer.runtime=a}")
	assert.Subset(t, s.collect(), others)
}

func TestBadSourcesAreRefused(t *testing.T) {
	for want, sources := range map[string][]stats.Source{
		"otel: no source":                 nil,
		"otel: source 1 is nil":           {new(fake), nil},
		"otel: source 0 is nil":           {(*runtime.Runtime)(nil)},
		`otel: two runtimes are named ""`: {new(fake), new(fake)},
	} {
		_, err := otel.Observe(otel.Config{}, sources...)
		assert.ErrorContains(t, err, want)
	}
}

func TestProviderThatIsANilPointerIsRefused(t *testing.T) {
	for want, cfg := range map[string]otel.Config{
		"otel: MeterProvider is a nil *metric.MeterProvider":  {MeterProvider: (*sdkmetric.MeterProvider)(nil)},
		"otel: TracerProvider is a nil *trace.TracerProvider": {TracerProvider: (*sdktrace.TracerProvider)(nil)},
	} {
		_, err := otel.Observe(cfg, new(fake))
		assert.EqualError(t, err, want)
		_, err = otel.Around(cfg, "shop")
		assert.EqualError(t, err, want)
	}
}
