package sched

// Forks from other goroutines.
//
// Some work appears over time, such as the items of a stream or the ready nodes of a graph.
// Ordinary forks serve it badly. A goroutine that is no Worker cannot fork at all. And a fork
// ends before its parent does, so if each helper forked the next and then ran out of work,
// the chain of waiting parents would grow with the length of the work.
//
// An Outlet is a second deque of its owner's, on which anyone may offer. Its forks are all
// children of the owner, and belong to its job and width. Thieves find the deque among the
// suspended Workers, and joiners through Frame.outlet.

import (
	"slices"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
)

// An Outlet lets any goroutine fork for the Worker that opened it. See [Worker.WithOutlet].
type Outlet struct {
	// Read-only.
	owner     *Worker
	call      Call
	labels    goroutine.Labels
	narrow    bool
	enclosing *Frame // the innermost that the owner runs as a thief

	mu      prim.Mutex // guards the rest; the Scheduler's locks are taken under it
	deque   *Worker    // has no goroutine: whoever holds mu owns its forks. It is nil once closed
	frames  []*Frame   // not yet joined, oldest first
	reapAt  int        // the length at which Offer next drops the finished ones
	awaited *Frame     // the one that the owner has taken from frames to join
}

// WithOutlet calls body, and then joins all that is offered on the Outlet, also meanwhile.
func (w *Worker) WithOutlet(body func(*Outlet)) {
	deque := w.s.takeCaller()
	deque.setWidth(w.width.Load())
	o := &Outlet{owner: w, call: w.Call(), labels: goroutine.CurrentLabels(), narrow: w.narrow, enclosing: w.stolen, deque: deque}
	w.forked = true

	var outer *Worker
	var awaiting *Frame // the one in Await, which a half that w helps with may leave by Goexit
	if o.enclosing != nil {
		outer = o.enclosing.outlet.Swap(deque)
	}
	defer func() {
		o.abandon(awaiting)
		if o.enclosing != nil {
			o.enclosing.outlet.Store(outer)
		}
		w.s.slotless.remove(deque)
		deque.setWidth(&deque.ownWidth)
		w.s.callers.Put(deque)
	}()

	body(o)
	for f, stolen := o.next(); f != nil; f, stolen = o.next() {
		if stolen {
			awaiting = f
			failure := w.Await(f)
			awaiting = nil
			w.Reraise(failure)
		} else {
			f.Body.Run(w)
		}
	}
}

// Offer lets thieves take body. Anyone may call it. Once the Outlet has closed it does nothing.
func (o *Outlet) Offer(body Body) {
	o.mu.Lock()
	defer o.mu.Unlock()
	deque := o.deque
	if deque == nil {
		return
	}
	if len(o.frames) >= o.reapAt {
		o.frames = slices.DeleteFunc(o.frames, (*Frame).succeeded)
		o.reapAt = 2 * len(o.frames)
	}
	f := &Frame{Body: body, owner: o.owner, task: o.call.task, ctx: o.call.ctx, labels: o.labels, narrow: o.narrow}
	f.outlet.Store(deque)
	o.frames = append(o.frames, f)

	deque.forks.Push(f)
	deque.s.slotless.suspend(deque)
	if deque.limited {
		o.awaited.wakeJoiner()
		o.enclosing.wakeJoiner()
	}
	if deque.s.idle.needsWake() && deque.width.Load().full(nil) == nil {
		deque.s.wakeBeside()
	}
}

// next takes a Frame for the owner to run or, if it was stolen, to await. If none is left,
// it closes o and returns nil.
func (o *Outlet) next() (f *Frame, stolen bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := len(o.frames) - 1
	if last < 0 {
		o.deque = nil
		return nil, false
	}
	o.awaited, o.frames = o.frames[last], o.frames[:last]
	return o.awaited, o.deque.forks.Pop() == nil // thieves take the newest last
}

// abandon closes o, drops what is still on offer, and waits for the rest and for awaiting.
// There is none of those, unless the owner is unwinding.
func (o *Outlet) abandon(awaiting *Frame) {
	o.mu.Lock()
	for o.deque != nil && o.deque.forks.Pop() != nil {
		o.frames = o.frames[:len(o.frames)-1]
	}
	stolen := o.frames
	if awaiting != nil {
		stolen = append(stolen, awaiting)
	}
	o.deque = nil
	o.mu.Unlock()
	for _, f := range stolen {
		o.owner.outwait(f)
	}
}
