package prom

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/internal/export"
)

var runtimeMetrics = []metric[stats.Snapshot]{
	gauge("uptime_seconds", "Time since the runtime started.",
		func(s *stats.Snapshot) float64 { return s.Uptime.Seconds() }),
	flag("paused", "Whether the runtime is paused.",
		func(s *stats.Snapshot) bool { return s.Paused }),
	flag("closing", "Whether shutdown has begun.",
		func(s *stats.Snapshot) bool { return s.Closing }),
	gauge("tasks_deferred", "Tasks that wait for a time, a dependency, a key or a group's limit.",
		func(s *stats.Snapshot) int { return s.Deferred }),
	gauge("timers_pending", "Delays, backoffs and timeouts in the timer wheel.",
		func(s *stats.Snapshot) int { return s.PendingTimers }),
	gauge("workers_active", "Workers that are running or looking for work.",
		func(s *stats.Snapshot) int { return s.ActiveWorkers }),
	gauge("workers_idle", "Workers that have no work.",
		func(s *stats.Snapshot) int { return s.IdleWorkers }),
	gauge("workers_suspended", "Started tasks and halves that wait with their slot lent.",
		func(s *stats.Snapshot) int { return s.SuspendedWorkers }),
	gauge("workers_blocked", "Suspended workers that blocked without saying so, and were replaced.",
		func(s *stats.Snapshot) int { return s.BlockedWorkers }),
	counter("forks_total", "Forks, with or without a worker slot.",
		func(s *stats.Snapshot) uint64 { return s.Forks }),
	counter("steals_total", "Successful steals.",
		func(s *stats.Snapshot) uint64 { return s.Steals }),
	counter("failed_steals_total", "Rounds over the victims that found nothing.",
		func(s *stats.Snapshot) uint64 { return s.FailedSteals }),
	counter("parks_total", "Times that a worker went to sleep.",
		func(s *stats.Snapshot) uint64 { return s.Parks }),
	counter("busy_seconds_total", "Time that workers were not asleep.",
		func(s *stats.Snapshot) float64 { return s.Busy.Seconds() }),
}

var queueMetrics = []metric[stats.Queue]{
	counter("tasks_submitted_total", "Tasks accepted.",
		func(q *stats.Queue) uint64 { return q.Submitted }),
	counter("tasks_completed_total", "Tasks that ended without an error.",
		func(q *stats.Queue) uint64 { return q.Completed }),
	counter("tasks_failed_total", "Tasks that ended by an error, a panic or Goexit.",
		func(q *stats.Queue) uint64 { return q.Failed }),
	counter("tasks_canceled_total", "Tasks that ended canceled.",
		func(q *stats.Queue) uint64 { return q.Canceled }),
	counter("tasks_timed_out_total", "Tasks that ended with an error after their timeout.",
		func(q *stats.Queue) uint64 { return q.TimedOut }),
	counter("tasks_rejected_total", "Submissions refused.",
		func(q *stats.Queue) uint64 { return q.Rejected }),
	counter("tasks_retried_total", "Attempts after a task's first.",
		func(q *stats.Queue) uint64 { return q.Retried }),
	counter("tasks_panicked_total", "Failed tasks that panicked.",
		func(q *stats.Queue) uint64 { return q.Panicked }),
	counter("tasks_dropped_total", "Canceled tasks that were dropped to make room.",
		func(q *stats.Queue) uint64 { return q.Dropped }),
	counter("tasks_shed_total", "Canceled tasks that did not start within MaxDelay.",
		func(q *stats.Queue) uint64 { return q.Shed }),
	counter("tasks_expired_total", "Canceled tasks whose context's deadline passed.",
		func(q *stats.Queue) uint64 { return q.Expired }),
	counter("queue_time_seconds_total", "Workers' time that the queue's tasks used; sampled unless time is shared.",
		func(q *stats.Queue) float64 { return q.Time.Seconds() }),
	gauge("task_oldest_age_seconds", "Age of the queue's oldest started task; 0 if there is none.",
		func(q *stats.Queue) float64 { return q.Oldest.Seconds() }),
	gauge("queue_producers_waiting", "Callers from outside that wait for room.",
		func(q *stats.Queue) int { return q.Producers }),
	gauge("queue_size_current", "Tasks in the queue.",
		func(q *stats.Queue) int { return q.Depth }),
	gauge("queue_tasks_in_line", "Tasks in the queue that wait for a key or a group's limit.",
		func(q *stats.Queue) int { return q.InLine }),
	gauge("queue_size_max", "The most tasks ever seen in the queue; sampled.",
		func(q *stats.Queue) int { return q.PeakDepth }),
	gauge("queue_capacity", "The queue's bound for each priority; 0 if unbounded.",
		func(q *stats.Queue) int { return q.Size }),
	flag("queue_paused", "Whether the queue is paused, by itself or with the runtime.",
		func(q *stats.Queue) bool { return q.Paused }),
	flag("queue_full", "Whether some priority has no room for outside work.",
		func(q *stats.Queue) bool { return q.Full }),
	histogram("task_wait_duration_seconds", "Time from a task being ready to its start; sampled.",
		func(q *stats.Queue) stats.Histogram { return q.QueueWait }),
	histogram("task_execution_duration_seconds", "Run time of one attempt of a task; sampled.",
		func(q *stats.Queue) stats.Histogram { return q.RunTime }),
}

