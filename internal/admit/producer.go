package admit

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// Forever is the MaxWait of a producer whose context alone bounds its wait.
const Forever time.Duration = -1

// A Request says who a producer is, and what it does when there is no room.
type Request struct {
	Ctx     context.Context // ends the wait
	MaxWait time.Duration
	Door    *Door // of the queue that it submits to
	Pass    *Pass // or nil

	Member  bool // it adds to a group, and Ctx is that group's own context
	Try     bool // refuse at once, even a task
	Force   bool // ignore the bound
	Inside  bool // the producer is a task, and so must not wait
	Drained bool // and one of those that a shutdown drains
}

// origin returns the unfinished task that r's context comes from, if any. It may call
// the user's code.
func (r *Request) origin() (o taskctx.Origin) {
	if r.Member {
		o = r.Ctx.(*taskctx.Context).OriginAbove()
	} else {
		o = taskctx.OriginOf(r.Ctx)
	}
	if !o.Unfinished() {
		return taskctx.Origin{}
	}
	return o
}

// A Door is what the producers of one queue have in common, whichever bound they wait at.
type Door struct {
	size    int           // read-only: of the queue
	closed  prim.Bool     // set once the queue refuses outside work
	closing chan struct{} // closed by whoever sets that
	waiting atomic.Int32  // each producer adds itself
}

// Closed returns a channel that is closed once the queue refuses outside work.
func (d *Door) Closed() <-chan struct{} { return d.closing }

// Producers returns how many of the queue's producers wait for room.
func (d *Door) Producers() int { return int(d.waiting.Load()) }

// A space is what producers wait for room in. But for lock, its methods require the lock.
type space[T any] interface {
	lock()
	// unlock calls line.serve, releases the lock, and then wakes those served.
	unlock(added bool)
	hasRoom() bool
	usage() usage
	put(v T)
}

// A line is the producers that wait for room in a space, in order of arrival.
// Whoever makes room puts a producer's value in for it, so one that is slow to
// wake cannot be overtaken. None sleeps beside free room, because the two sides
// mirror each other:
//
//	Producer, under mu                   Consumer
//	1. join the line; raise waiting      1. take something out
//	2. serve whoever fits                2. if waiting: under mu, serve
//
// Either the producer's step 2 sees the room, or the consumer sees waiting. If no
// consumer comes, stall.go lets the producer in.
type line[T any] struct {
	// Read-only.
	space       space[T]
	env         *Env
	size        int
	watchesDoor bool // nobody tells the space when a producer's queue closes

	// Written under mu, read by anyone.
	waiting prim.Int32   // waiters.Len()
	extra   atomic.Int32 // the places that stalls have added

	mu       prim.Mutex // guards all below, and the space
	waiters  list.List[*waiter[T]]
	reusable list.List[*waiter[T]] // at most maxReusable
	stall    *stall[T]             // nil until a producer has found no room
	phase    phase
}

// A waiter is a sleeping producer. It is guarded by line.mu.
type waiter[T any] struct {
	node      list.Node[*waiter[T]]
	ownedNode list.Node[*waiter[T]] // in owned
	owned     *ownedLine[T]         // nil unless it has an origin
	value     T

	served    bool // the signal has been or will be posted
	err       error
	signal    prim.Signal
	nextWoken *waiter[T] // belongs to whoever posts the signal
}

// maxReusable bounds what a line keeps from a crowd of producers.
const maxReusable = 64

// limit returns how many places the space has now.
func (l *line[T]) limit() int { return l.size + int(l.extra.Load()) }

// needsServing reports whether a consumer that has made room must lock and unlock the space.
func (l *line[T]) needsServing() bool { return l.waiting.Load()|l.extra.Load() != 0 }

// refuses requires mu.
func (l *line[T]) refuses(r *Request) bool {
	return l.phase == sealed || !r.Drained && (l.phase == draining || l.watchesDoor && r.Door.closed.Load())
}

// fits requires mu.
func (l *line[T]) fits(r *Request) bool {
	return r.Force || r.Inside && !r.Try || l.waiters.Len() == 0 && l.space.hasRoom()
}

