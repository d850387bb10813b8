package task

import (
	"errors"
	"fmt"
)

// The error of a task that was canceled before an attempt could start matches
// [context.Canceled], or its context's error, under [errors.Is], and also the
// reason: one of these, or runtime.ErrClosed.
var (
	// ErrDropped means that a newer task took its place in a full queue.
	ErrDropped = errors.New("pilfer: dropped from a full queue")

	// ErrShed means that it had not started within its queue's MaxDelay.
	ErrShed = errors.New("pilfer: shed after waiting too long to start")

	// ErrDependency means that a task it depends on, directly or not, did not
	// complete. The error also wraps that task's.
	ErrDependency = errors.New("pilfer: a dependency did not complete")
)

// ErrGoexit is the error of a task that called [runtime.Goexit], as t.Fatal does.
var ErrGoexit = errors.New("pilfer: task called runtime.Goexit")

// A PanicError is the error of a task that panicked.
type PanicError struct {
	Value any    // the argument of panic
	Stack []byte // of the goroutine that panicked, even if that was a thief's
}

// Error describes the value, without the stack.
func (e *PanicError) Error() string { return fmt.Sprintf("pilfer: task panicked: %v", e.Value) }

// Unwrap returns the value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