var levelMetrics = []metric[stats.Level]{
	gauge("priority_tasks_queued", "Tasks of the priority that have not started.",
		func(l *stats.Level) int { return l.Queued }),
	gauge("priority_tasks_suspended", "Suspended tasks that hold room at the priority.",
		func(l *stats.Level) int { return l.Suspended }),
	gauge("priority_producers_waiting", "Callers from outside that wait for room at the priority.",
		func(l *stats.Level) int { return l.Producers }),
	flag("priority_full", "Whether the priority has no room for outside work.",
		func(l *stats.Level) bool { return l.Full }),
}

// A snapshot lists only the busiest tenants and the most refused, however many there are.
var tenantMetrics = []metric[stats.Tenant]{
	counter("tenant_tasks_submitted_total", "The tenant's tasks that were accepted.",
		func(t *stats.Tenant) uint64 { return t.Submitted }),
	counter("tenant_tasks_rejected_total", "The tenant's submissions that were refused.",
		func(t *stats.Tenant) uint64 { return t.Rejected }),
	counter("tenant_tasks_shed_total", "The tenant's tasks that did not start within MaxDelay.",
		func(t *stats.Tenant) uint64 { return t.Shed }),
	counter("tenant_time_seconds_total", "Workers' time that the tenant's tasks used.",
		func(t *stats.Tenant) float64 { return t.Time.Seconds() }),
	gauge("tenant_tasks_queued", "The tenant's tasks that have not started.",
		func(t *stats.Tenant) int { return t.Queued }),
	gauge("tenant_weight", "The tenant's weight.",
		func(t *stats.Tenant) int { return t.Weight }),
	flag("tenant_full", "Whether the tenant is at a bound of its own.",
		func(t *stats.Tenant) bool { return t.Full }),
}

var workerMetrics = []metric[stats.Worker]{
	gauge("worker_cpu", "The CPU that the worker is pinned to, or -1.",
		func(w *stats.Worker) int { return w.CPU }),
	flag("worker_active", "Whether the worker is running or looking for work.",
		func(w *stats.Worker) bool { return w.Active }),
	flag("worker_retired", "Whether a resize has removed the worker.",
		func(w *stats.Worker) bool { return w.Retired }),
	counter("worker_tasks_total", "Attempts that the worker started.",
		func(w *stats.Worker) uint64 { return w.Tasks }),
	counter("worker_forks_total", "The worker's forks.",
		func(w *stats.Worker) uint64 { return w.Forks }),
	counter("worker_steals_total", "The worker's successful steals.",
		func(w *stats.Worker) uint64 { return w.Steals }),
	counter("worker_failed_steals_total", "The worker's rounds over the victims that found nothing.",
		func(w *stats.Worker) uint64 { return w.FailedSteals }),
	counter("worker_parks_total", "Times that the worker went to sleep.",
		func(w *stats.Worker) uint64 { return w.Parks }),
	counter("worker_busy_seconds_total", "Time that the worker was not asleep.",
		func(w *stats.Worker) float64 { return w.Busy.Seconds() }),
}

// A metric is one value of a T, with its name after the prefix.
type metric[T any] struct {
	name, help string
	read       func(d *prometheus.Desc, from *T, labels []string) prometheus.Metric
}

type number interface{ int | uint64 | float64 }

func scalar[T any, N number](kind prometheus.ValueType, name, help string, get func(*T) N) metric[T] {
	return metric[T]{name, help, func(d *prometheus.Desc, from *T, labels []string) prometheus.Metric {
		return prometheus.MustNewConstMetric(d, kind, float64(get(from)), labels...)
	}}
}

func counter[T any, N number](name, help string, get func(*T) N) metric[T] {
	return scalar(prometheus.CounterValue, name, help, get)
}

func gauge[T any, N number](name, help string, get func(*T) N) metric[T] {
	return scalar(prometheus.GaugeValue, name, help, get)
}

func flag[T any](name, help string, get func(*T) bool) metric[T] {
	return gauge(name, help, func(from *T) int { return export.Bit(get(from)) })
}

func histogram[T any](name, help string, get func(*T) stats.Histogram) metric[T] {
	return metric[T]{name, help, func(d *prometheus.Desc, from *T, labels []string) prometheus.Metric {
		h := get(from)
		return prometheus.MustNewConstHistogram(d, h.Count, h.Sum, cumulative(h.Buckets), labels...)
	}}
}

// The exported bounds are the powers of two between these. Each is the end of a
// [stats.Bucket], so no count is split or estimated.
const (
	firstBound = time.Duration(1) << 6  // 64 ns, about the cost of timing a task
	lastBound  = time.Duration(1) << 42 // 73 minutes
)

// cumulative returns, for each bound in seconds, the count up to it.
func cumulative(buckets []stats.Bucket) map[float64]uint64 {
	counts := map[float64]uint64{}
	var total uint64
	for bound := firstBound; bound <= lastBound; bound *= 2 {
		for ; len(buckets) > 0 && buckets[0].Max <= bound; buckets = buckets[1:] {
			total += buckets[0].Count
		}
		counts[float64(bound)/float64(time.Second)] = total
	}
	return counts
}