// tryAdmit puts v in if it fits, and else reports whether the line is closed.
func (l *line[T]) tryAdmit(v T, r *Request) (bool, error) {
	l.space.lock()
	if l.refuses(r) {
		l.space.unlock(false)
		return false, ErrClosed
	}
	fits := l.fits(r)
	if fits {
		l.space.put(v)
	}
	l.space.unlock(fits)
	return fits, nil
}

// admit puts v in, if need be after a wait, or says why not. Callers use tryAdmit first,
// which spares most submissions the look at their context.
func (l *line[T]) admit(v T, r *Request) error {
	var o owner
	if !r.Try {
		o = owner{r.origin(), r.Door.size}
	}
	l.space.lock()
	switch {
	case l.refuses(r):
		l.space.unlock(false)
		return ErrClosed
	case l.fits(r) || l.useAllowance(o):
		l.space.put(v)
		l.space.unlock(true)
		return nil
	case r.Try || r.MaxWait == 0:
		l.space.unlock(false)
		return ErrFull
	}
	w := l.join(v, o)
	l.space.unlock(false)
	return l.wait(w, r)
}

// wait sleeps until w is served, the line closes, or r says to give up.
func (l *line[T]) wait(w *waiter[T], r *Request) (err error) {
	r.Door.waiting.Add(1)
	defer r.Door.waiting.Add(-1)
	var closed <-chan struct{}
	if l.watchesDoor {
		closed = r.Door.Closed()
	}
	var expired <-chan time.Time
	if r.MaxWait != Forever {
		timer := time.NewTimer(r.MaxWait)
		defer timer.Stop()
		expired = timer.C
	}
	l.honour(r.Pass, w)
	signalled := w.signal.WaitOrEither(r.Ctx.Done(), closed, expired)
	r.Pass.setLetIn(nil)
	switch {
	case signalled:
	case r.Ctx.Err() != nil:
		err = r.Ctx.Err()
	case prim.IsClosed(closed):
		err = ErrClosed
	default:
		err = fmt.Errorf("%w after waiting %v", ErrFull, r.MaxWait)
	}

	l.space.lock()
	if w.served && !signalled { // too late to give up
		l.mu.Unlock()
		w.signal.Wait()
		l.space.lock()
	}
	if w.served {
		err = w.err
	}
	l.recycle(w)
	l.space.unlock(false)
	return err
}

// The rest of the file requires mu, but for wakeAll.

func (l *line[T]) join(v T, o owner) *waiter[T] {
	var w *waiter[T]
	if n := l.reusable.Pop(); n != nil {
		w = n.Value
	} else {
		w = &waiter[T]{signal: prim.NewSignal()}
		w.node.Value, w.ownedNode.Value = w, w
	}
	w.value = v
	l.waiters.Push(&w.node)
	if s := l.stallState(); o.origin != (taskctx.Origin{}) {
		s.addOwned(w, o)
	}
	l.waiting.Add(1)
	return w
}

func (l *line[T]) remove(w *waiter[T]) {
	if l.waiters.Remove(&w.node) {
		if w.owned != nil {
			l.stall.removeOwned(w)
		}
		l.waiting.Add(-1)
	}
}

func (l *line[T]) recycle(w *waiter[T]) {
	l.remove(w)
	*w = waiter[T]{node: w.node, ownedNode: w.ownedNode, signal: w.signal}
	if l.reusable.Len() < maxReusable {
		l.reusable.Push(&w.node)
	}
}

// serve lets in the waiters that fit, and returns those to be woken once mu is free.
func (l *line[T]) serve() (woken *waiter[T]) {
	if l.stall == nil {
		return nil
	}
	l.endStall()
	for l.waiters.Len() > 0 && (l.phase != open || l.space.hasRoom()) {
		woken = l.finish(l.waiters.Front().Value, woken)
		l.stall.moved = true
	}
	return l.watchStall(woken)
}

// finish ends the wait of w, and returns it at the head of the others that are to be woken.
func (l *line[T]) finish(w, others *waiter[T]) *waiter[T] {
	l.remove(w)
	if l.phase == open {
		l.space.put(w.value)
	} else {
		w.err = ErrClosed
	}
	w.served, w.nextWoken = true, others
	return w
}

func (w *waiter[T]) wakeAll() {
	for w != nil {
		next := w.nextWoken
		w.signal.Post()
		w = next
	}
}
