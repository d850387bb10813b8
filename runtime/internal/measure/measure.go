// Package measure is the hook by which package workspan sees a fork-join computation.
//
// Everything that forks asks [Current] first. If there is a Meter, it offers nothing to
// thieves, but runs its branches one by one and tells a [Fork] where each ends. The only
// Meter is workspan's, so a program that does not import that package has none of its code.
//
// A branch is marked by calls before and after it, and not passed as a function. A function
// that is given to an interface escapes, and every caller of Join would allocate it.
package measure

import (
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/internal/goroutine"
)

// A Meter times the parts of a computation. Only the goroutine that has it may use it, or its Forks.
type Meter interface {
	// Fork begins a fork, and its first branch.
	Fork() Fork
	// Limit begins a call whose parts run at most n at a time.
	Limit(n int) Call
	// Enter is the function [Enter].
	Enter() Call
	// Workers returns the number of workers for which work is to be divided.
	Workers() int
	// Work returns the time of the parts that have ended.
	Work() time.Duration
}

// A Fork is some branches that could run in parallel, and here run one by one.
type Fork interface {
	// Next ends a branch, and begins one that depends on no other.
	Next()
	// Spawn makes run a branch that follows the parts so far. fn is the user's function that it calls.
	Spawn(fn any, run func())
	// Join ends the last branch, runs those that were spawned, and continues after the
	// longest. The Fork must not be used again.
	Join()

	// Pause and Resume are Next for branches that depend on each other, in a fork that was
	// begun within [Enter]. Pause returns the chain through the branch, and describe turns
	// words for the call, such as "in parallel.ForSeq", into words for the branch.
	Pause(describe func(call string) string) Chain
	Resume(after Chain)
}

// A Chain is a sequence of parts, each of which must follow the one before. It is
// a value: a copy shares the steps so far, and goes on by itself. The zero Chain is empty.
type Chain struct {
	Length time.Duration
	Steps  any // the Meter's record of where that time went
}

// Longer returns the longer of two chains.
func Longer(a, b Chain) Chain {
	if b.Length > a.Length {
		return b
	}
	return a
}

var (
	running atomic.Int32 // calls of With under way; anyone reads
	meters  goroutine.Table[Meter]
)

// With calls body, during which m is the calling goroutine's Meter.
func With(m Meter, body func()) {
	running.Add(1)
	defer running.Add(-1)
	meters.With(&m, body)
}

// Current returns the calling goroutine's Meter, or nil. While nobody measures,
// that costs one load.
func Current() Meter {
	if running.Load() == 0 {
		return nil
	}
	return lookUp()
}

// lookUp is kept out of Current, which is then small enough to be inlined.
//
//go:noinline
func lookUp() Meter {
	if m := meters.Get(); m != nil {
		return *m
	}
	return nil
}

// A Call is a call of a function of pilfer's that has serial steps of its own. It is nil
// if nobody measures.
type Call func()

// Enter keeps the time of such a function apart from that of its caller:
//
//	defer measure.Enter().Leave()
func Enter() Call {
	if m := Current(); m != nil {
		return m.Enter()
	}
	return nil
}

// Leave ends the call.
func (c Call) Leave() {
	if c != nil {
		c()
	}
}
