package taskctx

import (
	"context"
	"weak"
)

// An Origin identifies the task, or the group, that a context comes from. It is
// comparable and keeps nothing alive. The zero Origin stands for none.
type Origin struct{ node weak.Pointer[node] }

// OriginOf returns the Origin of ctx, however that has been derived or wrapped.
func OriginOf(ctx context.Context) Origin {
	if inner, ok := ctx.Value(innermost{}).(taskContext); ok {
		return Origin{weak.Make(inner.forChildren().node)}
	}
	return Origin{}
}

// OriginAbove returns the Origin of the context that c was made from.
func (c *Context) OriginAbove() Origin {
	if c.above != nil {
		return Origin{weak.Make(c.above)}
	}
	return OriginOf(c.values)
}

// Unfinished reports whether o is a task that has not ended, or a group that is in use.
func (o Origin) Unfinished() bool {
	n := o.node.Value()
	if n == nil {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.finished
}
