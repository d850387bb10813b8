package runtime

import (
	"context"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

// Do calls fn, on the caller's goroutine, with a Worker to fork with. It is for
// libraries that want parallelism without asking their users for a Runtime: it
// needs no set-up, is never refused, and may be nested.
//
// The forks are stolen by GOMAXPROCS workers that all callers share, which start
// when needed and exit soon after. A panic in fn or in a half goes on in the
// caller, with its value. If it began on another goroutine, and the caller is no
// task whose error could carry its stack, that is logged through log/slog.
func Do(fn func(*Worker)) {
	mustHave(fn != nil)
	engine.Do(func(c *sched.Worker) {
		w, returned := enterTask(c), false
		defer func() {
			w.leave()
			if !returned && c.Outer() == nil {
				if f := c.Reraised(); f != nil {
					logPanic(&task.PanicError{Value: f.Value, Stack: f.Stack})
				}
			}
		}()
		fn(w)
		returned = true
	})
}

// DoContext is [Do] with w.Context() = ctx, and returns fn's error. In a task, or
// beneath another Do, it goes on with the caller's workers, priority, tenant and
// labels, and costs nanoseconds. Elsewhere it uses Do's shared workers.
//
// It calls fn even if ctx has ended.
func DoContext(ctx context.Context, fn func(*Worker) error) (err error) {
	if ctx == nil || fn == nil {
		return nilArgument(ctx)
	}
	if c := sched.Current(); c != nil {
		return callWithContext(ctx, c, fn)
	}
	Do(func(w *Worker) { err = callWithContext(ctx, w.core(), fn) })
	return err
}

func callWithContext(ctx context.Context, c *sched.Worker, fn func(*Worker) error) (err error) {
	w := enterHalf(c)
	defer w.leave()
	c.WithContext(ctx, func() { err = fn(w) })
	return err
}
