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
		return inner.forChildren().node.origin()
	}
	return Origin{}
}

// OriginAbove returns the Origin of the context that c was made from.
func (c *Context) OriginAbove() Origin {
	if c.above != nil {
		return c.above.origin()
	}
	return OriginOf(c.values)
}

// origin returns n's Origin, or if n is idle the one above it.
func (n *node) origin() Origin {
	for n.idle.Load() {
		up := n.up.Load()
		if up == nil || up.anchor != nil {
			return OriginOf(n.base)
		}
		n = up
	}
	return Origin{weak.Make(n)}
}

// SetIdle says that no task runs with c, which is a group's. Until SetBusy, what comes
// from c has the Origin of the context that c was made from. The two must not overlap.
func (c *Context) SetIdle() {
	if c.own.Load() != nil || !c.own.CompareAndSwap(nil, idleEarly) {
		c.node().idle.Store(true)
	}
}

// SetBusy undoes SetIdle. Otherwise it writes nothing.
func (c *Context) SetBusy() {
	if c.own.Load() == idleEarly {
		c.own.CompareAndSwap(idleEarly, nil) // if that fails, there may be a node, which has begun as idle
	}
	if n := c.own.Load(); n != nil && n.idle.Load() {
		n.idle.Store(false)
	}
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
