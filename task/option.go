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

func set(apply func(*spec.Spec)) Option { return Option(spec.Set(apply)) }

func invalid(option string, err error) Option {
	return Option(spec.Invalid(fmt.Errorf("pilfer: task.%s: %w", option, err)))
}

// WithName names the task in profiles, traces, timelines and events.
func WithName(name string) Option { return set(func(s *spec.Spec) { s.Name = name }) }

// WithPriority sets the task's priority, which its forks inherit.
func WithPriority(p Priority) Option {
	if err := priorities.Check(p); err != nil {
		return invalid("WithPriority", err)
	}
	return set(func(s *spec.Spec) { s.Priority = int(p) })
}

// WithMaxWait bounds the wait for room in the queue; after d the submission
// fails with runtime.ErrQueueFull. With zero or less it does not wait.
func WithMaxWait(d time.Duration) Option {
	return set(func(s *spec.Spec) { s.MaxWait, s.HasMaxWait = max(d, 0), true })
}

// WithDelay queues the task no earlier than d after it was accepted. With zero
// or less it is queued at once. It replaces [WithStartTime].
func WithDelay(d time.Duration) Option {
	return set(func(s *spec.Spec) { s.Delay, s.Start = d, time.Time{} })
}

// WithStartTime is [WithDelay] for the time left until t at submission. Later
// changes of the wall clock do not move it.
func WithStartTime(t time.Time) Option {
	return set(func(s *spec.Spec) { s.Delay, s.Start = 0, t })
}

// WithPeriod repeats the task every d, counted from when its first run was due,
// so that it does not drift. Runs never overlap: those missed while one was
// queued or running are skipped.
//
// It is still one task with one future. It ends when it is canceled, by
// [Future.Cancel], its context or a shutdown, or when a run fails for good.
func WithPeriod(d time.Duration) Option {
	if d <= 0 {
		return invalid("WithPeriod", fmt.Errorf("%v is not positive", d))
	}
	return set(func(s *spec.Spec) { s.Period = d })
}

// WithTimeout ends each attempt's context with [context.DeadlineExceeded], d
// after the attempt starts. Nothing stops a function that ignores its context.
func WithTimeout(d time.Duration) Option {
	if d <= 0 {
		return invalid("WithTimeout", fmt.Errorf("%v is not positive", d))
	}
	return set(func(s *spec.Spec) { s.Timeout = d })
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
	return set(func(s *spec.Spec) { s.After = append(s.After, cells...) })
}
