package engine

import (
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// listedTasks is how many started tasks a snapshot lists, as package stats documents.
const listedTasks = 100

// Stats returns a snapshot.
func (e *Engine) Stats() stats.Snapshot {
	for _, q := range e.allQueues() {
		for lane := range q.Lanes.Used {
			if !lane.HasRoom() && lane.SweepIsCheap() {
				q.reclaimNow(lane) // so that dead work does not make it look full
			}
		}
	}
	s := stats.Snapshot{
		Name:          e.name,
		Started:       e.Clock.Time(0).UTC(),
		Uptime:        e.Clock.Now(),
		Closing:       e.Closing.Load(),
		Deferred:      e.Room.Len(),
		PendingTimers: e.Timers.Len(),
	}
	e.Sched.ChargeAll()
	queues := e.readQueues(&s)
	e.listTasks(&s, queues)
	listTenants(&s, queues)
	e.Sched.Stats(&s)
	return s
}

// readQueues holds queuesMu, lest a queue that is being removed count twice or not at all.
func (e *Engine) readQueues(s *stats.Snapshot) []*Queue {
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	s.Paused = e.paused && !s.Closing
	all := []*metrics.Queue{&e.gone}
	metrics.Add(s, e.gone.Read())
	s.Queues = make([]stats.Queue, len(e.queues))
	for i, q := range e.queues {
		s.Queues[i] = q.read()
		metrics.Add(s, s.Queues[i])
		all = append(all, &q.Stats)
	}
	metrics.SumHistograms(s, all)
	return e.queues
}

func (q *Queue) read() stats.Queue {
	s, bounded := q.Stats.Read(), q.cfg.Overflow != Unbounded
	s.Name, s.Paused, s.Producers = q.cfg.Name, q.Paused.Load(), q.Lanes.Door().Producers()
	if bounded {
		s.Size, s.TenantSize = q.cfg.Size, q.cfg.TenantSize
	}
	var metered time.Duration
	for lane := range q.Lanes.Used {
		l := lane.Stats()
		s.Levels = append(s.Levels, stats.Level{
			Priority: (task.Low + task.Priority(l.Level)).String(),
			Queued:   l.Queued, Suspended: l.Suspended, Producers: l.Producers, Full: l.Full && bounded,
		})
		s.Submitted += l.Admitted
		s.Full = s.Full || l.Full && bounded
		metered += l.Time
	}
	if q.engine.policy == admit.Fair {
		s.Time = metered
	}
	return s
}

// A startedTask is a task of the engine that has started and not returned.
type startedTask struct {
	task      *sched.Task
	queue     *job.Queue
	since     time.Duration
	suspended bool
	goroutine uint64 // or 0 if it is not known
}

// busy implements admit.Env.Busy.
func (e *Engine) busy() bool {
	if e.InLine.Load() > 0 {
		return true
	}
	for status := range e.Sched.Workers {
		if status.Task != nil || status.Suspended {
			return true
		}
	}
	return false
}

func (e *Engine) started(yield func(startedTask) bool) { e.scanWorkers(new(int), yield) }

// scanWorkers yields the started tasks, and counts the suspended workers.
func (e *Engine) scanWorkers(suspended *int, yield func(startedTask) bool) {
	for status := range e.Sched.Workers {
		if status.Suspended {
			*suspended++
		}
		for t := status.Task; t != nil; t = t.Caller() {
			started := startedTask{t, job.QueueOf(t), status.Since, status.Suspended, status.Goroutine}
			j := job.Of(t)
			if t.Caller() != nil {
				started.since = j.Created()
			}
			shown := started.queue != nil && started.queue.Runtime == &e.Runtime && started.since >= 0 && (j == nil || j.Running())
			if shown && !yield(started) {
				return
			}
		}
	}
	for _, target := range e.inPlace.Targets() {
		j := target.(*job.Job)
		if !yield(startedTask{task: j.Task(), queue: j.Queue(), since: j.Created()}) {
			return
		}
	}
}

func (e *Engine) listTasks(s *stats.Snapshot, queues []*Queue) {
	index := make(map[*job.Queue]*stats.Queue, len(queues))
	for i, q := range queues {
		index[&q.Queue] = &s.Queues[i]
	}
	now, oldest := e.Clock.Now(), metrics.NewTop[startedTask](listedTasks)
	var last *job.Queue
	var row *stats.Queue // of last, or nil if that is newer than queues
	e.scanWorkers(&s.SuspendedWorkers, func(t startedTask) bool {
		age := max(now-t.since, 0)
		oldest.Add(t, age)
		if t.queue != last {
			last, row = t.queue, index[t.queue]
		}
		if row != nil {
			row.Oldest = max(row.Oldest, age)
		}
		return true
	})
	for t, age := range oldest.All {
		span := t.task.Span()
		listed := stats.Task{ID: span.ID, Name: span.Name, Queue: span.Queue, Suspended: t.suspended, Age: age, Goroutine: t.goroutine}
		if j := job.Of(t.task); j != nil && j.Tenant() != nil {
			listed.Tenant = j.Tenant().Name
		}
		s.Running = append(s.Running, listed)
	}
}

func listTenants(s *stats.Snapshot, queues []*Queue) {
	var leaders []admit.Leader
	for _, q := range queues {
		leaders = q.Lanes.AppendLeaders(leaders, q.cfg.Name)
	}
	s.Tenants = admit.Overall(leaders)
}
