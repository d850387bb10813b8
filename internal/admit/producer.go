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
	unlock() // calls line.serve, and then line.unlock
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
	served   list.List[*waiter[T]] // those for unlock to wake; empty while mu is free
	reusable list.List[*waiter[T]] // at most maxReusable
	stall    *stall[T]             // nil until a producer has found no room
	phase    phase
}

// A waiter is a sleeping producer. It is guarded by line.mu.
type waiter[T any] struct {
	node      list.Node[*waiter[T]] // once served, it belongs to whoever posts the signal
	ownedNode list.Node[*waiter[T]] // in owned
	owned     *ownedLine[T]         // nil unless it has an origin
	value     T

	served bool // the signal has been or will be posted
	err    error
	signal prim.Signal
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

// enter puts v in if it fits or o has an allowance, and else reports whether the line is
// closed. It requires mu.
func (l *line[T]) enter(v T, r *Request, o owner) (bool, error) {
	if l.refuses(r) {
		return false, ErrClosed
	}
	ok := l.fits(r) || l.useAllowance(o)
	if ok {
		l.space.put(v)
	}
	return ok, nil
}

// tryAdmit is enter for a producer whose context has not been looked at, as most need not be.
func (l *line[T]) tryAdmit(v T, r *Request) (bool, error) {
	l.space.lock()
	ok, err := l.enter(v, r, owner{})
	l.space.unlock()
	return ok, err
}

// admit puts v in, if need be after a wait, or says why not.
func (l *line[T]) admit(v T, r *Request) error {
	var o owner
	if !r.Try {
		o = owner{r.origin(), r.Door.size}
	}
	var w *waiter[T]
	l.space.lock()
	ok, err := l.enter(v, r, o)
	switch {
	case ok || err != nil:
	case r.Try || r.MaxWait == 0:
		err = ErrFull
	default:
		w = l.join(v, o)
	}
	l.space.unlock()
	if w == nil {
		return err
	}
	return l.wait(w, r)
}

// wait returns once w has been served, or has given up.
func (l *line[T]) wait(w *waiter[T], r *Request) error {
	err := l.sleep(w, r)
	l.space.lock()
	if w.served && err != nil { // too late to give up
		l.mu.Unlock()
		w.signal.Wait()
		l.space.lock()
	}
	if w.served {
		err = w.err
	}
	l.recycle(w)
	l.space.unlock()
	return err
}

// sleep consumes w's signal, or returns why r gives up.
func (l *line[T]) sleep(w *waiter[T], r *Request) error {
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
	if r.Pass != nil {
		r.Pass.setLetIn(func() { l.letIn(w) })
		defer r.Pass.setLetIn(nil)
	}
	switch {
	case w.signal.WaitOrEither(r.Ctx.Done(), closed, expired):
		return nil
	case prim.IsClosed(r.Ctx.Done()):
		return taskctx.ErrOf(r.Ctx)
	case prim.IsClosed(closed):
		return ErrClosed
	default:
		return fmt.Errorf("%w after waiting %v", ErrFull, r.MaxWait)
	}
}

// letIn serves w out of turn, room or no room.
func (l *line[T]) letIn(w *waiter[T]) {
	l.space.lock()
	defer l.space.unlock()
	if !w.served {
		l.finish(w)
	}
}

// The rest of the file requires mu.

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

// serve lets in the waiters that fit, and those that stall.go lets past the bound.
func (l *line[T]) serve() {
	if l.stall == nil {
		return
	}
	l.endStall()
	for l.waiters.Len() > 0 && (l.phase != open || l.space.hasRoom()) {
		l.finish(l.waiters.Front().Value)
		l.stall.moved = true
	}
	l.watchStall()
}

// finish ends the wait of w.
func (l *line[T]) finish(w *waiter[T]) {
	l.remove(w)
	if l.phase == open {
		l.space.put(w.value)
	} else {
		w.err = ErrClosed
	}
	w.served = true
	l.served.Push(&w.node)
}

// unlock releases mu, and only then wakes those served, since a wake may take a system call.
func (l *line[T]) unlock() {
	served := l.served
	l.served = list.List[*waiter[T]]{}
	l.mu.Unlock()
	for served.Len() > 0 {
		served.Pop().Value.signal.Post()
	}
}
