// Package metrics counts what becomes of each queue's tasks, times a sample of
// them, and lists those that run. No scheduling decision depends on it.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// Queue is a queue's statistics. Anyone adds to them.
type Queue struct {
	// Read-only.
	clock     prim.Clock
	depth     func(withChildren bool) int
	completed []stats.Counter // striped by slot

	// Accepted leaves out the tasks accepted straight into a lane, which counts them for free.
	Accepted, Rejected, Retried      stats.Counter
	Panicked, Dropped, Shed, Expired stats.Counter

	// InLine is the tasks that are ready but for a key or a group's limit.
	InLine atomic.Int64

	failed, canceled, timedOut stats.Counter
	peak, time                 atomic.Int64
	sampler                    sampler
	queueWait, runTime         Recorder
}

// Init readies q for a queue whose depth the function returns. Up to stripes
// workers, a power of two, count their completed tasks without sharing a line.
func (q *Queue) Init(c prim.Clock, depth func(withChildren bool) int, stripes int) {
	q.clock, q.depth, q.completed = c, depth, make([]stats.Counter, stripes)
}

// CompletedBy returns the counter of completed tasks for w.
func (q *Queue) CompletedBy(w *sched.Worker) *stats.Counter {
	return &q.completed[w.Home()&(len(q.completed)-1)]
}

// Count counts an outcome. Only a completed task needs its Worker.
func (q *Queue) Count(w *sched.Worker, outcome task.Outcome) {
	switch outcome {
	case task.Completed:
		q.CompletedBy(w).Add(1)
	case task.TimedOut:
		q.timedOut.Add(1)
	case task.Failed:
		q.failed.Add(1)
	default:
		q.canceled.Add(1)
	}
}

// AddTime counts workers' time that is no part of a task's own attempt.
func (q *Queue) AddTime(d time.Duration) { q.time.Add(int64(d)) }

// NotePeak returns the depth, and remembers the highest.
func (q *Queue) NotePeak() int { return q.notePeak(q.backlog(true)) }

func (q *Queue) inLine() int { return int(max(q.InLine.Load(), 0)) }

func (q *Queue) backlog(withChildren bool) int { return q.depth(withChildren) + q.inLine() }

func (q *Queue) notePeak(n int) int {
	depth := int64(n)
	for peak := q.peak.Load(); depth > peak && !q.peak.CompareAndSwap(peak, depth); {
		peak = q.peak.Load()
	}
	return int(depth)
}

// Read returns the counters, but for the tasks that the lanes have counted. A part
// is read before its whole, and outcomes before submissions, so neither exceeds the other.
func (q *Queue) Read() stats.Queue {
	s := stats.Queue{
		Dropped:   q.Dropped.Load(),
		Shed:      q.Shed.Load(),
		Expired:   q.Expired.Load(),
		Panicked:  q.Panicked.Load(),
		Failed:    q.failed.Load(),
		Canceled:  q.canceled.Load(),
		TimedOut:  q.timedOut.Load(),
		Rejected:  q.Rejected.Load(),
		Retried:   q.Retried.Load(),
		Depth:     q.NotePeak(),
		InLine:    q.inLine(),
		PeakDepth: int(q.peak.Load()),
		Time:      time.Duration(q.time.Load()),
		QueueWait: Sum(&q.queueWait),
		RunTime:   Sum(&q.runTime),
	}
	for i := range q.completed {
		s.Completed += q.completed[i].Load()
	}
	s.Submitted, s.InLine = q.Accepted.Load(), min(s.InLine, s.Depth)
	return s
}

// Absorb adds the statistics of a queue that is gone, whose lanes admitted so many.
func (q *Queue) Absorb(gone *Queue, admitted uint64) {
	s := gone.Read()
	for counter, n := range map[*stats.Counter]uint64{
		&q.Accepted: s.Submitted + admitted, &q.Rejected: s.Rejected, &q.Retried: s.Retried,
		&q.Panicked: s.Panicked, &q.Dropped: s.Dropped, &q.Shed: s.Shed, &q.Expired: s.Expired,
		&q.completed[0]: s.Completed, &q.failed: s.Failed, &q.canceled: s.Canceled, &q.timedOut: s.TimedOut,
	} {
		counter.Add(n)
	}
	q.peak.Store(max(q.peak.Load(), int64(s.PeakDepth)))
	q.queueWait.Absorb(&gone.queueWait)
	q.runTime.Absorb(&gone.runTime)
}

// Add adds a queue's counters to the totals of s.
func Add(s *stats.Snapshot, q stats.Queue) {
	s.Submitted += q.Submitted
	s.Completed += q.Completed
	s.Failed += q.Failed
	s.Canceled += q.Canceled
	s.TimedOut += q.TimedOut
	s.Rejected += q.Rejected
	s.Retried += q.Retried
	s.Panicked += q.Panicked
	s.Dropped += q.Dropped
	s.Shed += q.Shed
	s.Expired += q.Expired
	s.Depth += q.Depth
	s.InLine += q.InLine
	s.Producers += q.Producers
	s.PeakDepth = max(s.PeakDepth, q.PeakDepth)
}

// SumHistograms sets the histograms of s to the sums of those of queues.
func SumHistograms(s *stats.Snapshot, queues []*Queue) {
	var waits, runs []*Recorder
	for _, q := range queues {
		waits, runs = append(waits, &q.queueWait), append(runs, &q.runTime)
	}
	s.QueueWait, s.RunTime = Sum(waits...), Sum(runs...)
}
