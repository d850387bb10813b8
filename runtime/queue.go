package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/mpmc"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// An Executor is where tasks are submitted: a *[Runtime], or a named *[Queue].
type Executor interface {
	queue() *Queue
}

// QueueConfig is the settings of a [Queue]. A zero field takes its default.
type QueueConfig struct {
	_ [0]func()

	// Name is required, and unique within the runtime, whose own queue is "default".
	Name string `json:"name"`

	// Size bounds the tasks that wait to start, for each priority. The default
	// is the runtime's QueueSize.
	Size int `json:"size,omitempty"`

	// Weight, from 1 (the default) to 1,000, is the queue's share of the starts
	// at each priority. The runtime's own queue has weight 1.
	Weight int `json:"weight,omitempty"`

	// MaxConcurrent, unless zero, bounds the tasks that have started and not
	// returned, those that wait included. With 1 the queue is serial: its tasks
	// of equal priority run in order, and none may wait for a later one.
	MaxConcurrent int `json:"maxConcurrent,omitempty"`

	// Overflow says what becomes of a task when the queue is full.
	Overflow Overflow `json:"overflow,omitempty"`
}

const (
	mainQueue = "default"

	// A worker looks at every queue that has been used before it sleeps, at a few
	// nanoseconds each. maxQueues keeps that below the cost of sleeping.
	maxQueues = 1024

	// A queue takes its weight in turns in a row, so this bounds the others' wait.
	maxWeight = 1000

	maxConcurrent = 1 << 30
)

// A Queue is a named line of tasks with its own bound, weight and pause, served
// by its runtime's workers. It lasts as long as the runtime.
type Queue struct {
	// Read-only.
	rt     *Runtime
	cfg    QueueConfig
	lanes  *admit.Queue[entry]
	shared taskctx.Shared
	bare   bareTask

	// express is the ring of the Normal lane, if Go may push a plain entry
	// straight into it. The first Go sets it.
	express atomic.Pointer[mpmc.Ring[entry]]

	cohort  atomic.Pointer[cohort] // nil in the main queue; replaced under flushMu
	flushMu sync.Mutex

	pause queuePause // guarded by pauses.mu
	books books
}

// NewQueue adds a queue to rt. A runtime has at most 1,024.
func (rt *Runtime) NewQueue(cfg QueueConfig) (*Queue, error) {
	check := checker{of: "QueueConfig"}
	if cfg.Name == "" {
		check.field("Name", errors.New("a queue needs a name"))
	}
	check.text("Name", cfg.Name)
	check.count("Size", cfg.Size, maxQueueSize)
	check.count("Weight", cfg.Weight, maxWeight)
	check.count("MaxConcurrent", cfg.MaxConcurrent, maxConcurrent)
	check.field("Overflow", overflows.Check(cfg.Overflow))
	if check.err != nil {
		return nil, check.err
	}
	setDefault(&cfg.Size, rt.cfg.QueueSize)
	setDefault(&cfg.Weight, 1)

	rt.queuesMu.Lock()
	defer rt.queuesMu.Unlock()
	switch {
	case rt.life.closing.Load():
		return nil, ErrClosed
	case slices.ContainsFunc(rt.queues, func(q *Queue) bool { return q.cfg.Name == cfg.Name }):
		return nil, fmt.Errorf("pilfer: QueueConfig.Name: a queue named %q exists already", cfg.Name)
	case len(rt.queues) > maxQueues:
		return nil, fmt.Errorf("pilfer: queue %q is one more than the limit of %d", cfg.Name, maxQueues)
	}
	q := rt.newQueue(cfg)
	q.cohort.Store(newCohort(q, 1))
	rt.queues = append(rt.queues, q)
	return q, nil
}

func (rt *Runtime) newQueue(cfg QueueConfig) *Queue {
	q := &Queue{rt: rt, cfg: cfg, lanes: rt.lanes.NewQueue(cfg.Size, cfg.Weight, cfg.MaxConcurrent)}
	q.bare.q = q
	q.shared = taskctx.Shared{
		Abort:  rt.life.aborted,
		Labels: pprof.WithLabels(context.Background(), pprof.Labels(labelRuntime, rt.cfg.Name, labelQueue, cfg.Name)),
	}
	q.books.init(cfg.Name == mainQueue)
	rt.pauses.add(q)
	return q
}

func (q *Queue) queue() *Queue { return q }

// Name returns the queue's name.
func (q *Queue) Name() string { return q.cfg.Name }

// Clear cancels the queue's tasks that are not running, those that wait for a
// time or a dependency included, and returns how many there were.
func (q *Queue) Clear() int {
	q.rt.hold()
	defer q.rt.release()
	n := 0
	// Deferred tasks go first, or canceling one's dependency would hide it from the count.
	entries := q.rt.deferred.entriesOf(q)
	each(append(entries, q.lanes.Clear()...), func(e entry) {
		if q.discard(e, context.Canceled) {
			n++
		}
	})
	return n
}

// request says what a producer does if q is full.
func (q *Queue) request(ctx context.Context, try bool) admit.Request {
	r := admit.Request{
		Ctx:   ctx,
		Try:   try,
		Force: q.cfg.Overflow == Unbounded,
		Evict: q.cfg.Overflow == DropOldest,
	}
	if q.cfg.Overflow == Wait {
		r.MaxWait = admit.Forever
	}
	return r
}

// push has e accepted into lane, or returns why not.
func (q *Queue) push(lane *admit.Lane[entry], e entry, r admit.Request) error {
	if ring := lane.Ring(); ring != nil && ring.TryPush(e) {
		q.notify()
		return nil
	}
	q.notePeak()
	if r.Evict {
		q.rt.hold()
		defer q.rt.release()
	}
	oldest, evicted, err := lane.Admit(e, r)
	if evicted {
		q.drop(oldest)
	}
	return err
}

// drop ends a task that was removed to make room.
func (q *Queue) drop(e entry) {
	ended := true // as it has if its observer calls Goexit
	defer func() {
		if ended {
			q.books.dropped.Add(1)
		}
	}()
	ended = q.discard(e, errDropped)
}

// notify follows a push into a ring.
func (q *Queue) notify() {
	if q.rt.sched.NeedsWake() {
		q.wake()
	}
}

func (q *Queue) wake() {
	q.books.sampler.restart() // a worker has had time to sleep, so any burst is over
	q.rt.sched.Notify()
}

// hold charges a suspended task to the lane it came from. As many as there are
// workers go free, as they would if they had blocked and kept their workers.
func (q *Queue) hold(level, delta int) { q.lanes.Lane(level).Hold(delta, int(q.rt.workers.Load())) }
