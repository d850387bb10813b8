//go:build pilfer_explore

package prim

import (
	"context"
	"time"

	"github.com/pilfer/pilfer/internal/explore"
)

// Exploring reports whether the explorer drives this build.
const Exploring = true

// Go starts fn on a new thread of the explorer.
func Go(fn func()) { explore.Go(fn) }

// Yield lets other threads run first.
func Yield() { explore.Yield() }

// Spin does nothing: a delay is one of the schedules.
func Spin(int) {}

// A Timer is the explorer's [time.Timer].
type Timer struct{ timer *explore.Timer }

// AfterFunc runs fn when the model's [explore.TimerMode] allows.
func AfterFunc(_ time.Duration, fn func()) *Timer { return &Timer{explore.AfterFunc(fn)} }

// Stop is [time.Timer.Stop].
func (t *Timer) Stop() bool { return t.timer.Stop() }

// Reset is [time.Timer.Reset].
func (t *Timer) Reset(time.Duration) bool { return t.timer.Reset() }

// AfterDone runs f on a new thread once ctx has ended, unless stop comes first.
// The model must bring about one or the other.
func AfterDone(ctx context.Context, f func()) (stop func() bool) {
	var settled Bool
	done := ctx.Done()
	explore.Go(func() {
		explore.Block("AfterDone", func() bool { return settled.value || closed(done) })
		if !settled.Swap(true) {
			f()
		}
	})
	return func() bool { return !settled.Swap(true) }
}

// A Mutex is the explorer's [sync.Mutex].
type Mutex struct {
	object explore.Object
	locked bool
	free   func() bool // bound once, so that Lock does not allocate each time
}

// Lock waits for m and takes it.
func (m *Mutex) Lock() {
	if m.free == nil {
		m.free = func() bool { return !m.locked }
	}
	explore.Block("Lock", m.free)
	m.object.Write()
	m.locked = true
}

// Unlock releases m. It is no scheduling point: whatever others can do just
// before it, they can do just after.
func (m *Mutex) Unlock() {
	explore.Assert(m.locked, "Unlock of a free Mutex")
	m.object.Write()
	m.locked = false
}

// A Pool is the explorer's [sync.Pool]. It loses nothing, so that runs do not depend on the
// collector. Its methods are neither scheduling points nor shared writes.
type Pool struct{ items []any }

// Put adds v.
func (p *Pool) Put(v any) { p.items = append(p.items, v) }

// Get removes the last item, or returns nil.
func (p *Pool) Get() (v any) {
	if last := len(p.items) - 1; last >= 0 {
		v, p.items = p.items[last], p.items[:last]
	}
	return v
}

// WaitEither returns once a or b is closed. Either may be nil.
func WaitEither(a, b <-chan struct{}) {
	explore.Block("WaitEither", func() bool { return closed(a) || closed(b) })
	if closed(a) {
		explore.Observe(1)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A Signal wakes one thread. It remembers one Post that nobody waits for yet.
type Signal struct{ *signal }

type signal struct {
	object explore.Object
	posted bool
}

// NewSignal returns a Signal that is not posted.
func NewSignal() Signal { return Signal{new(signal)} }

// Post wakes the waiter. The schedule fails if the previous Post has not been consumed.
func (s Signal) Post() {
	explore.Step("Post")
	explore.Assert(!s.posted, "Post of a Signal that is posted already")
	s.object.Write()
	s.posted = true
}

// Wait consumes a Post.
func (s Signal) Wait() { s.WaitOr(nil, nil) }

// WaitOr consumes a Post and returns true, or returns false once cancel is
// closed. If expired is not nil, a timer of the explorer stands in for it.
func (s Signal) WaitOr(cancel <-chan struct{}, expired <-chan time.Time) bool {
	return s.WaitOrEither(cancel, nil, expired)
}

// WaitOrEither is WaitOr with a second channel that ends the wait.
func (s Signal) WaitOrEither(a, b <-chan struct{}, expired <-chan time.Time) bool {
	timedOut := false
	if expired != nil {
		defer explore.AfterFunc(func() { timedOut = true }).Stop()
	}
	ended := func() bool { return timedOut || closed(a) || closed(b) }
	explore.Block("Wait", func() bool { return s.posted || ended() })
	if !s.posted || ended() && explore.Choose(2) == 1 {
		s.object.Read()
		explore.Observe(1)
		return false
	}
	s.object.Write()
	s.posted = false
	return true
}
