package future

// Every task with a future has a Cell, and the usual one succeeds and has one listener at
// most. So its state is one pointer, and each of that task's steps is one atomic operation.
// Only a crowd has a lock:
//
//	nil ◀──▶ a listener ──▶ a crowd ──▶ a result
//
// Any state may go straight to a later one. Resolve swaps the result in, and so gets exactly
// those who have listened and have not forgotten.

import (
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A Cell holds how a task ended, and until then who waits for that.
type Cell struct {
	Task  Task                              // set before the Cell is shared
	state prim.Pointer[list.Node[Listener]] // anyone swaps. The Node's Value tells which state it is
}

// A result is the state of a Cell that has resolved. It never changes.
type result struct {
	node    list.Node[Listener]
	outcome int
	err     error
	crowd   *crowd // the state before, if that had a Done channel; or nil
}

// A crowd is the state of a Cell that has had several listeners at once, or has a Done channel.
type crowd struct {
	node list.Node[Listener]

	mu        prim.Mutex           // guards all below, and the end of this state; nothing is locked under it
	first     *list.Node[Listener] // came before the crowd; or nil
	listeners Listeners
	done      chan struct{} // nil until asked for
}

// These let the two states be the Value of a Node. Neither is ever told.

func (*result) Resolved(*sched.Worker) Listeners { return Listeners{} }
func (*crowd) Resolved(*sched.Worker) Listeners  { return Listeners{} }

// AnyOutcome resolves a Cell whose outcome nobody reads. It is also that of a task which has completed.
const AnyOutcome = 1

// success is the result of every Cell with that outcome and no error.
var success = newResult(AnyOutcome, nil)

func newResult(outcome int, err error) *result {
	r := &result{outcome: outcome, err: err}
	r.node.Value = r
	return r
}

// stateAs returns state as an S, or nil if it is none.
func stateAs[S *result | *crowd](state *list.Node[Listener]) (s S) {
	if state != nil {
		s, _ = state.Value.(S)
	}
	return s
}

func (c *Cell) result() *result { return stateAs[*result](c.state.Load()) }

// Resolved reports whether the task has ended.
func (c *Cell) Resolved() bool { return c.result() != nil }

// Outcome returns the argument of Resolve, or 0 before.
func (c *Cell) Outcome() int {
	if r := c.result(); r != nil {
		return r.outcome
	}
	return 0
}

// Err returns the task's error. The Cell must have resolved.
func (c *Cell) Err() error { return c.result().err }

// Resolve records a nonzero outcome and the error. It is called once.
func (c *Cell) Resolve(outcome int, err error) Listeners {
	state := c.state.Load()
	for ; stateAs[*crowd](state) == nil; state = c.state.Load() {
		r := success
		if outcome != AnyOutcome || err != nil {
			r = newResult(outcome, err)
		}
		if c.state.CompareAndSwap(state, &r.node) {
			return only(state)
		}
	}
	all := c.lockCrowd()
	defer all.mu.Unlock()
	r, listeners := newResult(outcome, err), Join(only(all.first), all.listeners)
	if all.done != nil {
		r.crowd, all.first, all.listeners = all, nil, Listeners{}
	}
	if c.state.Store(&r.node); all.done != nil {
		close(all.done)
	}
	return listeners
}

// only returns the Listeners that consist of n, or none if that is nil.
func only(n *list.Node[Listener]) (listeners Listeners) {
	if n != nil {
		listeners.Push(n)
	}
	return listeners
}

// lockCrowd returns c's crowd, locked, making it if need be; or nil if c has resolved.
func (c *Cell) lockCrowd() *crowd {
	for {
		state := c.state.Load()
		if stateAs[*result](state) != nil {
			return nil
		}
		if all := stateAs[*crowd](state); all != nil {
			if all.mu.Lock(); c.state.Load() == state {
				return all
			}
			all.mu.Unlock()
			return nil
		}
		all := &crowd{first: state}
		all.node.Value = all
		c.state.CompareAndSwap(state, &all.node)
	}
}

// Listen adds n's Listener and returns true, unless the Cell has resolved. n's Value must
// never change afterwards, since anyone may still read it.
func (c *Cell) Listen(n *list.Node[Listener]) bool {
	if c.state.CompareAndSwap(nil, n) {
		return true
	}
	all := c.lockCrowd()
	if all != nil {
		all.listeners.Push(n)
		all.mu.Unlock()
	}
	return all != nil
}

// Forget undoes Listen and returns true, unless the Cell has resolved: then the
// Listener has been told or will be. n must not be listening to another Cell.
func (c *Cell) Forget(n *list.Node[Listener]) bool {
	if c.state.CompareAndSwap(n, nil) {
		return true
	}
	all := c.lockCrowd()
	if all == nil {
		return false
	}
	defer all.mu.Unlock()
	if all.first == n {
		all.first = nil
		return true
	}
	return all.listeners.Remove(n)
}

// closed is the Done channel of each Cell that has resolved before it was asked for one.
var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the Cell resolves.
func (c *Cell) Done() <-chan struct{} {
	all := c.lockCrowd()
	if all == nil {
		if all = c.result().crowd; all == nil {
			return closed
		}
		all.mu.Lock() // Resolve stores the result first, and holds mu until it has closed the channel
	}
	first := all.done == nil
	if first {
		all.done = make(chan struct{})
	}
	done := all.done
	if all.mu.Unlock(); first {
		c.Task.Watch(taskctx.Parent{})
	}
	return done
}
