package engine

import (
	"context"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"time"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// Overflow says what becomes of an outside task when its queue is full.
type Overflow int

// The Overflows, which package runtime documents and declares in the same order.
const (
	Wait Overflow = iota
	Refuse
	DropOldest
	Unbounded
)

// QueueConfig is the settings of a Queue.
type QueueConfig struct {
	Name                                    string
	Size, TenantSize, Weight, MaxConcurrent int
	Overflow                                Overflow
	MaxDelay                                time.Duration
}

const (
	// MaxQueues bounds the named queues. Each is a row of every snapshot.
	MaxQueues = 1024

	// A cell of a ring takes 40 bytes. The main queue's 160 KB stay in a core's L2
	// cache, and a named queue's keep an idle one small.
	mainRing  = 4096
	namedRing = 64

	// So many workers count a queue's completed tasks without sharing a cache line. A
	// stripe takes 256 bytes, so a named queue has one for each core, up to namedStripes.
	mainStripes  = 64
	namedStripes = 16
)

// A Queue is a line of tasks with its own bound, weight and pause.
type Queue struct {
	// Read-only.
	engine    *Engine
	cfg       QueueConfig
	direct    *admit.Lane[entry] // where a task without a job may go straight in, or nil
	plainRing bool               // and needs only a cell of its ring, whose positions suit sampling
	asJobs    bool               // a bare function needs a job

	// Guarded by Engine.queuesMu.
	gone   bool // it has been removed
	paused bool // by Queue.SetPaused

	job.Queue
}

type entry = job.Entry

// NewQueue adds a queue to e.
func (e *Engine) NewQueue(cfg QueueConfig) (*Queue, error) {
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	switch {
	case e.Closing.Load():
		return nil, admit.ErrClosed
	case slices.ContainsFunc(e.queues, func(q *Queue) bool { return q.cfg.Name == cfg.Name }):
		return nil, fmt.Errorf("pilfer: QueueConfig.Name: a queue named %q exists already", cfg.Name)
	case len(e.queues) > MaxQueues:
		return nil, fmt.Errorf("pilfer: queue %q is one more than the limit of %d", cfg.Name, MaxQueues)
	}
	q := e.newQueue(cfg, namedRing, min(1<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)), namedStripes))
	q.applyPause()
	e.queues = append(e.queues, q) // readers of the old slice never see the new element
	return q, nil
}

func (e *Engine) newQueue(cfg QueueConfig, ring, stripes int) *Queue {
	q := &Queue{engine: e, cfg: cfg, asJobs: e.Observed() || cfg.MaxDelay > 0}
	q.Runtime, q.Name, q.Labels, q.MaxDelay = &e.Runtime, cfg.Name, queueLabels(e.name, cfg.Name), cfg.MaxDelay
	q.Stamped, q.ErrClosed, q.Remove = e.Observed() || e.policy == admit.Ageing, job.Canceled(queueClosedError(cfg.Name)), q.remove
	q.Lanes = e.lanes.NewQueue(admit.QueueConfig{
		Size: cfg.Size, RingSize: ring, Weight: cfg.Weight, Limit: cfg.MaxConcurrent, Unbounded: cfg.Overflow == Unbounded,
		TenantSize: cfg.TenantSize, Deferred: &e.Room,
		TenantLabels: func(name string) *taskctx.Labels { return withLabels(&q.Labels, labelTenant, name) },
	})
	q.Keys.Init(&e.bounds, cfg.Size)
	q.Stats.Init(e.Clock, q.Depth, stripes)
	if q.Start(); q.IsMain() && cfg.Overflow != DropOldest { // which cannot drop a bare member
		q.direct = q.Lanes.Lane(admit.Normal)
		q.plainRing = !q.asJobs && !q.Stamped && cfg.Size >= mainRing
	}
	return q
}

func (q *Queue) allDeferred() []*job.Job { return append(q.Deferred(true), q.Deferred(false)...) }

// stopAll cancels those of jobs that are not running. The newest go first, so that none is
// blamed on its dependency.
func stopAll(jobs []*job.Job, err error) {
	slices.Reverse(jobs)
	list.Each(jobs, func(j *job.Job) { j.Stop(err, job.UnlessRunning) })
}

// Clear cancels the queue's tasks that are not running, and returns how many there were.
// It counts them first, since the end of one may take others with it.
func (q *Queue) Clear() int {
	q.Runtime.Hold()
	defer q.Runtime.Release()
	queued, deferred := q.TakeAll(), q.allDeferred()
	n := len(queued)
	for _, j := range deferred {
		if j.Waiting() {
			n++
		}
	}
	defer list.Each(queued, func(e entry) { q.Discard(e, context.Canceled) })
	stopAll(deferred, context.Canceled)
	return n
}

// Close refuses outside work, ends q's periodic tasks and lifts its own pause. Once
// its last task has ended, q is removed.
func (q *Queue) Close() {
	if q.Closed.Swap(true) {
		return
	}
	q.RefuseOutsiders()
	q.SetPaused(false)
	defer q.EndEpochs()
	stopAll(q.Deferred(true), q.ErrClosed)
}

// A queueClosedError names a closed queue. It matches admit.ErrClosed, whose text speaks of the runtime.
type queueClosedError string

func (name queueClosedError) Error() string {
	return fmt.Sprintf("pilfer: queue %q is closed", string(name))
}
func (queueClosedError) Unwrap() error { return admit.ErrClosed }

// remove forgets the closed queue, whose last task has ended. Its counters stay in the totals.
func (q *Queue) remove() {
	e := q.engine
	q.TakeAll() // which removes the dead too
	q.Lanes.Remove()
	var admitted uint64
	for lane := range q.Lanes.Used {
		admitted += lane.Stats().Admitted
	}
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	e.queues = slices.DeleteFunc(slices.Clone(e.queues), func(other *Queue) bool { return other == q })
	q.gone = true
	e.gone.Absorb(&q.Stats, admitted)
}
