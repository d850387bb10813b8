package runtime

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/task"
)

// The refusals, for [errors.Is]. A refused task never runs. A submission whose
// context ends is refused with the context's error.
var (
	// ErrQueueFull means that there was no room, and no waiting for it or not enough.
	ErrQueueFull = admit.ErrFull
	// ErrClosed means that Shutdown has been called.
	ErrClosed = admit.ErrClosed
	// ErrNilFunc means that the task's function was nil.
	ErrNilFunc = errors.New("pilfer: the function is nil")
)

// ErrInsideTask is what Shutdown, Close and Flush return to a task that they
// would have to wait for.
var ErrInsideTask = errors.New("pilfer: a task cannot wait for its own end")

var (
	errNilContext  = errors.New("pilfer: the context is nil")
	errNilExecutor = errors.New("pilfer: the executor is nil")
)

// A canceledError is [context.Canceled] with a reason.
type canceledError struct {
	reason error
	root   error // the error of the task behind the reason, or nil
}

func (e *canceledError) Error() string {
	if e.root == nil {
		return e.reason.Error() + " (task canceled)"
	}
	return e.reason.Error() + " (task canceled): " + e.root.Error()
}

func (e *canceledError) Unwrap() []error {
	if e.root == nil {
		return []error{context.Canceled, e.reason}
	}
	return []error{context.Canceled, e.reason, e.root}
}

var (
	errShutDown = &canceledError{reason: ErrClosed}
	errDropped  = &canceledError{reason: task.ErrDropped}
)

// dependencyError returns the error of a task whose dependency ended with err.
// A chain shares one error, so it stays short.
func dependencyError(err error) error {
	if e, ok := err.(*canceledError); ok && e.reason == task.ErrDependency { //nolint:errorlint // A task's own wrapping is a new root.
		return e
	}
	return &canceledError{reason: task.ErrDependency, root: err}
}

// contextError returns the error of a task whose context has ended.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case is(cause, err):
		return cause
	case errors.Is(err, context.Canceled):
		return &canceledError{reason: cause}
	default:
		return errors.Join(err, cause)
	}
}

// is is [errors.Is] for an error of the user's, whose methods may panic: those of
// a nil pointer in an error interface often do.
func is(err, target error) (matches bool) {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
}

func logPanic(e *task.PanicError) {
	slog.Error("pilfer: task panicked", "panic", e.Value, "stack", string(e.Stack))
}

// guard calls a callback of the user's, and logs its panic rather than lose a
// worker to it. A Goexit cannot be stopped, so callers defer what must follow.
func guard[T any](name string, callback func(T), arg T) {
	defer func() {
		if v := recover(); v != nil {
			slog.Error("pilfer: "+name+" panicked", "panic", v, "stack", string(debug.Stack()))
		}
	}()
	callback(arg)
}

// each calls fn on all the items, even if a callback within it calls Goexit.
func each[T any](items []T, fn func(T)) {
	defer func() {
		if len(items) > 0 {
			each(items, fn)
		}
	}()
	for len(items) > 0 {
		item := items[0]
		items = items[1:]
		fn(item)
	}
}
