package prom_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/prom"
	"github.com/pilfer/pilfer/task"
)

type fixed stats.Snapshot

func (f fixed) Stats() stats.Snapshot { return stats.Snapshot(f) }

// sample returns a source in which no two numbers are equal.
func sample(name string) fixed {
	var wait, run metrics.Recorder
	wait.Record(time.Second, 40)
	run.Record(128, 2)
	run.Record(129, 3)
	run.Record(100*time.Hour, 1)
	return fixed{
		Name: name, Uptime: time.Minute, Paused: true, Deferred: 2, PendingTimers: 3,
		ActiveWorkers: 4, IdleWorkers: 5, SuspendedWorkers: 6, BlockedWorkers: 48,
		Forks: 7, Steals: 8, FailedSteals: 9, Parks: 10, Busy: 11 * time.Second,
		Queues: []stats.Queue{{
			Name: "q", Size: 12, Full: true, Submitted: 13, Completed: 14, Failed: 15, Canceled: 16,
			TimedOut: 17, Rejected: 18, Retried: 19, Panicked: 20, Dropped: 21, Depth: 22, PeakDepth: 23,
			QueueWait: metrics.Sum(&wait), RunTime: metrics.Sum(&run),
			InLine: 49, Shed: 31, Expired: 32, Producers: 33, Time: 34 * time.Second, Oldest: 35 * time.Second,
			Levels: []stats.Level{{Priority: "low", Queued: 36, Suspended: 37, Producers: 38, Full: true}},
		}},
		Tenants: []stats.Tenant{{
			Name: "t", Queue: "q", Weight: 39, Queued: 41, Time: 42 * time.Second,
			Submitted: 44, Rejected: 45, Shed: 47, Full: true,
		}},
		Running: []stats.Task{{ID: 43, Name: "invoice-4711", Queue: "q"}},
		Workers: []stats.Worker{{
			CPU: 24, Active: true, Tasks: 25, Forks: 26, Steals: 27, FailedSteals: 28, Parks: 29, Busy: 30 * time.Second,
		}},
	}
}

func collector(t *testing.T, cfg prom.Config, sources ...stats.Source) prometheus.Collector {
	t.Helper()
	c, err := prom.NewCollector(cfg, sources...)
	require.NoError(t, err)
	return c
}

