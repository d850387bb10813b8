package admit

import (
	"context"
	"fmt"
	"time"

	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

// Forever is the MaxWait of a producer whose context alone bounds its wait.
const Forever time.Duration = -1

// A Request says who a producer is, and what it does when there is no room.
type Request struct {
	Ctx     context.Context // ends the wait
	MaxWait time.Duration
	Forcer  Forcer     // or nil
	Closed  *prim.Bool // unless nil, refuses the producer once it is set: see Bound.RefuseClosed

	Try     bool // refuse at once, even a task
	Force   bool // ignore the bound
	Inside  bool // the producer is a task, and so must not wait
	Drained bool // and one of those that a shutdown drains
}

// A Forcer can let a waiting producer in although there is no room.
type Forcer interface {
	// Latch is called before the producer waits. If the result opens, the producer gets in.
	Latch() *Latch
}

// A space is what producers wait for room in. But for lock, its methods require it.
type space[T any] interface {
	lock()
	// unlock calls line.serve, releases the lock, and then wakes those served.
	unlock(added bool)
	hasRoom() bool
	// onlySuspended reports whether suspended tasks alone leave no room.
	onlySuspended() bool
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
// Either the producer's step 2 sees the room, or the consumer sees waiting.
type line[T any] struct {
	space   space[T]   // read-only
	env     *Env       // read-only
	waiting prim.Int32 // waiters.Len(); written under mu

	mu        prim.Mutex // guards all below, and the space
	waiters   list.List[*waiter[T]]
	unchecked int                   // waiters that have not been through Env.FindCreator
	reusable  list.List[*waiter[T]] // at most maxReusable
	phase     phase
}

// A waiter is a sleeping producer. It is guarded by line.mu.
type waiter[T any] struct {
	node           list.Node[*waiter[T]]
	value          T
	closed         *prim.Bool
	served         bool
	err            error
	checkedCreator bool

	signal    prim.Signal
	posted    bool       // the signal has been or will be posted, and has not been consumed
	nextWoken *waiter[T] // belongs to whoever posts it
}

const (
	// maxReusable bounds what a line keeps from a crowd of producers.
	maxReusable = 64

	// creatorSearchAfter is how long suspended tasks keep a producer out before it looks
	// beyond its own creator for a task that waits for it, which stops the world.
	creatorSearchAfter = time.Second
)

// refuses requires mu.
func (l *line[T]) refuses(r *Request) bool {
	return l.phase == sealed || !r.Drained && (l.phase == draining || r.Closed != nil && r.Closed.Load())
}

// fits requires mu.
func (l *line[T]) fits(r *Request) bool { return r.Force || l.waiters.Len() == 0 && l.space.hasRoom() }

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

// admit puts v in, if need be after a wait, or says why not.
func (l *line[T]) admit(v T, r *Request) error {
	l.space.lock()
	switch {
	case l.refuses(r):
		l.space.unlock(false)
		return ErrClosed
	case l.fits(r) || r.Inside && !r.Try:
		l.space.put(v)
		l.space.unlock(true)
		return nil
	case r.Try || r.MaxWait == 0:
		ask := !r.Try && l.space.onlySuspended()
		l.space.unlock(false)
		if ask {
			if _, err := l.env.FindCreator(false); err != nil {
				return err
			}
		}
		return ErrFull
	}
	w := l.join(v)
	w.closed = r.Closed
	l.space.unlock(false)
	return l.wait(w, r)
}

// wait sleeps until w is served, the line closes, or r says to give up.
func (l *line[T]) wait(w *waiter[T], r *Request) (err error) {
	var forced <-chan struct{}
	if r.Forcer != nil {
		forced = r.Forcer.Latch().done
	}
	var giveUp, lookFurther time.Time
	if r.MaxWait != Forever {
		giveUp = time.Now().Add(r.MaxWait)
	}
	for {
		signalled := w.sleep(r.Ctx.Done(), forced, earlier(giveUp, lookFurther))
		if !signalled && err == nil {
			err = r.Ctx.Err()
		}
		l.space.lock()
		if w.posted && !signalled { // too late to give up
			l.mu.Unlock()
			w.signal.Wait()
			l.space.lock()
		}
		w.posted = false
		switch {
		case w.served:
			return l.leave(w, w.err, false)
		case err != nil:
			return l.leave(w, err, false)
		case prim.IsClosed(forced) && l.phase == open:
			l.space.put(w.value)
			return l.leave(w, nil, true)
		case !giveUp.IsZero() && (prim.Exploring && !signalled || !time.Now().Before(giveUp)):
			return l.leave(w, fmt.Errorf("%w after waiting %v", ErrFull, r.MaxWait), false)
		}
		ask := l.space.onlySuspended()
		if !ask && w.checkedCreator { // it will be woken again when they are
			w.checkedCreator = false
			l.unchecked++
		}
		l.space.unlock(false)

		further, final := !signalled && !lookFurther.IsZero(), true
		if ask {
			final, err = l.env.FindCreator(further)
		}
		if lookFurther = (time.Time{}); err != nil {
			forced = closedChan // so that the next sleep returns at once
		} else if !final {
			lookFurther = time.Now().Add(creatorSearchAfter)
		}
	}
}

func (w *waiter[T]) sleep(canceled, forced <-chan struct{}, until time.Time) bool {
	var expired <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		expired = timer.C
	}
	return w.signal.WaitOrEither(canceled, forced, expired)
}

// join and leave require mu. leave releases it, and returns err.
func (l *line[T]) join(v T) *waiter[T] {
	var w *waiter[T]
	if n := l.reusable.Pop(); n != nil {
		w = n.Value
	} else {
		w = &waiter[T]{signal: prim.NewSignal()}
		w.node.Value = w
	}
	w.value = v
	l.waiters.Push(&w.node)
	l.unchecked++
	l.waiting.Add(1)
	return w
}

func (l *line[T]) leave(w *waiter[T], err error, added bool) error {
	l.remove(w)
	*w = waiter[T]{node: w.node, signal: w.signal}
	if l.reusable.Len() < maxReusable {
		l.reusable.Push(&w.node)
	}
	l.space.unlock(added)
	return err
}

func (l *line[T]) remove(w *waiter[T]) {
	if l.waiters.Remove(&w.node) {
		l.waiting.Add(-1)
		if !w.checkedCreator {
			l.unchecked--
		}
	}
}

// serve lets in the waiters that fit, and returns those to be woken once mu is
// free. It requires mu.
//
// If suspended tasks alone keep the rest out, any of those may be a goroutine that
// one of these tasks waits for. Only a goroutine itself can find that out, so each
// is woken once to ask Env.FindCreator, and keeps its place meanwhile.
func (l *line[T]) serve() (woken *waiter[T], added bool) {
	for l.waiters.Len() > 0 && (l.phase != open || l.space.hasRoom()) {
		w := l.waiters.Front().Value
		l.remove(w)
		if w.served = true; l.phase == open {
			l.space.put(w.value)
			added = true
		} else {
			w.err = ErrClosed
		}
		woken = w.wakeAfter(woken)
	}
	if l.unchecked > 0 && l.space.onlySuspended() {
		for n := l.waiters.Back(); l.unchecked > 0; n = n.Prev() {
			if w := n.Value; !w.checkedCreator {
				w.checkedCreator = true
				l.unchecked--
				woken = w.wakeAfter(woken)
			}
		}
	}
	return woken, added
}

// wakeAfter adds w to the waiters that are to be woken, and returns them. It requires mu.
func (w *waiter[T]) wakeAfter(others *waiter[T]) *waiter[T] {
	if w.posted {
		return others
	}
	w.posted, w.nextWoken = true, others
	return w
}

func (w *waiter[T]) wakeAll() {
	for w != nil {
		next := w.nextWoken
		w.signal.Post()
		w = next
	}
}

// earlier returns the earlier of two times, of which a zero one is none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

var closedChan = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()
