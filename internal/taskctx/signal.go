package taskctx

// A Done channel that has been handed out must be closed when the parent ends,
// even long after the task has returned: a child or a goroutine may still wait
// on it. But a parent that lives as long as the process must not collect a
// callback for every task that ever asked. Only the garbage collector knows
// when the last waiter is gone. So once the task has returned, the parent holds
// the channel weakly, and the channel's collection removes the callback.

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/pilfer/pilfer/internal/clock"
)

// ties is what a Context needs once it has handed out a Done channel.
type ties struct {
	done   chan struct{} // read-only
	signal *signal       // read-only

	// tied is set under Context.state's lock, after the two functions. Whichever of that
	// and Finish comes second calls loosen.
	tied                    bool
	untieParent, untieAbort func() bool
}

// A signal closes a Done channel and holds the contexts derived from it. It
// does not point back to its Context.
type signal struct {
	mu        sync.Mutex           // guards all below; taken after Context.state's lock
	channel   func() chan struct{} // returns nil if it has been collected; is nil once closed
	callbacks map[*func()]bool     // true for a derived context, false for a task
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done implements [context.Context].
func (c *Context) Done() <-chan struct{} {
	switch t := c.tie(); {
	case t != nil:
		return t.done
	case c.ending.Load() != nil:
		return closed
	default:
		return c.parent().Done()
	}
}

// AfterFunc lets package context attach derived contexts without a goroutine each.
func (c *Context) AfterFunc(f func()) (stop func() bool) { return c.afterFunc(f, true) }

// asParent is a Context to which a task attaches, rather than a derived context.
type asParent struct{ *Context }

func (p asParent) AfterFunc(f func()) (stop func() bool) { return p.afterFunc(f, false) }

func (c *Context) afterFunc(f func(), derived bool) (stop func() bool) {
	if t := c.tie(); t != nil {
		return t.signal.add(f, derived)
	}
	if c.ending.Load() != nil {
		go f()
		return func() bool { return false }
	}
	return c.AfterParent(f)
}

// AfterParent calls f on a new goroutine once c's parent has ended, as
// [context.AfterFunc] does.
func (c *Context) AfterParent(f func()) (stop func() bool) {
	parent := c.parent()
	done := parent.Done()
	if done == nil {
		return func() bool { return true }
	}
	// Under a wrapper such as WithValue, package context would not find our
	// AfterFunc method, and would spend a goroutine on waiting.
	if inner, ok := parent.Value(self{}).(*Context); ok && inner.Done() == done {
		parent = asParent{inner}
	}
	return context.AfterFunc(parent, f)
}

// tie returns c's ties, making them on first use. It returns nil if c needs
// none, having ended or finished before.
func (c *Context) tie() *ties {
	c.state.Lock()
	t := c.ties
	if t != nil || c.finished() || c.ending.Load() != nil {
		c.state.Unlock()
		return t
	}
	done := make(chan struct{})
	t = &ties{done: done, signal: &signal{channel: func() chan struct{} { return done }}}
	c.ties = t
	c.state.Unlock()

	notice := func() { _ = c.Err() }
	t.untieParent = c.AfterParent(notice)
	t.untieAbort = context.AfterFunc(c.shared.Abort, notice)
	notice() // if the parent has ended already, the channel is closed when Done returns

	c.state.Lock()
	t.tied = true
	loosen := c.finished()
	c.state.Unlock()
	if loosen {
		c.loosen()
	}
	return t
}

// loosen replaces the ties that keep c alive by one that does not.
func (c *Context) loosen() {
	t := c.ties
	t.untieParent()
	t.untieAbort()
	t.untieParent, t.untieAbort = nil, nil
	if c.Err() != nil || c.parent().Done() == nil {
		return
	}
	s := t.signal
	untie := c.AfterParent(func() { runAll(s.close()) })
	if now := clock.New(); now.Fake() {
		return // a cleanup would run outside the testing/synctest bubble
	}

	// Package weak takes only pointers, and a channel is one.
	object := (*byte)(reflect.ValueOf(t.done).UnsafePointer())
	ref := weak.Make(object)
	s.mu.Lock()
	if s.channel != nil {
		s.channel = func() chan struct{} {
			object := ref.Value()
			return *(*chan struct{})(unsafe.Pointer(&object))
		}
	}
	s.mu.Unlock()
	runtime.AddCleanup(object, func(untie func() bool) { untie() }, untie)
}

// close closes the channel if it is open, and returns the callbacks to be run.
func (s *signal) close() []func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel == nil {
		return nil
	}
	if done := s.channel(); done != nil {
		close(done)
	}
	var callbacks []func()
	for f := range s.callbacks {
		callbacks = append(callbacks, *f)
	}
	s.channel, s.callbacks = nil, nil
	return callbacks
}

func (s *signal) hasDerived() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, derived := range s.callbacks {
		if derived {
			return true
		}
	}
	return false
}

// add registers f, which keeps the Context and so the channel alive.
func (s *signal) add(f func(), derived bool) (stop func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.channel == nil:
		go f() // the caller holds a lock that f takes
	case s.callbacks == nil:
		s.callbacks = map[*func()]bool{&f: derived}
	default:
		s.callbacks[&f] = derived
	}
	return func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, pending := s.callbacks[&f]
		delete(s.callbacks, &f)
		return pending
	}
}

func runAll(callbacks []func()) {
	for _, f := range callbacks {
		f()
	}
}
