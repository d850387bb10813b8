package runtime

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/group"
	"github.com/pilfer/pilfer/internal/wait"
	"github.com/pilfer/pilfer/task"
)

// The refusals, for [errors.Is]. A refused task never runs. A submission whose
// context ends is refused with the context's error.
var (
	// ErrQueueFull means that there was no room, and no waiting for it or not enough.
	ErrQueueFull = admit.ErrFull
	// ErrClosed means that Shutdown, or the queue's Close, has been called.
	ErrClosed = admit.ErrClosed
	// ErrNilFunc means that the task's function was nil.
	ErrNilFunc = group.ErrNilFunc
)

// ErrInsideTask is what Shutdown, Close and Flush return to a task that they
// would have to wait for.
var ErrInsideTask = engine.ErrInsideTask

// ErrDeadlock is the error of a wait that can never end, because the awaited work cannot
// go on until the waiting task has ended. That work may need the task's own key, stand
// behind it in its serial queue, or wait for it in turn. The wait returns at once, and
// the work stays where it is, except that [Runtime.Run] and [Group.Wait] cancel theirs.
var ErrDeadlock = wait.ErrDeadlock

var (
	errNilContext  = errors.New("pilfer: the context is nil")
	errNilExecutor = errors.New("pilfer: the executor is nil")
)

// nilArgument returns the error for a call whose context, or else whose function, is nil.
func nilArgument(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	return ErrNilFunc
}

func logPanic(e *task.PanicError) {
	slog.Error("pilfer: task panicked", "panic", e.Value, "stack", string(e.Stack))
}
