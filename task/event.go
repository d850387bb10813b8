package task

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/pilfer/pilfer/internal/spec"
)

// An EventKind is a step in a task's life. A task's events come in order:
// Submitted; for each attempt Started, and Retried if another is to follow; Ended.
type EventKind int

// The kinds of event.
const (
	Submitted EventKind = iota
	Started
	Retried
	Ended
)

var eventKinds = spec.NewEnum("event", Submitted, "submitted", "started", "retried", "ended")

// String returns the kind's name in lower case.
func (k EventKind) String() string { return eventKinds.Name(k) }

// An Event is what a runtime tells its observer.
type Event struct {
	_ [0]func()

	Kind     EventKind
	ID       ID
	Name     string
	Queue    string
	Tenant   string
	Priority Priority
	Periodic bool          // it was submitted with [WithPeriod]
	Attempt  int           // the latest, from 1; 0 before the first
	Age      time.Duration // since the task was submitted
	Wait     time.Duration // for Started: from ready to started
	Outcome  Outcome       // for Ended
	Err      error         // for Retried and Ended
}

// LogEvents returns an observer that logs to logger: failures and timeouts as
// errors, retries as warnings, and all else at the debug level. A nil logger is the default one.
func LogEvents(logger *slog.Logger) func(Event) {
	logger = cmp.Or(logger, slog.Default())
	return func(e Event) {
		level := slog.LevelDebug
		switch {
		case e.Outcome == Failed || e.Outcome == TimedOut:
			level = slog.LevelError
		case e.Kind == Retried:
			level = slog.LevelWarn
		}
		if ctx := context.Background(); logger.Enabled(ctx, level) {
			logger.LogAttrs(ctx, level, "task "+e.Kind.String(), e.attrs()...)
		}
	}
}

func (e *Event) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.Uint64("id", uint64(e.ID))}
	if e.Name != "" {
		attrs = append(attrs, slog.String("name", e.Name))
	}
	if e.Tenant != "" {
		attrs = append(attrs, slog.String("tenant", e.Tenant))
	}
	attrs = append(attrs, slog.String("queue", e.Queue), slog.String("priority", e.Priority.String()))
	if e.Kind != Submitted {
		attrs = append(attrs, slog.Int("attempt", e.Attempt), slog.Duration("age", e.Age))
	}
	if e.Kind == Ended {
		attrs = append(attrs, slog.String("outcome", e.Outcome.String()))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	return attrs
}
