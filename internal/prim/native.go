//go:build !pilfer_explore

package prim

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// Exploring reports whether the explorer drives this build. Spin loops run a
// single round under it, since further rounds add schedules but no states.
const Exploring = false

// The standard types, under names that the explorer can take over.
//
//nolint:revive // Each is documented where it is defined.
type (
	Bool           = atomic.Bool
	Int32          = atomic.Int32
	Int64          = atomic.Int64
	Uint32         = atomic.Uint32
	Uint64         = atomic.Uint64
	Pointer[T any] = atomic.Pointer[T]
	Mutex          = sync.Mutex
	Pool           = sync.Pool
	Timer          = time.Timer
)

// Preset sets p, which is not shared yet. It spares each task an atomic store, some 10 ns.
func Preset[T any](p *Pointer[T], v *T) { *(**T)(unsafe.Pointer(p)) = v }

// A Pointer is nothing but its pointer, or this does not compile.
var _ [0]struct{} = [unsafe.Sizeof(Pointer[int]{}) - unsafe.Sizeof(new(int))]struct{}{}

// Go starts fn on a new goroutine.
func Go(fn func()) { go fn() }

// AfterFunc is [time.AfterFunc].
func AfterFunc(d time.Duration, fn func()) *Timer { return time.AfterFunc(d, fn) }

// AfterDone is [context.AfterFunc].
func AfterDone(ctx context.Context, fn func()) (stop func() bool) { return context.AfterFunc(ctx, fn) }

// Yield lets other goroutines run. A loop that cannot end until another
// goroutine acts must call it.
func Yield() { runtime.Gosched() }

// Spin burns about n processor cycles without touching memory.
//
//go:noinline
func Spin(n int) {
	for range n { //nolint:revive // The empty loop is the delay.
	}
}

// WaitEither returns once a or b is closed. Either may be nil.
func WaitEither(a, b <-chan struct{}) {
	select {
	case <-a:
	case <-b:
	}
}

// A Signal wakes one goroutine. It remembers one Post that nobody waits for yet.
type Signal struct{ c chan struct{} }

// NewSignal returns a Signal that is not posted.
func NewSignal() Signal { return Signal{make(chan struct{}, 1)} }

// Post wakes the waiter. The previous Post must have been consumed.
func (s Signal) Post() { s.c <- struct{}{} }

// Wait consumes a Post.
func (s Signal) Wait() { <-s.c }

// WaitOr consumes a Post and returns true, or returns false once cancel is
// closed or expired delivers. Either may be nil.
func (s Signal) WaitOr(cancel <-chan struct{}, expired <-chan time.Time) bool {
	if cancel == nil && expired == nil {
		<-s.c
		return true
	}
	select {
	case <-s.c:
		return true
	case <-cancel:
	case <-expired:
	}
	return false
}

// WaitOrEither is WaitOr with a second channel that ends the wait.
func (s Signal) WaitOrEither(a, b <-chan struct{}, expired <-chan time.Time) bool {
	if b == nil {
		return s.WaitOr(a, expired)
	}
	select {
	case <-s.c:
		return true
	case <-a:
	case <-b:
	case <-expired:
	}
	return false
}
