// Package goroutine reads the calling goroutine's own state, for which Go has no
// API: which worker it is ([Table]), whether it has locked its thread ([Locks]),
// its profile labels ([CurrentLabels]) and its testing/synctest bubble ([Bubble]).
// All that pilfer assumes of the insides of Go's runtime is here, and the tests
// fail on a Go that differs.
//
// Three lines of assembly return the goroutine's descriptor, and the fields that
// matter are found in it at start-up, by experiment. Each answer then takes a few
// nanoseconds. Under the build tag purego, or if an experiment fails, the answers
// come from the goroutine's own traceback, which takes microseconds.
package goroutine

import (
	"runtime"
	"time"
	"unsafe"
)

// ID returns the calling goroutine's number, as tracebacks show it.
func ID() uint64 {
	if fields.id != 0 {
		return *fieldOf[uint64](descriptor(), fields.id)
	}
	return readHeader().id
}

// Hash returns a number by which goroutines can spread themselves over shards. It never
// changes, and is always cheap: without the descriptor it is 0 for all.
func Hash() uint32 { return spread(uintptr(descriptor())) }

func spread(address uintptr) uint32 {
	const golden = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio, which spreads evenly spaced addresses
	return uint32(uint64(address) * golden >> 32)
}

// Locks returns how many calls of [runtime.LockOSThread] the calling goroutine has
// not yet undone. So a goroutine that holds a lock of its own, as a pinned one
// does, can tell whether a function that it called has left another.
//
// A traceback does not give the count: where that is the source, the result is at
// most 1.
func Locks() int {
	if fields.lockCount != 0 {
		return fields.locks()
	}
	return locksInTraceback()
}

// A LockProbe is [Locks] for a hot loop: while the goroutine is not locked, it costs
// one load and no call. Only the goroutine that made it may use it. The zero value
// works on any, at the price of Locks.
type LockProbe struct{ lockedThread *uintptr }

// NewLockProbe returns a probe of the calling goroutine.
func NewLockProbe() LockProbe {
	if fields.lockedThread == 0 {
		return LockProbe{}
	}
	return LockProbe{fieldOf[uintptr](descriptor(), fields.lockedThread)}
}

// Locks returns what [Locks] would.
func (p LockProbe) Locks() int {
	if p.lockedThread != nil && *p.lockedThread == 0 {
		return 0
	}
	return Locks()
}

func locksInTraceback() int {
	if runtime.GOARCH != "wasm" && readHeader().locked { // WebAssembly has no threads to lock
		return 1
	}
	return 0
}

// A BubbleID identifies a testing/synctest bubble. No two bubbles of a process have
// the same, and 0 stands for none.
type BubbleID uint64

// Bubble returns the calling goroutine's bubble. Outside one that takes a few
// nanoseconds, or at worst a reading of the clock. Inside one it takes microseconds.
func Bubble() BubbleID {
	if fields.bubble != 0 {
		if *fieldOf[uintptr](descriptor(), fields.bubble) == 0 {
			return 0
		}
	} else if now := time.Now(); now != now.Round(0) { //nolint:staticcheck // Unlike Equal, == sees the monotonic reading.
		return 0 // only a bubble's clock has no monotonic reading
	}
	return readHeader().bubble
}

// Labels is an immutable set of profile labels, as package runtime/pprof gives to a
// goroutine. The zero value is the empty set. Copies of one set are equal under ==.
type Labels struct{ set unsafe.Pointer }

// CurrentLabels returns the calling goroutine's labels.
func CurrentLabels() Labels { return Labels{getProfLabel()} }

// SetLabels replaces the calling goroutine's labels.
func SetLabels(l Labels) { setProfLabel(l.set) }

// Go has promised to keep these two, with their signatures: go.dev/issue/67401.

//go:linkname getProfLabel runtime/pprof.runtime_getProfLabel
func getProfLabel() unsafe.Pointer

//go:linkname setProfLabel runtime/pprof.runtime_setProfLabel
func setProfLabel(unsafe.Pointer)
