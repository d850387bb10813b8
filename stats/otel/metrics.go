package otel

import (
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/internal/export"
)

var runtimeMetrics = []reading[stats.Snapshot]{
	{gauge, "pilfer.uptime", "s", "Time since the runtime started.",
		func(s *stats.Snapshot) float64 { return s.Uptime.Seconds() }},
	{gauge, "pilfer.closing", "", "1 once shutdown has begun.",
		func(s *stats.Snapshot) float64 { return float64(export.Bit(s.Closing)) }},
	{amount, "pilfer.tasks.deferred", "{task}", "Tasks that wait for a time, a dependency, a key or a group's limit.",
		func(s *stats.Snapshot) float64 { return float64(s.Deferred) }},
	{amount, "pilfer.timers.pending", "{timer}", "Delays, backoffs and timeouts in the timer wheel.",
		func(s *stats.Snapshot) float64 { return float64(s.PendingTimers) }},
	{amount, "pilfer.workers.active", "{worker}", "Workers that run or look for work, with a slot or without.",
		func(s *stats.Snapshot) float64 { return float64(s.ActiveWorkers) }},
	{amount, "pilfer.workers.idle", "{worker}", "Workers that have no work.",
		func(s *stats.Snapshot) float64 { return float64(s.IdleWorkers) }},
	{amount, "pilfer.workers.suspended", "{worker}", "Started tasks and halves that wait with their slot lent.",
		func(s *stats.Snapshot) float64 { return float64(s.SuspendedWorkers) }},
	{amount, "pilfer.workers.blocked", "{worker}", "Suspended workers that blocked without saying so, and were replaced.",
		func(s *stats.Snapshot) float64 { return float64(s.BlockedWorkers) }},
	{counter, "pilfer.workers.busy", "s", "Time that workers were not asleep.",
		func(s *stats.Snapshot) float64 { return s.Busy.Seconds() }},
	{counter, "pilfer.forks", "{fork}", "Forks, stolen or not.",
		func(s *stats.Snapshot) float64 { return float64(s.Forks) }},
	{counter, "pilfer.steals", "{steal}", "Successful steals.",
		func(s *stats.Snapshot) float64 { return float64(s.Steals) }},
	{counter, "pilfer.parks", "{park}", "Times that a worker went to sleep.",
		func(s *stats.Snapshot) float64 { return float64(s.Parks) }},
}

var queueMetrics = []reading[stats.Queue]{
	{counter, "pilfer.tasks.submitted", "{task}", "Tasks accepted.",
		func(q *stats.Queue) float64 { return float64(q.Submitted) }},
	{counter, "pilfer.tasks.rejected", "{task}", "Submissions refused.",
		func(q *stats.Queue) float64 { return float64(q.Rejected) }},
	{counter, "pilfer.tasks.completed", "{task}", "Tasks that ended without an error.",
		func(q *stats.Queue) float64 { return float64(q.Completed) }},
	{counter, "pilfer.tasks.failed", "{task}", "Tasks that ended by an error, a panic or Goexit.",
		func(q *stats.Queue) float64 { return float64(q.Failed) }},
	{counter, "pilfer.tasks.canceled", "{task}", "Tasks that ended canceled.",
		func(q *stats.Queue) float64 { return float64(q.Canceled) }},
	{counter, "pilfer.tasks.timed_out", "{task}", "Tasks that ended with an error after their timeout.",
		func(q *stats.Queue) float64 { return float64(q.TimedOut) }},
	{counter, "pilfer.tasks.retried", "{task}", "Attempts after a task's first.",
		func(q *stats.Queue) float64 { return float64(q.Retried) }},
	{counter, "pilfer.tasks.panicked", "{task}", "Failed tasks that panicked.",
		func(q *stats.Queue) float64 { return float64(q.Panicked) }},
	{counter, "pilfer.tasks.dropped", "{task}", "Canceled tasks that were dropped to make room.",
		func(q *stats.Queue) float64 { return float64(q.Dropped) }},
	{counter, "pilfer.tasks.shed", "{task}", "Canceled tasks that did not start within MaxDelay.",
		func(q *stats.Queue) float64 { return float64(q.Shed) }},
	{counter, "pilfer.tasks.expired", "{task}", "Canceled tasks whose context's deadline passed.",
		func(q *stats.Queue) float64 { return float64(q.Expired) }},
	{counter, "pilfer.queue.time", "s", "Workers' time that the queue's tasks used.",
		func(q *stats.Queue) float64 { return q.Time.Seconds() }},
	{gauge, "pilfer.queue.oldest", "s", "Age of the queue's oldest started task; 0 if there is none.",
		func(q *stats.Queue) float64 { return q.Oldest.Seconds() }},
	{amount, "pilfer.queue.depth", "{task}", "Tasks in the queue.",
		func(q *stats.Queue) float64 { return float64(q.Depth) }},
	{amount, "pilfer.queue.in_line", "{task}", "Tasks in the queue that wait for a key or a group's limit.",
		func(q *stats.Queue) float64 { return float64(q.InLine) }},
	{gauge, "pilfer.queue.size", "{task}", "The queue's bound for each priority; 0 if unbounded.",
		func(q *stats.Queue) float64 { return float64(q.Size) }},
	{gauge, "pilfer.queue.paused", "", "1 while the queue is paused, by itself or with the runtime.",
		func(q *stats.Queue) float64 { return float64(export.Bit(q.Paused)) }},
}

var levelMetrics = []reading[stats.Level]{
	{amount, "pilfer.priority.queued", "{task}", "Tasks of the priority that have not started.",
		func(l *stats.Level) float64 { return float64(l.Queued) }},
	{amount, "pilfer.priority.suspended", "{task}", "Suspended tasks that hold room at the priority.",
		func(l *stats.Level) float64 { return float64(l.Suspended) }},
	{amount, "pilfer.priority.producers", "{producer}", "Callers from outside that wait for room at the priority.",
		func(l *stats.Level) float64 { return float64(l.Producers) }},
	{gauge, "pilfer.priority.full", "", "1 while the priority has no room for outside work.",
		func(l *stats.Level) float64 { return float64(export.Bit(l.Full)) }},
}

// A snapshot lists only the busiest tenants and the most refused, however many there are.
var tenantMetrics = []reading[stats.Tenant]{
	{counter, "pilfer.tenant.submitted", "{task}", "The tenant's tasks that were accepted.",
		func(t *stats.Tenant) float64 { return float64(t.Submitted) }},
	{counter, "pilfer.tenant.rejected", "{task}", "The tenant's submissions that were refused.",
		func(t *stats.Tenant) float64 { return float64(t.Rejected) }},
	{counter, "pilfer.tenant.shed", "{task}", "The tenant's tasks that did not start within MaxDelay.",
		func(t *stats.Tenant) float64 { return float64(t.Shed) }},
	{counter, "pilfer.tenant.time", "s", "Workers' time that the tenant's tasks used.",
		func(t *stats.Tenant) float64 { return t.Time.Seconds() }},
	{amount, "pilfer.tenant.queued", "{task}", "The tenant's tasks that have not started.",
		func(t *stats.Tenant) float64 { return float64(t.Queued) }},
	{gauge, "pilfer.tenant.full", "", "1 while the tenant is at a bound of its own.",
		func(t *stats.Tenant) float64 { return float64(export.Bit(t.Full)) }},
}
