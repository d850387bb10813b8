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
	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
	"github.com/pilfer/pilfer/task"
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

	// mainStripes is how many workers count the main queue's tasks without sharing a line.
	// A stripe takes 256 bytes, so a named queue has one for each core, up to namedStripes.
	namedStripes = 16
	mainStripes  = 64
)

// A Queue is a line of tasks with its own bound, weight and pause.
type Queue struct {
	// Read-only.
	engine     *Engine
	cfg        QueueConfig
	lanes      *admit.Queue[entry]
	labels     taskctx.Labels
	bareLabels context.Context // see onlyLabels
	bare       bareTask
	isMain     bool
	normal     *admit.Lane[entry] // nil but in the main queue
	directPush bool               // a bare function may go straight into normal
	plainRing  bool               // and needs only a cell of its ring, whose positions suit sampling
	stamped    bool               // every task's time of queueing is needed
	asJobs     bool               // a bare function needs a job

	hasBare prim.Bool // a bare member may be queued; see baregroup.go
	gone    bool      // it has been removed; guarded by Engine.queuesMu
	env     job.Env
	epochs  epochs
	pause   queuePause         // guarded by pauses.mu
	keys    prim.Pointer[keys] // nil until a task has a key; anyone sets it, once
	stats   metrics.Queue
}

// NewQueue adds a queue to e.
func (e *Engine) NewQueue(cfg QueueConfig) (*Queue, error) {
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	switch {
	case e.shared.Closing.Load():
		return nil, admit.ErrClosed
	case slices.ContainsFunc(e.queues, func(q *Queue) bool { return q.cfg.Name == cfg.Name }):
		return nil, fmt.Errorf("pilfer: QueueConfig.Name: a queue named %q exists already", cfg.Name)
	case len(e.queues) > MaxQueues:
		return nil, fmt.Errorf("pilfer: queue %q is one more than the limit of %d", cfg.Name, MaxQueues)
	}
	q := e.newQueue(cfg, false)
	e.queues = append(e.queues, q) // readers of the old slice never see the new element
	return q, nil
}

func (e *Engine) newQueue(cfg QueueConfig, isMain bool) *Queue {
	ring, stripes := namedRing, min(1<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)), namedStripes)
	if isMain {
		ring, stripes = mainRing, mainStripes
	}
	q := &Queue{engine: e, cfg: cfg, isMain: isMain, labels: queueLabels(e.name, cfg.Name)}
	q.lanes = e.lanes.NewQueue(admit.QueueConfig{
		Size: cfg.Size, RingSize: ring, Weight: cfg.Weight, Limit: cfg.MaxConcurrent, Unbounded: cfg.Overflow == Unbounded,
		TenantSize: cfg.TenantSize, Deferred: &e.deferred,
		TenantLabels: func(name string) *taskctx.Labels { return withLabels(&q.labels, labelTenant, name) },
	})
	q.bareLabels = onlyLabels(q.labels.Context)
	q.bare.queue, q.bare.task.Traits = q, &q.bare
	q.stats.Init(e.clock, q.depth, stripes)
	q.env = job.Env{Runtime: &e.shared, Clock: e.clock, Queue: cfg.Name, Ordered: q.lanes.Limited(), Stats: &q.stats}
	q.env.ErrClosed = job.Canceled(queueClosedError(cfg.Name))
	q.stamped = q.env.Observed() || e.policy == admit.Ageing
	q.asJobs = q.env.Observed() || cfg.MaxDelay > 0
	if isMain {
		q.normal = q.lanes.Lane(admit.Normal)
		q.directPush = cfg.Overflow != DropOldest // which cannot drop a bare member
		q.plainRing = q.directPush && !q.asJobs && !q.stamped && cfg.Size >= mainRing
	}
	q.epochs.init(q)
	e.pauses.add(q)
	return q
}

func (q *Queue) depth(withChildren bool) int {
	return q.lanes.Len(withChildren) + int(max(q.pause.exempted.Load(), 0))
}

