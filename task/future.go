package task

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/future"
)

// A Future is the result of an accepted task. It resolves once the task's
// function has returned for the last time or will never start. Futures come from
// runtime.Submit, Compute and Then; all methods are safe for concurrent use.
type Future[T any] future.Of[T]

// A Dependency is a task that another can run after: any *[Future].
type Dependency interface {
	cell() *future.Cell
}

func (f *Future[T]) cell() *future.Cell {
	if f == nil {
		return nil
	}
	return (*future.Of[T])(f).Cell()
}

// Wait returns the task's result. If ctx ends first, Wait returns its error and
// the task goes on.
//
// A task may wait for its own children: another runs in its place meanwhile, and what
// it awaits has its priority at least. If that work cannot end before the caller has,
// Wait returns runtime.ErrDeadlock at once.
func (f *Future[T]) Wait(ctx context.Context) (T, error) { return (*future.Of[T])(f).Wait(ctx) }

// Done returns a channel that is closed when f resolves. A task that waits on it
// lends no priority, and cannot be told of a deadlock, so tasks should prefer Wait.
func (f *Future[T]) Done() <-chan struct{} { return f.cell().Done() }

// Cancel asks the task to end, and returns true if this call is why it will
// never have started. A running task has its context canceled, and a retried or
// periodic one is not started again.
func (f *Future[T]) Cancel() bool { return f.cell().Handle().Cancel() }

// Outcome returns how the task ended, or Pending. It does not wait.
func (f *Future[T]) Outcome() Outcome { return Outcome(f.cell().Outcome()) }

// ID returns the task's ID.
func (f *Future[T]) ID() ID {
	id, _, _ := f.cell().Handle().Identity()
	return ID(id)
}

// Name returns the argument of [WithName], or "".
func (f *Future[T]) Name() string {
	_, name, _ := f.cell().Handle().Identity()
	return name
}

// Created returns when the task was submitted.
func (f *Future[T]) Created() time.Time {
	_, _, created := f.cell().Handle().Identity()
	return created
}
