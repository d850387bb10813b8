package taskctx

import "context"

// A hook that adds a value to each task's context, as a tracer adds its span, makes a
// chain out of a task that resubmits itself: each generation wraps the one before. With
// these two functions it can replace the value that it added last time.

// ValuesOf returns the context in which ctx looks up the user's values. That is ctx
// itself unless it is a task's.
func ValuesOf(ctx context.Context) context.Context {
	if task, ok := ctx.(taskContext); ok {
		return task.userValues()
	}
	return ctx
}

// WithValues returns a context that ends as ctx does, with values in place of
// ValuesOf(ctx). Unless ctx is a task's that is values itself, which must then be
// derived from ctx.
func WithValues(ctx, values context.Context) context.Context {
	if task, ok := ctx.(taskContext); ok {
		return &revalued{task, values}
	}
	return values
}

// A revalued is a task's context with other values.
type revalued struct {
	taskContext
	values context.Context
}

func (r *revalued) userValues() context.Context { return r.values }

func (r *revalued) forChildren() Parent {
	p := r.taskContext.forChildren()
	p.values = r.values
	return p
}

func (r *revalued) Value(key any) any {
	switch key {
	case innermost{}, causeKey:
		return r.taskContext.Value(key)
	}
	return r.Labels().over(r.values, key)
}

func (r *revalued) GoString() string { return r.String() }
