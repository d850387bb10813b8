package taskctx

import (
	"cmp"
	"context"
)

// A Parent is all that can end a Context from above.
type Parent struct {
	values context.Context
	node   *node
	done   <-chan struct{}
}

// ParentOf returns the Parent of the tasks that are submitted with ctx.
func ParentOf(ctx context.Context) Parent {
	if task, ok := ctx.(*Context); ok { // by far the commonest
		return task.forChildren()
	}
	task, done := unwrap(ctx)
	if task == nil {
		return Parent{values: ctx, done: done}
	}
	p := task.forChildren()
	if done != nil { // ctx is a wrapper, with values of its own
		p.values = ctx
	}
	return p
}

// Until returns a Parent that ends exactly when ctx does, for a wait. It differs from
// ParentOf for a [Timed], whose deadline may spare tasks but spares no wait.
func Until(ctx context.Context) Parent {
	if task, ok := ctx.(*Context); ok {
		return task.forChildren()
	}
	task, done := unwrap(ctx)
	if task == nil {
		return Parent{values: ctx, done: done}
	}
	return task.forWaits()
}

// unwrap returns the task's context that ctx ends with, or nil. It looks through wrappers
// that cannot be canceled by themselves, such as [context.WithValue]. Unless ctx is that
// very context, it also returns ctx.Done().
func unwrap(ctx context.Context) (taskContext, <-chan struct{}) {
	switch ctx := ctx.(type) { // each compares one word, as an assertion to the interface would not
	case *Timed:
		return ctx, nil
	case *revalued:
		return ctx, nil
	}
	done := ctx.Done()
	if done != nil {
		if task, ok := ctx.Value(innermost{}).(taskContext); ok && task.Done() == done {
			return task, done
		}
	}
	return nil, done
}

// Done returns a channel that is closed when p ends, and true, unless p has a task's
// context: then it takes a Listener to find out.
func (p Parent) Done() (<-chan struct{}, bool) { return p.done, p.node == nil }

// Standard reports whether p, which has no task's context, ends by a context of package context.
// A Listener on any other costs a goroutine, which may call that context after Stop.
func (p Parent) Standard() bool {
	_, standard := withoutWrappers(p.values)
	return standard
}

// CanEnd reports whether p can ever end. The zero Parent cannot.
func (p Parent) CanEnd() bool { return p.node != nil || p.done != nil }

// base returns the nearest ancestor that is neither a task's context nor a wrapper of one.
func (p Parent) base() context.Context {
	if p.node != nil {
		return p.node.base
	}
	return p.values
}

// ErrOf returns the error of a context whose Done channel is closed. It is never nil, even if
// the context is faulty and has none, since a wait that it has ended must not pass for a success.
func ErrOf(ctx context.Context) error { return cmp.Or(ctx.Err(), context.Canceled) }
