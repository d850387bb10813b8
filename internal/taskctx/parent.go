package taskctx

// Done returns a channel that is closed when p ends, and true, unless p has a task's
// context: then it takes a Listener to find out.
func (p Parent) Done() (<-chan struct{}, bool) { return p.done, p.node == nil }

// CanEnd reports whether p can ever end. The zero Parent cannot.
func (p Parent) CanEnd() bool { return p.node != nil || p.done != nil }
