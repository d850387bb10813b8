package task

import (
	"fmt"
	"time"

	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/spec"
)

// An Option changes how a task is run. One that makes no sense makes the
// submission fail, with an error that names it. Options may be reused; of two of
// a kind the later wins, except that dependencies add up. The zero Option does nothing.
type Option spec.Option

func invalid(option string, err error) Option {
	return Option(spec.Invalid(fmt.Errorf("pilfer: task.%s: %w", option, err)))
}

// WithName names the task in profiles, traces, timelines and events.
func WithName(name string) Option {
	return Option(spec.With(spec.SetName, name, 0))
}

// WithPriority sets the task's priority, which its forks inherit.
func WithPriority(p Priority) Option {
	if err := priorities.Check(p); err != nil {
		return invalid("WithPriority", err)
	}
	return Option(spec.With(spec.SetPriority, "", p))
}

// The limits of [WithTenant] and [WithKey], whose strings often come from clients.
const (
	maxTenantBytes = 256
	maxKeyBytes    = 1024
	maxWeight      = 1000
)

// WithTenant runs the task for a tenant, whose name has 1 to 256 bytes, with a weight
// from 1 to 1,000. Within a queue and priority, tenants share the workers' time by
// weight, under every policy; the tasks without one count as one more, of weight 1.
//
// A tenant needs no registering, and is forgotten a minute after its last task. Its
// tasks' forks and children are charged to it. The latest weight given holds.
func WithTenant(name string, weight int) Option {
	if name == "" || len(name) > maxTenantBytes {
		return invalid("WithTenant", badLength("name", name, maxTenantBytes))
	}
	if weight < 1 || weight > maxWeight {
		return invalid("WithTenant", fmt.Errorf("weight %d is outside the range 1 to %d", weight, maxWeight))
	}
	return Option(spec.With(spec.SetTenant, name, weight))
}

// WithKey has the task run after all that its queue accepted before with the same
// key, of 1 to 1,024 bytes, and never beside one of them. Tasks that wait for a key
// hold up no other key and no worker.
//
// A task keeps its key through its retries, and the next runs although it has failed
// or been canceled. But if the runtime sheds or drops it, or a shutdown ends it before
// it is due, those that wait behind it end with it. A task that waits for a later one
// with its own key gets runtime.ErrDeadlock. A task with a key cannot have a period.
func WithKey(key string) Option {
	if key == "" || len(key) > maxKeyBytes {
		return invalid("WithKey", badLength("key", key, maxKeyBytes))
	}
	return Option(spec.With(spec.SetKey, key, 0))
}

func badLength(what, s string, limit int) error {
	if s == "" {
		return fmt.Errorf("the %s is empty", what)
	}
	return fmt.Errorf("the %s has %d bytes, and the limit is %d", what, len(s), limit)
}

// WithMaxWait bounds the wait for room in the queue; after d the submission
// fails with runtime.ErrQueueFull. With zero or less it does not wait.
func WithMaxWait(d time.Duration) Option {
	return Option(spec.With(spec.SetMaxWait, "", max(d, 0)))
}

// WithDelay queues the task no earlier than d after it was accepted. With zero
// or less it is queued at once. It replaces [WithStartTime].
func WithDelay(d time.Duration) Option {
	return Option(spec.With(spec.SetDelay, "", d))
}

// WithStartTime is [WithDelay] for the time left until t at submission. Later
// changes of the wall clock do not move it.
func WithStartTime(t time.Time) Option {
	return Option(spec.From(spec.SetStart, spec.More{Start: t}))
}

// WithPeriod repeats the task every d, counted from when its first run was due,
// so that it does not drift. Runs never overlap: those missed while one was
// queued or running are skipped.
//
// It is still one task with one future. It ends when it is canceled, by
// [Future.Cancel], its context or a shutdown, or when a run fails for good. A run
// that is dropped or shed is only skipped.
func WithPeriod(d time.Duration) Option {
	if d <= 0 {
		return invalid("WithPeriod", fmt.Errorf("%v is not positive", d))
	}
	return Option(spec.With(spec.SetPeriod, "", d))
}

// WithTimeout ends each attempt's context with [context.DeadlineExceeded], d
// after the attempt starts. Nothing stops a function that ignores its context.
//
// The context keeps that deadline after the attempt has returned. The tasks that were
// submitted with it end with it while the attempt runs, but are spared once it has
// returned, so they never see that deadline as their own.
func WithTimeout(d time.Duration) Option {
	if d <= 0 {
		return invalid("WithTimeout", fmt.Errorf("%v is not positive", d))
	}
	return Option(spec.With(spec.SetTimeout, "", d))
}

// After queues the task once all of deps have completed; until then it holds no
// worker. If any ends otherwise, the task is canceled with [ErrDependency]. The
// dependencies may belong to any runtime.
func After(deps ...Dependency) Option { return after("After", deps) }

// AfterAll is [After] for a slice of futures of one type.
func AfterAll[D Dependency](deps []D) Option { return after("AfterAll", deps) }

func after[D Dependency](option string, deps []D) Option {
	cells := make([]*future.Cell, len(deps))
	for i, d := range deps {
		if Dependency(d) != nil {
			cells[i] = d.cell()
		}
		if cells[i] == nil || cells[i].Task == nil {
			return invalid(option, fmt.Errorf("dependency %d is nil", i))
		}
	}
	return Option(spec.From(spec.AddAfter, spec.More{After: cells}))
}
