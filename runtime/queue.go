package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilfer/pilfer/internal/engine"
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

	// Size bounds the tasks that wait to start, for each priority. Started tasks that
	// block or wait count too, beyond one for each worker. The default is the runtime's
	// QueueSize.
	Size int `json:"size,omitempty"`

	// Weight, from 1 (the default) to 1,000, is the queue's share of the starts
	// at each priority, or under Fair of the time. The runtime's own queue has weight 1.
	Weight int `json:"weight,omitempty"`

	// MaxConcurrent, unless zero, bounds the tasks that have started and not
	// returned, those that wait included. With 1 the queue is serial: its tasks
	// of equal priority and tenant run in order, and one that waits for a later one
	// gets ErrDeadlock.
	MaxConcurrent int `json:"maxConcurrent,omitempty"`

	// Overflow says what becomes of a task when the queue is full.
	Overflow Overflow `json:"overflow,omitempty"`

	// MaxDelay, unless zero, sheds load: a task from outside that has been ready for
	// so long, and has not started, ends with task.ErrShed. A task that a task
	// submitted or waits for is never shed. A task is not ready while it waits for room,
	// a time or a dependency, but it is during a pause and in its key's line. A
	// function given to Go that is shed is never called. MaxDelay makes Go as costly
	// as Submit.
	MaxDelay Duration `json:"maxDelay,omitempty"`

	// TenantSize bounds each tenant's tasks, for each priority, as Size does the queue's.
	// The default is an eighth of Size and at least 1. A tenant may also have 16 times as
	// many tasks that wait for a time, a dependency or a key, up to an eighth of
	// Config.MaxDeferred. Tasks without a tenant have no such bounds. See task.WithTenant.
	TenantSize int `json:"tenantSize,omitempty"`
}

const (
	mainQueue = "default"

	// A queue takes its weight in turns in a row, so this bounds the others' wait.
	maxWeight = 1000

	maxConcurrent = 1 << 30

	// tenantsToFill is how many flooding tenants it takes, by default, to fill a queue.
	tenantsToFill = 8
)

// A Queue is a named line of tasks with its own bound, weight and pause, served
// by its runtime's workers.
type Queue struct{ q *engine.Queue }

// NewQueue adds a queue to rt. A runtime has at most 1,024 at a time.
func (rt *Runtime) NewQueue(cfg QueueConfig) (*Queue, error) {
	check := checker{of: "QueueConfig"}
	if cfg.Name == "" {
		check.field("Name", errors.New("a queue needs a name"))
	}
	check.text("Name", cfg.Name)
	check.count("Size", cfg.Size, maxQueueSize)
	check.count("TenantSize", cfg.TenantSize, maxQueueSize)
	check.count("Weight", cfg.Weight, maxWeight)
	check.count("MaxConcurrent", cfg.MaxConcurrent, maxConcurrent)
	check.duration("MaxDelay", cfg.MaxDelay)
	check.field("Overflow", overflows.Check(cfg.Overflow))
	if check.err != nil {
		return nil, check.err
	}
	q, err := rt.engine.NewQueue(cfg.engineConfig(rt.queueSize))
	if err != nil {
		return nil, err
	}
	return &Queue{q}, nil
}

func (c QueueConfig) engineConfig(defaultSize int) engine.QueueConfig {
	size := cmp.Or(c.Size, defaultSize)
	return engine.QueueConfig{
		Name: c.Name, Size: size, TenantSize: cmp.Or(c.TenantSize, max(size/tenantsToFill, 1)), Weight: cmp.Or(c.Weight, 1),
		MaxConcurrent: c.MaxConcurrent, Overflow: engine.Overflow(c.Overflow), MaxDelay: time.Duration(c.MaxDelay),
	}
}

func (q *Queue) queue() *Queue { return q }

// Name returns the queue's name.
func (q *Queue) Name() string { return q.q.Name }

// Go is [Runtime.Go] for q.
func (q *Queue) Go(ctx context.Context, fn func()) error {
	if ctx == nil || fn == nil {
		return nilArgument(ctx)
	}
	return q.q.Go(ctx, fn, false)
}

// TryGo is [Runtime.TryGo] for q.
func (q *Queue) TryGo(fn func()) error {
	if fn == nil {
		return ErrNilFunc
	}
	return q.q.Go(context.Background(), fn, true)
}

// GoBatch is [Runtime.GoBatch] for q.
func (q *Queue) GoBatch(ctx context.Context, fns []func()) (int, error) {
	if ctx == nil {
		return 0, errNilContext
	}
	for i, fn := range fns {
		if fn == nil {
			return 0, fmt.Errorf("%w at index %d", ErrNilFunc, i)
		}
	}
	return q.q.GoBatch(ctx, fns)
}

// Pause is [Runtime.Pause] for q alone.
func (q *Queue) Pause() { q.q.SetPaused(true) }

// Resume undoes [Queue.Pause].
func (q *Queue) Resume() { q.q.SetPaused(false) }

// Clear cancels the queue's tasks that are not running, those that wait for a
// time or a dependency included, and returns how many there were.
func (q *Queue) Clear() int { return q.q.Clear() }

// Flush waits until every task that q accepted before the call has ended,
// periodic ones aside, or returns ctx's error. That includes the tasks of producers
// that were then waiting for room in q.
//
// A task that calls it lends its worker. Meanwhile no pause holds up q, later tasks
// included, or what the awaited tasks depend on. One of q's own gets [ErrInsideTask].
func (q *Queue) Flush(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	return q.q.Flush(ctx)
}

// Close refuses work from outside with [ErrClosed], ends the queue's periodic tasks
// and lifts its own pause. It does not wait, and returns nil however often it is called.
//
// The tasks that were accepted still run, and the runtime's tasks may add more. Once
// none is left, the queue is gone and its name is free. Flush waits for that.
func (q *Queue) Close() error {
	q.q.Close()
	return nil
}
