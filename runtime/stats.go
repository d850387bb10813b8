package runtime

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/meter"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// books are a queue's statistics. Anyone adds to them. Tasks accepted straight
// into a lane are not counted here: the lane's position counts them for free.
type books struct {
	// completed is striped by slot in the main queue. A named queue has one
	// stripe, since its tasks share a cohort's counter anyway.
	completed []stats.Counter

	accepted, rejected, retried stats.Counter
	failed, canceled, timedOut  stats.Counter
	panicked, dropped           stats.Counter
	peak                        atomic.Int64
	sampler                     sampler
	queueWait, runTime          meter.Recorder
}

// stripes is a power of two. Beyond this many workers some share a counter.
const stripes = 64

func (b *books) init(striped bool) {
	b.completed = make([]stats.Counter, 1)
	if striped {
		b.completed = make([]stats.Counter, stripes)
	}
}

// completedBy returns the stripe for w.
func (b *books) completedBy(w *sched.Worker) *stats.Counter {
	return &b.completed[w.Slot()&(len(b.completed)-1)]
}

// end counts an outcome. Only a canceled task may end without a worker.
func (b *books) end(w *sched.Worker, outcome task.Outcome) {
	switch outcome {
	case task.Completed:
		b.completedBy(w).Add(1)
	case task.TimedOut:
		b.timedOut.Add(1)
	case task.Failed:
		b.failed.Add(1)
	default:
		b.canceled.Add(1)
	}
}

// notePeak returns q's depth, and remembers the highest.
func (q *Queue) notePeak() int {
	depth := int64(q.lanes.Len())
	for peak := q.books.peak.Load(); depth > peak && !q.books.peak.CompareAndSwap(peak, depth); {
		peak = q.books.peak.Load()
	}
	return int(depth)
}

func (q *Queue) stats() stats.Queue {
	b := &q.books
	s := stats.Queue{
		Name:      q.cfg.Name,
		Dropped:   b.dropped.Load(),
		Panicked:  b.panicked.Load(),
		Failed:    b.failed.Load(),
		Canceled:  b.canceled.Load(),
		TimedOut:  b.timedOut.Load(),
		Rejected:  b.rejected.Load(),
		Retried:   b.retried.Load(),
		Depth:     q.notePeak(),
		PeakDepth: int(b.peak.Load()),
		QueueWait: meter.Sum(&b.queueWait),
		RunTime:   meter.Sum(&b.runTime),
	}
	for i := range b.completed {
		s.Completed += b.completed[i].Load()
	}
	// Submissions are read last, so that the outcomes never exceed them.
	admitted, full := q.lanes.Stats()
	s.Submitted = admitted + b.accepted.Load()
	if q.cfg.Overflow != Unbounded {
		s.Size, s.Full = q.cfg.Size, full
	}
	return s
}

// Stats returns the runtime's statistics. It takes a few microseconds, and does
// not stop the workers.
func (rt *Runtime) Stats() stats.Snapshot {
	queues := rt.allQueues()
	s := stats.Snapshot{
		Name:          rt.cfg.Name,
		Uptime:        rt.clock.Now(),
		Closing:       rt.life.closing.Load(),
		Deferred:      rt.deferred.bound.Len(),
		PendingTimers: rt.timers.Len(),
		Queues:        make([]stats.Queue, len(queues)),
	}
	var waits, runs []*meter.Recorder
	for i, queue := range queues {
		q := queue.stats()
		s.Queues[i] = q
		s.Submitted += q.Submitted
		s.Completed += q.Completed
		s.Failed += q.Failed
		s.Canceled += q.Canceled
		s.TimedOut += q.TimedOut
		s.Rejected += q.Rejected
		s.Retried += q.Retried
		s.Panicked += q.Panicked
		s.Dropped += q.Dropped
		s.Depth += q.Depth
		s.PeakDepth = max(s.PeakDepth, q.PeakDepth)
		waits, runs = append(waits, &queue.books.queueWait), append(runs, &queue.books.runTime)
	}
	s.QueueWait, s.RunTime = meter.Sum(waits...), meter.Sum(runs...)

	p := &rt.pauses
	p.mu.Lock()
	s.Paused = p.all && !p.lifted
	for i, q := range queues {
		s.Queues[i].Paused = p.paused(q)
	}
	p.mu.Unlock()

	rt.sched.Stats(&s)
	return s
}
