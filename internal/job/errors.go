package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

// A canceledError is [context.Canceled] with a reason.
type canceledError struct {
	reason error
	root   error // the error of the task behind the reason, or nil
}

// Canceled returns the error of a task that is canceled for the given reason.
func Canceled(reason error) error { return &canceledError{reason: reason} }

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

// The errors of tasks that the runtime discards.
var (
	ErrShutDown = Canceled(admit.ErrClosed)
	ErrDropped  = Canceled(task.ErrDropped)
	ErrShed     = Canceled(task.ErrShed)
)

// interrupted is the error of a task that was canceled before a retry.
type interrupted struct{ cancelErr, lastErr error }

func (e *interrupted) Error() string {
	return e.cancelErr.Error() + "; the last attempt failed: " + fmt.Sprint(e.lastErr)
}

func (e *interrupted) Unwrap() []error { return []error{e.cancelErr, e.lastErr} }

// dependencyError returns the error of a task whose dependency ended with err.
// A chain shares one error, so it stays short.
func dependencyError(err error) error {
	if e, ok := err.(*canceledError); ok && e.reason == task.ErrDependency { //nolint:errorlint // A task's own wrapping is a new root.
		return e
	}
	return &canceledError{reason: task.ErrDependency, root: err}
}

// ContextError returns the error of a task whose context has ended.
func ContextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	switch {
	case err == nil: // a faulty context has only closed its channel
		return context.Canceled
	case is(cause, err) && cause != ErrDropped && cause != ErrShed: //nolint:errorlint // Those befell another task.
		return cause
	case errors.Is(err, context.Canceled):
		return Canceled(cause)
	default:
		return errors.Join(err, cause)
	}
}

// IsCancellation reports whether err, which a task returned, only tells of the end of its context.
func IsCancellation(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (is(err, ctx.Err()) || is(err, context.Cause(ctx)))
}

// FailureError returns the error of a task that ended as f says.
func FailureError(f *sched.Failure) error {
	if f.Value == nil {
		return task.ErrGoexit
	}
	return &task.PanicError{Value: f.Value, Stack: f.Stack}
}

// is is [errors.Is] for an error of the user's, whose methods may panic: those of
// a nil pointer in an error interface often do.
func is(err, target error) (matches bool) {
	defer func() { _ = recover() }()
	return errors.Is(err, target)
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
