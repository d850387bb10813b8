package runtime

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Do calls fn, on the caller's goroutine, with a Worker to fork with. It is for
// libraries that want parallelism without asking their users for a Runtime: it
// needs no set-up, is never refused, and may be nested.
//
// In a task, the forks belong to that task, and run on its runtime's workers with its
// priority and tenant. Elsewhere they run on the workers of [Default], which start when
// needed and exit soon after. Either way they bear the caller's pprof labels, and
// w.Context() is never canceled.
//
// A panic in fn or in a half goes on in the caller, with its value. If it began on
// another goroutine, and the caller is no task whose error could carry its stack,
// that stack is written to the standard logger.
func Do(fn func(*Worker)) {
	mustHave(fn != nil)
	if c := sched.Current(); c != nil {
		w := enterTask(c)
		defer w.leave()
		c.WithContext(context.Background(), func() { fn(w) })
		return
	}
	engine.Do(func(c *sched.Worker) {
		w, returned := enterTask(c), false
		defer func() {
			w.leave()
			if returned {
				return
			}
			if f := c.Reraised(); f != nil { // not through log/slog, which would add 0.4 MB to every user of a library
				log.Printf("pilfer: a half panicked: %v\n%s", f.Value, f.Stack)
			}
		}()
		fn(w)
		returned = true
	})
}

// DoContext is [Do] with w.Context() = ctx, and returns fn's error. Use it for work
// that should stop when ctx ends. It calls fn even if ctx has ended already.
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

// WithLimit calls fn. At most n goroutines are ever inside fn's forks and loops at
// once: the caller's, and also those that are in a nested fork, blocked or waiting.
// With 1, fn's forks and loops run one at a time. A stream's source has a goroutine of
// its own, which is not counted. Nor is the one goroutine of each parallel.Stage with items in
// flight, since the caller or another stage may be waiting for it. So each such stage may run
// one callback beyond the limit.
//
// Without a limit, a call's forks occupy about as many goroutines as there are workers.
// But halves that are in [Blocking], or that wait for a future or a group, are then not
// counted, so any number of those may overlap. WithLimit is the way to bound them.
//
// n may exceed the number of workers, so that bodies which block can overlap; those that
// compute still share the workers. A limit inside another cannot raise it. WithLimit
// panics if n is below 1, so for no limit call fn directly.
func WithLimit(w *Worker, n int, fn func(*Worker)) {
	mustHave(fn != nil)
	if n < 1 {
		panic(fmt.Sprintf("pilfer: WithLimit: the limit is %d, and must be at least 1", n))
	}
	if m := measure.Current(); m != nil {
		defer m.Limit(n).Leave()
		fn(w)
		return
	}
	c := w.core()
	defer w.enterPhase(w.enterPhase(inSecondHalf)) // a fork on the outer Worker would escape the limit
	c.WithLimit(min(n, math.MaxInt32), func(c *sched.Worker) {
		inner := enterHalf(c)
		defer inner.leave()
		fn(inner)
	})
}