// InLine adds delta to q's tasks that are ready but for a key or a group's limit.
func (q *Queue) InLine(delta int) {
	q.stats.InLine.Add(int64(delta))
	q.engine.inLine.Add(int64(delta))
}

// Engine returns the Engine that q belongs to.
func (q *Queue) Engine() *Engine { return q.engine }

// Env returns what q's jobs have in common.
func (q *Queue) Env() *job.Env { return &q.env }

// Clear cancels the queue's tasks that are not running, and returns how many there were.
// It counts them first, since the end of one may take others with it.
func (q *Queue) Clear() int {
	q.Hold()
	defer q.Release()
	queued, deferred := q.takeAll(), q.env.Deferred.All()
	n := len(queued)
	for _, j := range deferred {
		if j.Waiting() {
			n++
		}
	}
	// The newest go first, so that none is blamed on its dependency.
	slices.Reverse(deferred)
	defer list.Each(queued, func(e entry) { q.discard(e, context.Canceled) })
	list.Each(deferred, func(j *job.Job) { j.Stop(context.Canceled, job.UnlessRunning) })
	return n
}

// takeAll removes q's live entries from every lane.
func (q *Queue) takeAll() (taken []entry) {
	take := func(e entry) bool {
		ours := q.engine.queueOf(e) == q
		if ours {
			taken = append(taken, e)
		}
		return ours
	}
	for lane := range q.lanes.Used {
		q.sweep(lane, take)
	}
	if q.pause.exempted.Load() > 0 {
		for lane := range q.engine.exempt.Used {
			q.sweep(lane, take)
		}
	}
	return taken
}

// discard ends the task of an entry that has been removed. A periodic task that is
// dropped or shed only loses a run.
func (q *Queue) discard(e entry, err error) {
	if e.job == nil {
		q.stats.Count(nil, task.Canceled)
		if err == job.ErrDropped { //nolint:errorlint // Only an eviction passes this very value.
			q.stats.Dropped.Add(1)
		}
		e.epoch().leave(1)
		return
	}
	if e.job.EntryRemoved() {
		q.laneAt(e.laneID()).RemoveDead(1)
	}
	if (err == job.ErrDropped || err == job.ErrShed) && e.job.Periodic() { //nolint:errorlint // Likewise.
		e.job.Skip(err)
	} else {
		e.job.Stop(err, job.UnlessRunning)
	}
}

// Close refuses outside work, ends q's periodic tasks and lifts its own pause. Once
// its last task has ended, q is removed.
func (q *Queue) Close() {
	if q.env.Closed.Swap(true) {
		return
	}
	q.lanes.Close()
	q.engine.pauses.changeQueue(q, func() { q.pause.lifted = true })
	defer q.epochs.close()
	list.Each(q.env.Deferred.All(), func(j *job.Job) {
		if j.Periodic() {
			j.Stop(q.env.ErrClosed, job.UnlessRunning)
		}
	})
}

// A queueClosedError names a closed queue. It matches admit.ErrClosed, whose text speaks of the runtime.
type queueClosedError string

func (name queueClosedError) Error() string {
	return fmt.Sprintf("pilfer: queue %q is closed", string(name))
}
func (queueClosedError) Unwrap() error { return admit.ErrClosed }

// Closed returns a channel that is closed once q or its engine refuses outside work.
func (q *Queue) Closed() <-chan struct{} { return q.lanes.Door().Closed() }

// remove forgets the closed queue, whose last task has ended. Its counters stay in the totals.
func (q *Queue) remove() {
	e := q.engine
	q.takeAll() // which removes the dead too
	q.lanes.Remove()
	e.pauses.remove(q)
	var admitted uint64
	for lane := range q.lanes.Used {
		admitted += lane.Stats().Admitted
	}
	e.queuesMu.Lock()
	defer e.queuesMu.Unlock()
	e.queues = slices.DeleteFunc(slices.Clone(e.queues), func(other *Queue) bool { return other == q })
	q.gone = true
	e.gone.Absorb(&q.stats, admitted)
}
