package parallel

import (
	"context"
	"sync/atomic"
	"time"
)

// A search is the context of the tries of one call of [FindAny].
//
// Every node of a tree asks whether it was stopped, and any may make a search, so
// both must cost far less than with [context.WithCancel]. A search does not register
// with the one around it: it looks up to see if it was stopped. To spare it that
// walk, the root counts the searches that have stopped while other workers may
// still be beneath them. Nearly always there is none.
//
// A search that only its caller's goroutine has worked on is not counted, since
// nothing runs beneath it when a try returns. The two sides set their bits in
// one word: either the hit sees the shared bit, or the thief sees the stopped
// bit before it tries anything.
//
// Only Done makes an ordinary context. Its maker publishes it and then reads the
// stopped bit; stop sets the bit and then reads it. So one of them cancels it.
type search struct {
	// These are read-only.
	base  context.Context // the nearest ancestor that is not a search
	outer *search         // the nearest search above, or nil
	root  *search         // the highest search with the same base

	state    atomic.Uint32 // anyone sets bits; none is cleared
	stopping atomic.Int32  // in a root: the counted searches that have not ended
	counted  bool          // set by whoever stops the search, and read by end

	ordinary atomic.Pointer[cancelable] // set once
}

// The bits of search.state.
const (
	stoppedBit = 1 << iota // by a hit, a panic, or the end of the call
	sharedBit              // another worker may be trying
)

type cancelable struct {
	context.Context
	cancel context.CancelFunc
}

// searchKey finds the nearest search through other kinds of context.
type searchKey struct{}

// begin sets up a search beneath parent.
func (s *search) begin(parent context.Context) {
	if outer, ok := parent.(*search); ok {
		s.base, s.outer, s.root = outer.base, outer, outer.root
		return
	}
	s.base, s.root = parent, s
	s.outer, _ = parent.Value(searchKey{}).(*search)
}

// markShared must precede a try on any worker but the caller's.
func (s *search) markShared() { s.state.Or(sharedBit) }

// stop ends the context, and reports whether the caller was the first to.
func (s *search) stop() bool {
	if !s.state.CompareAndSwap(0, stoppedBit) {
		// The count rises first, so that a search beneath that has seen the bit
		// once goes on seeing it.
		s.root.stopping.Add(1)
		if s.state.Or(stoppedBit)&stoppedBit != 0 {
			s.root.stopping.Add(-1)
			return false
		}
		s.counted = true
	}
	s.cancelOrdinary()
	return true
}

// end is called once all tries have returned.
func (s *search) end() {
	if s.counted {
		s.root.stopping.Add(-1)
	}
	s.state.Or(stoppedBit)
	s.cancelOrdinary()
}

func (s *search) cancelOrdinary() {
	if c := s.ordinary.Load(); c != nil {
		c.cancel()
	}
}

// stopped reports whether s or a search above it was stopped.
func (s *search) stopped() bool {
	return s.state.Load()&stoppedBit != 0 || (s.root.stopping.Load() > 0 || s.root.outer != nil) && s.stoppedAbove()
}

func (s *search) stoppedAbove() bool {
	if s.root.stopping.Load() > 0 {
		for above := s; above != s.root; {
			if above = above.outer; above.state.Load()&stoppedBit != 0 {
				return true
			}
		}
	}
	// Other contexts lie between the root and its outer search, and one of them
	// may be a [context.WithoutCancel].
	return s.root.outer != nil && s.base.Err() != nil && s.root.outer.stopped()
}

// asOrdinary returns the ordinary context that stands for s, and makes it if need be.
func (s *search) asOrdinary() context.Context {
	if s.ordinary.Load() == nil {
		parent := s.base
		if s != s.root {
			parent = s.outer.asOrdinary()
		}
		c := new(cancelable)
		c.Context, c.cancel = context.WithCancel(parent)
		if !s.ordinary.CompareAndSwap(nil, c) {
			c.cancel()
		}
	}
	if s.stopped() {
		s.cancelOrdinary()
	}
	return s.ordinary.Load().Context
}

// Deadline implements [context.Context], as do Done, Err and Value.
func (s *search) Deadline() (time.Time, bool) { return s.base.Deadline() }

func (s *search) Done() <-chan struct{} { return s.asOrdinary().Done() }

func (s *search) Err() error {
	if s.ordinary.Load() == nil && !s.stopped() && s.base.Err() == nil {
		return nil
	}
	return s.asOrdinary().Err()
}

func (s *search) Value(key any) any {
	if key == (searchKey{}) {
		return s
	}
	if c := s.ordinary.Load(); c != nil {
		return c.Value(key) // where package context finds the cause, and links children
	}
	return s.base.Value(key)
}

// String keeps package fmt from reading the fields while they change.
func (s *search) String() string { return "parallel.FindAny" }
