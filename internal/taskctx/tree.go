package taskctx

// The tree of contexts.
//
// A Context that has children, listeners or a Done channel has a node, which is
// attached to the nearest node above it. An end is pushed down the tree at once,
// so nobody who asks has to look further than the first attached node.
//
// A finished node can no longer end by itself, and only passes an end on. Once it
// has at most one listener it detaches, and hands that listener and its channels
// to its parent. So every finished node in the tree has two listeners or more, the
// tree is no larger than twice what is alive, and each change takes constant time.
//
// A child's lock is taken before its parent's. An end holds one lock at a time:
// it marks a node and takes its listeners in one step, and whoever then finds
// the node ended leaves its listeners alone.

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

// A Notifier is told, under no lock, that a context has ended.
type Notifier interface{ ContextEnded() }

// A Listener waits for a Parent to end.
type Listener struct {
	Notifier Notifier // set before Listen

	up   prim.Pointer[node]   // where it is listed; changed under that node's lock
	link list.Node[*Listener] // guarded by that lock
}

// Each task that submits or waits allocates a node, so its size is part of what a task costs.
type node struct {
	Listener                 // its place in its parent. A detached node keeps up, to pass questions on
	base     context.Context // read-only: see Parent.base, and for an anchor withoutWrappers
	anchor   *anchor         // read-only: nil unless the node stands for base itself

	// Written under mu, read by anyone.
	state prim.Pointer[ending]  // nil, detached, or for good its ending
	done  prim.Pointer[channel] // nil until asked for

	idle atomic.Bool // see Context.SetIdle; anyone touches it

	mu        prim.Mutex // guards all below; taken before anchorShard.mu and closing
	finished  bool
	listeners list.List[*Listener]
	inherited *channels // of detached descendants; may be nil
}

// detached is the state of a node that has left the tree, and knows of no end.
var detached = new(ending)

// An ending is how a context has ended. Its descendants share it.
type ending struct {
	err   error
	cause context.Context // a canceled context, in which context.Cause finds the cause
	at    time.Time       // when the tree learned of it
}

// error returns the answer of Err. e may be nil.
func (e *ending) error() error {
	if e == nil {
		return nil
	}
	return e.err
}

// findCause returns the answer of Value for causeKey. e may be nil.
func (e *ending) findCause() any {
	if e == nil {
		return nil
	}
	return e.cause.Value(causeKey)
}

func newEnding(err, cause error) *ending {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(cause)
	return &ending{err, ctx, time.Now()}
}

func endingOf(ctx context.Context) *ending { return newEnding(ctx.Err(), context.Cause(ctx)) }

func newNode(p Parent, finished bool) *node {
	n := &node{base: p.base(), finished: finished}
	n.Notifier = n
	if finished {
		n.up.Store(p.node)
		n.state.Store(detached)
	} else if e := p.attach(&n.Listener); e != nil {
		n.state.Store(e)
	}
	return n
}

// ContextEnded makes a node a Notifier. It is never called: see end.
func (*node) ContextEnded() {}

// nearestAttached returns n or its nearest ancestor that is attached or has ended,
// or else the highest one. It halves the path as it goes.
func (n *node) nearestAttached() *node {
	for n.passesOn() {
		up := n.up.Load()
		if up == nil {
			break
		}
		if up.passesOn() {
			if further := up.up.Load(); further != nil {
				n.up.Store(further)
			}
		}
		n = up
	}
	return n
}

// forChildren returns the node that stands for n in a Parent. That is never an
// anchor, whose base lacks the deadline: n then stays, and leads straight to it.
func (n *node) forChildren() *node {
	if !n.passesOn() {
		return n
	}
	up := n.nearestAttached()
	if up.anchor == nil {
		return up
	}
	if n.up.Load() != up {
		n.up.Store(up)
	}
	return n
}

func (n *node) passesOn() bool { return n.state.Load() == detached }

// ownEnding returns the ending that n has been given, or nil.
func (n *node) ownEnding() *ending {
	if e := n.state.Load(); e != detached {
		return e
	}
	return nil
}

// ended returns the ending that has reached n, or nil. n may be nil.
func (n *node) ended() *ending {
	if n == nil {
		return nil
	}
	if e := n.state.Load(); e != detached {
		return e
	}
	return n.nearestAttached().ownEnding()
}

// Listen has l's Notifier told when p ends, unless it has ended: then it returns false.
func (p Parent) Listen(l *Listener) bool { return !prim.IsClosed(p.done) && p.attach(l) == nil }

func (p Parent) attach(l *Listener) *ending {
	n, e := p.lockAttached()
	if n != nil {
		n.add(l)
		n.mu.Unlock()
	}
	return e
}

