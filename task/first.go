package task

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/pilfer/pilfer/internal/future"
)

// First returns the value of the first of fs to complete, and cancels the rest. If
// none does, it returns all their errors, joined in the order of fs. If ctx ends
// first, it returns ctx's error and the tasks go on.
//
// It waits as [Future.Wait] does, and needs no goroutine for each future.
func First[T any](ctx context.Context, fs ...*Future[T]) (T, error) {
	var zero T
	cells, err := cellsOf(ctx, "First", fs)
	if err != nil {
		return zero, err
	}
	if len(fs) == 0 {
		return zero, errors.New("pilfer: task.First: there are no futures")
	}
	set, errs := future.NewSet(cells), make([]error, len(fs))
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
// It waits as [Future.Wait] does, and needs no goroutine for each future.
func AsCompleted[T any](ctx context.Context, fs ...*Future[T]) iter.Seq2[int, *Future[T]] {
	cells, err := cellsOf(ctx, "AsCompleted", fs)
	if err != nil {
		panic(err)
	}
	return func(yield func(int, *Future[T]) bool) {
		if len(fs) == 0 {
			return
		}
		set := future.NewSet(cells)
		defer set.Close()
		for range fs {
			if ctx.Err() != nil {
				return
			}
			if i, err := set.Next(ctx); err != nil || !yield(i, fs[i]) {
				return
			}
		}
	}
}

func cellsOf[T any](ctx context.Context, function string, fs []*Future[T]) ([]*future.Cell, error) {
	if ctx == nil {
		return nil, fmt.Errorf("pilfer: task.%s: the context is nil", function)
	}
	cells := make([]*future.Cell, len(fs))
	for i, f := range fs {
		if cells[i] = f.cell(); cells[i] == nil || cells[i].Task == nil {
			return nil, fmt.Errorf("pilfer: task.%s: future %d is nil", function, i)
		}
	}
	return cells, nil
}
