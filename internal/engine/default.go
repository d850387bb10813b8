package engine

// The default runtime: one for the process, and one for each testing/synctest bubble,
// since goroutines, channels and timers cannot be shared with a bubble.

import (
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/job"
)

var defaults struct {
	process atomic.Pointer[Engine] // written under mu

	mu sync.Mutex
	// Go does not say when a bubble ends, so its Engine lasts only while something else leads to it.
	bubbles map[goroutine.BubbleID]weak.Pointer[Engine]
}

// Default returns the public face of the caller's default runtime. If there is none, it
// calls newRuntime for one, and for its Engine.
func Default[R any](newRuntime func(inBubble bool) (*R, *Engine)) *R {
	bubble := goroutine.Bubble()
	if e := defaults.process.Load(); e != nil && bubble == 0 {
		return e.face.(*R)
	}
	defaults.mu.Lock()
	defer defaults.mu.Unlock()
	if e := defaultIn(bubble); e != nil {
		return e.face.(*R)
	}

	face, e := newRuntime(bubble != 0)
	// Blocked members take up room, so they get a queue of their own.
	q, _ := e.NewQueue(QueueConfig{Name: "errgroup", Size: mainRing, TenantSize: 1, Weight: 1, Overflow: Unbounded}) // the first cannot fail
	e.face, e.turns = face, job.NewTurns(&q.Queue)
	if bubble == 0 {
		defaults.process.Store(e)
		shared.Store(e.Sched)
		return face
	}
	if defaults.bubbles == nil {
		defaults.bubbles = map[goroutine.BubbleID]weak.Pointer[Engine]{}
	}
	maps.DeleteFunc(defaults.bubbles, func(_ goroutine.BubbleID, e weak.Pointer[Engine]) bool { return e.Value() == nil })
	defaults.bubbles[bubble] = weak.Make(e)
	return face
}

// DefaultTurns returns the queue of turns of the runtime that face, which calls Default, returns.
func DefaultTurns[R any](face func() *R) *job.Turns {
	bubble := goroutine.Bubble()
	if e := defaults.process.Load(); e != nil && bubble == 0 {
		return e.turns
	}
	defer runtime.KeepAlive(face())
	defaults.mu.Lock()
	defer defaults.mu.Unlock()
	return defaultIn(bubble).turns
}

// defaultIn requires defaults.mu.
func defaultIn(bubble goroutine.BubbleID) *Engine {
	if bubble == 0 {
		return defaults.process.Load()
	}
	return defaults.bubbles[bubble].Value()
}
