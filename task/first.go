package task

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/pilfer/pilfer/internal/future"
)

// First returns the value of the first of fs to complete, and cancels the rest. If
// none does, it returns all their errors, joined in the order of fs. If ctx ends
// first, it returns ctx's error and the tasks go on.
//
// It waits as [Future.Wait] does, and needs no goroutine for each future.
func First[T any](ctx context.Context, fs ...*Future[T]) (T, error) {
	var zero T
	if err := check(ctx, "First", fs); err != nil {
		return zero, err
	}
	if len(fs) == 0 {
		return zero, errors.New("pilfer: task.First: there are no futures")
	}
	set, errs := newSet(fs), make([]error, len(fs))
	defer set.Close()
	for range fs {
		i, err := set.Next(ctx)
		if err != nil {
			return zero, err
		}
		value, err := fs[i].Wait(ctx)
		if errs[i] = err; err == nil {
			for _, f := range fs {
				f.Cancel()
			}
			return value, nil
		}
	}
	return zero, errors.Join(errs...)
}

// AsCompleted yields each of fs with its index, in the order in which they resolve,
// whatever their outcome. It stops early if ctx ends. It panics if ctx or a future is nil.
//
// It waits as [Future.Wait] does, and needs no goroutine for each future. It keeps no
// future alive that it has yielded. If all that are left wait for the caller, it yields
// them unresolved, and their Wait returns runtime.ErrDeadlock.
func AsCompleted[T any](ctx context.Context, fs ...*Future[T]) iter.Seq2[int, *Future[T]] {
	if err := check(ctx, "AsCompleted", fs); err != nil {
		panic(err)
	}
	return func(yield func(int, *Future[T]) bool) {
		if len(fs) == 0 {
			return
		}
		left := slices.Clone(fs)
		set := newSet(left)
		defer set.Close()
		for range left {
			if ctx.Err() != nil {
				return
			}
			i, err := set.Next(ctx)
			if err != nil {
				return
			}
			f := left[i]
			if left[i] = nil; !yield(i, f) {
				return
			}
		}
	}
}

func check[T any](ctx context.Context, function string, fs []*Future[T]) error {
	if ctx == nil {
		return fmt.Errorf("pilfer: task.%s: the context is nil", function)
	}
	for i, f := range fs {
		if f == nil || f.cell().Task == nil {
			return fmt.Errorf("pilfer: task.%s: future %d is nil", function, i)
		}
	}
	return nil
}

func newSet[T any](fs []*Future[T]) *future.Set {
	cells := make([]*future.Cell, len(fs))
	for i, f := range fs {
		cells[i] = f.cell()
	}
	return future.NewSet(cells)
}
