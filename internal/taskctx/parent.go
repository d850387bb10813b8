package taskctx

import "context"

// A Parent is all that can end a Context from above.
type Parent struct {
	values context.Context
	node   *node
	done   <-chan struct{}
}

// ParentOf returns the Parent of the children of ctx. It looks through wrappers
// that cannot be canceled by themselves, such as [context.WithValue].
func ParentOf(ctx context.Context) Parent {
	switch ctx := ctx.(type) {
	case *Context:
		return ctx.forChildren()
	case *Timed:
		return ctx.forChildren()
	}
	done := ctx.Done()
	if done != nil {
		if inner, ok := ctx.Value(innermost{}).(taskContext); ok && inner.Done() == done {
			p := inner.forChildren()
			p.values = ctx
			return p
		}
	}
	return Parent{values: ctx, done: done}
}

// Done returns a channel that is closed when p ends, and true, unless p has a task's
// context: then it takes a Listener to find out.
func (p Parent) Done() (<-chan struct{}, bool) { return p.done, p.node == nil }

// CanEnd reports whether p can ever end. The zero Parent cannot.
func (p Parent) CanEnd() bool { return p.node != nil || p.done != nil }

// base returns the nearest ancestor that is neither a task's context nor a wrapper of one.
func (p Parent) base() context.Context {
	if p.node != nil {
		return p.node.base
	}
	return p.values
}