// scrape returns what Prometheus would read from a registry of the collectors.
func scrape(t *testing.T, collectors ...prometheus.Collector) string {
	t.Helper()
	reg := prometheus.NewPedanticRegistry()
	reg.MustRegister(collectors...)
	w := httptest.NewRecorder()
	promhttp.HandlerFor(reg, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	body, _ := io.ReadAll(w.Body)
	require.Equal(t, http.StatusOK, w.Code, "%s", body)
	return string(body)
}

func TestEachFieldReachesItsMetric(t *testing.T) {
	text := scrape(t, collector(t, prom.Config{}, sample("r")))
	for labels, values := range map[string]map[string]string{
		`{runtime="r"}`: {
			"uptime_seconds": "60", "paused": "1", "closing": "0", "tasks_deferred": "2", "timers_pending": "3",
			"workers_active": "4", "workers_idle": "5", "workers_suspended": "6", "workers_blocked": "48", "forks_total": "7",
			"steals_total": "8", "failed_steals_total": "9", "parks_total": "10", "busy_seconds_total": "11",
		},
		`{queue="q",runtime="r"}`: {
			"queue_capacity": "12", "queue_full": "1", "queue_paused": "0", "tasks_submitted_total": "13",
			"tasks_completed_total": "14", "tasks_failed_total": "15", "tasks_canceled_total": "16",
			"tasks_timed_out_total": "17", "tasks_rejected_total": "18", "tasks_retried_total": "19",
			"tasks_panicked_total": "20", "tasks_dropped_total": "21", "queue_size_current": "22", "queue_size_max": "23",
			"task_wait_duration_seconds_sum": "40", "task_execution_duration_seconds_count": "6",
			"tasks_shed_total": "31", "tasks_expired_total": "32", "queue_producers_waiting": "33",
			"queue_tasks_in_line": "49", "queue_time_seconds_total": "34", "task_oldest_age_seconds": "35",
		},
		`{priority="low",queue="q",runtime="r"}`: {
			"priority_tasks_queued": "36", "priority_tasks_suspended": "37", "priority_producers_waiting": "38", "priority_full": "1",
		},
		`{queue="q",runtime="r",tenant="t"}`: {
			"tenant_weight": "39", "tenant_tasks_queued": "41", "tenant_time_seconds_total": "42", "tenant_full": "1",
			"tenant_tasks_submitted_total": "44", "tenant_tasks_rejected_total": "45",
			"tenant_tasks_shed_total": "47",
		},
		`{runtime="r",worker="0"}`: {
			"worker_cpu": "24", "worker_active": "1", "worker_retired": "0", "worker_tasks_total": "25",
			"worker_forks_total": "26", "worker_steals_total": "27", "worker_failed_steals_total": "28",
			"worker_parks_total": "29", "worker_busy_seconds_total": "30",
		},
	} {
		for name, value := range values {
			assert.Contains(t, text, "\npilfer_"+name+labels+" "+value+"\n")
		}
	}
}

func TestTaskNamesAreNeverLabels(t *testing.T) {
	assert.NotContains(t, scrape(t, collector(t, prom.Config{}, sample("r"))), "invoice")
}

func TestAnyNumberOfTenantsGivesTenSeries(t *testing.T) {
	for tenants, want := range map[int]int{3: 3, 500: 10} {
		rt, err := runtime.New(runtime.Config{})
		require.NoError(t, err)
		rt.Pause()
		for i := range tenants {
			for _, p := range []task.Priority{task.Low, task.High} {
				_, err := runtime.Submit(t.Context(), rt, func(context.Context) (int, error) { return 0, nil },
					task.WithTenant(strconv.Itoa(i), 1), task.WithPriority(p))
				require.NoError(t, err)
			}
		}
		text := scrape(t, collector(t, prom.Config{}, rt))
		assert.Equal(t, want, strings.Count(text, "\npilfer_tenant_time_seconds_total{"))
		assert.Contains(t, text, `pilfer_priority_tasks_queued{priority="high",queue="default",runtime="`+rt.Stats().Name+`"} `+strconv.Itoa(tenants)+"\n")
		require.NoError(t, rt.Close())
	}
}

func TestFlooderIsExportedAmongAnyNumberOfRefusedNames(t *testing.T) {
	rt, err := runtime.New(runtime.Config{QueueSize: 64, Overflow: runtime.Refuse})
	require.NoError(t, err)
	defer rt.Close()
	rt.Pause()
	for i := range 20_000 {
		for _, tenant := range []string{strconv.Itoa(i), "flooder"} {
			_, _ = runtime.Submit(t.Context(), rt, func(context.Context) (int, error) { return 0, nil }, task.WithTenant(tenant, 1))
		}
	}
	text := scrape(t, collector(t, prom.Config{}, rt))
	assert.LessOrEqual(t, strings.Count(text, "\npilfer_tenant_tasks_rejected_total{"), 20)
	assert.Contains(t, text, `pilfer_tenant_tasks_rejected_total{queue="default",runtime="pilfer",tenant="flooder"} 19992`+"\n")
}

func TestBucketsAreCumulativeAndIncludeTheirBound(t *testing.T) {
	text := scrape(t, collector(t, prom.Config{}, sample("r")))
	for bound, count := range map[string]string{
		"6.4e-08": "0", "1.28e-07": "2", "2.56e-07": "5", "4398.046511104": "5", "+Inf": "6",
	} {
		assert.Contains(t, text, `pilfer_task_execution_duration_seconds_bucket{queue="q",runtime="r",le="`+bound+`"} `+count+"\n")
	}
}

func TestPassesPromlint(t *testing.T) {
	problems, err := testutil.CollectAndLint(collector(t, prom.Config{}, sample("a"), sample("b")))
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestRuntimesShareACollectorOrARegistry(t *testing.T) {
	together := scrape(t, collector(t, prom.Config{}, sample("a"), sample("b")))
	assert.Contains(t, together, `pilfer_forks_total{runtime="a"} 7`)
	assert.Contains(t, together, `pilfer_forks_total{runtime="b"} 7`)
	assert.Equal(t, together, scrape(t, collector(t, prom.Config{}, sample("a")), collector(t, prom.Config{}, sample("b"))))
}

func TestRegistryRefusesASecondRuntimeOfOneName(t *testing.T) {
	reg := prometheus.NewRegistry()
	first, second := collector(t, prom.Config{}, sample("a")), collector(t, prom.Config{}, sample("a"))
	require.NoError(t, reg.Register(first))
	require.Error(t, reg.Register(second))
	require.True(t, reg.Unregister(first))
	assert.NoError(t, reg.Register(second))
}

func TestPrefixReplacesTheDefault(t *testing.T) {
	text := scrape(t, collector(t, prom.Config{Prefix: "shop_pool_"}, sample("r")))
	assert.Contains(t, text, "\nshop_pool_tasks_submitted_total{")
	assert.NotContains(t, text, "pilfer_")
}

func TestOddNamesGiveDistinctValidLabels(t *testing.T) {
	names := []string{"\xff", "\xfe", `\xff`, `"\xff"`, "\ufffd", "a\nb", "größe", ""}
	var sources []stats.Source
	for _, runtime := range names {
		src := fixed{Name: runtime}
		for _, queue := range names {
			src.Queues = append(src.Queues, stats.Queue{Name: queue})
			src.Tenants = append(src.Tenants, stats.Tenant{Name: queue, Queue: runtime})
		}
		sources = append(sources, src)
	}
	c := collector(t, prom.Config{}, sources...)
	assert.Equal(t, len(names)*len(names), testutil.CollectAndCount(c, "pilfer_queue_size_current"))
	assert.Equal(t, len(names)*len(names), testutil.CollectAndCount(c, "pilfer_tenant_weight"))
	assert.Contains(t, scrape(t, c), `pilfer_queue_full{queue="größe",runtime="\"\\xff\""} 0`)
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for _, tc := range []struct {
		prefix  string
		sources []stats.Source
		want    string
	}{
		{"my-pool_", []stats.Source{sample("a")}, `prom: Prefix "my-pool_"`},
		{"9_", []stats.Source{sample("a")}, `prom: Prefix "9_"`},
		{"", nil, "prom: no source"},
		{"", []stats.Source{sample("a"), nil}, "prom: source 1 is nil"},
		{"", []stats.Source{(*runtime.Runtime)(nil)}, "prom: source 0 is nil"},
		{"", []stats.Source{sample("a"), sample("a")}, `prom: two runtimes are named "a"`},
	} {
		_, err := prom.NewCollector(prom.Config{Prefix: tc.prefix}, tc.sources...)
		assert.ErrorContains(t, err, tc.want)
	}
}