// lockAttached returns the node that p's end will reach, locked; or that end, if
// it has come; or neither, if it never can.
func (p Parent) lockAttached() (*node, *ending) {
	for n := p.node; ; {
		if n != nil {
			n = n.nearestAttached()
		}
		if n == nil || n.passesOn() && n.up.Load() == nil {
			base := p.base()
			switch done := base.Done(); {
			case done == nil:
				return nil, nil
			case prim.IsClosed(done): // and so perhaps the channel of other contexts too
				return nil, endingOf(base)
			}
			n = anchorOf(base)
		}
		n.mu.Lock()
		e := n.state.Load()
		if e == nil {
			return n, nil
		}
		n.mu.Unlock()
		if e != detached {
			return nil, e
		}
	}
}

// add requires mu.
func (n *node) add(l *Listener) {
	l.link.Value = l
	n.listeners.Push(&l.link)
	l.up.Store(n)
}

// lockUp returns the node in which l is listed, locked, or nil.
func (l *Listener) lockUp() *node {
	for {
		n := l.up.Load()
		if n == nil {
			return nil
		}
		n.mu.Lock()
		if l.up.Load() == n {
			return n
		}
		n.mu.Unlock()
	}
}

// Stop undoes Listen and returns true, unless the Notifier has been told or will
// be. Only after true may l listen again. Anyone may call it.
func (l *Listener) Stop() bool {
	n := l.lockUp()
	if n == nil {
		return true
	}
	stopped := n.ownEnding() == nil
	if stopped {
		n.listeners.Remove(&l.link)
		l.up.Store(nil)
	}
	n.unlockAndDetach()
	return stopped
}

func (n *node) finish() {
	n.mu.Lock()
	n.finished = true
	n.unlockAndDetach()
}

// unlockAndDetach releases mu, after taking n out of the tree if it is no longer
// needed there. That may leave its parent unneeded, and so on.
func (n *node) unlockAndDetach() {
	for n.finished && n.listeners.Len() <= 1 && n.state.Load() == nil {
		if n.anchor != nil {
			n.anchor.unlockAndDrop()
			return
		}
		up := n.lockUp()
		if up != nil && up.ownEnding() != nil { // the end is on its way to n
			up.mu.Unlock()
			break
		}
		n.detachFrom(up)
		n.mu.Unlock()
		if n = up; n == nil {
			return
		}
	}
	n.mu.Unlock()
}

// detachFrom requires the locks of n and of its parent, which is nil if nothing
// can end n any more.
func (n *node) detachFrom(up *node) {
	last, inherited := n.listeners.Pop(), n.inherited
	n.inherited = nil
	n.state.Store(detached)
	if up == nil {
		if last != nil {
			last.Value.up.Store(nil)
		}
		return
	}
	up.listeners.Remove(&n.link)
	if last != nil {
		up.add(last.Value)
	}
	up.inherited = up.inherited.merge(inherited).add(n.done.Load())
}

// channel returns the channel that is closed when n ends.
func (n *node) channel() *channel {
	if done := n.done.Load(); done != nil {
		return done
	}
	done := newChannel()
	n.mu.Lock()
	if n.ownEnding() != nil {
		done.close()
	}
	orphan := n.done.CompareAndSwap(nil, done) && n.passesOn()
	n.mu.Unlock()
	if orphan {
		if up, e := (Parent{node: n}).lockAttached(); up != nil {
			up.inherited = up.inherited.add(done)
			up.mu.Unlock()
		} else if e != nil {
			n.endAlone(e)
		}
	}
	return n.done.Load()
}

// endAlone gives n an end that it has found above, unless it has one, and returns
// n's own. The listeners are left for the end that is on its way down.
func (n *node) endAlone(e *ending) *ending {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.mark(e)
}

// mark gives n the ending e unless it has one, and returns n's own. It requires mu.
func (n *node) mark(e *ending) *ending {
	if own := n.ownEnding(); own != nil {
		return own
	}
	n.state.Store(e)
	n.done.Load().close()
	return e
}

// cancel ends n by itself, unless it has finished.
func (n *node) cancel(e *ending) {
	n.mu.Lock()
	ignored := n.finished
	if !ignored {
		n.mark(e)
	}
	n.mu.Unlock()
	if !ignored {
		n.Stop()
		n.end(e)
	}
}

// end ends n and all below it, and only then tells the Notifiers. A node that has
// an ending already passes that one on in place of e.
func (n *node) end(e *ending) {
	type step struct {
		node   *node
		ending *ending
	}
	var notifiers []Notifier
	for todo := []step{{n, e}}; len(todo) > 0; {
		last := len(todo) - 1
		n, e, todo = todo[last].node, todo[last].ending, todo[:last]
		n.mu.Lock()
		e = n.mark(e)
		inherited := n.inherited
		n.inherited = nil
		for l := n.listeners.Pop(); l != nil; l = n.listeners.Pop() {
			if child, ok := l.Value.Notifier.(*node); ok {
				todo = append(todo, step{child, e})
			} else {
				notifiers = append(notifiers, l.Value.Notifier)
			}
		}
		n.mu.Unlock()
		inherited.close()
	}
	list.Each(notifiers, Notifier.ContextEnded)
}
