package explore

import (
	"fmt"
	"slices"
)

// active returns the execution, for operations that mean nothing without one.
func active() *execution {
	if current == nil {
		panic("explore: no model is running (under the tag pilfer_explore, run only the Explore tests)")
	}
	return current
}

// Step is a scheduling point: other threads may run before it returns. op names
// what the caller does next. Outside a model it does nothing.
func Step(op string) {
	if x := current; x != nil {
		x.pause(op)
	}
}

// Block is a Step that returns only when ready reports true. The explorer calls
// ready at any time; it must change nothing and reach no scheduling point.
func Block(op string, ready func() bool) {
	if current == nil && ready() {
		return
	}
	x := active()
	x.running.ready = ready
	x.pause(op)
}

// Yield is the Step of a thread that cannot go on until another acts. The others
// go first, at no cost in preemptions, until one of them writes or each has had
// a turn.
func Yield() {
	x := active()
	t := x.running
	t.fresh, t.yielding, t.spins, x.yields = false, true, true, true
	t.deferTo = (1<<len(x.threads) - 1) &^ t.bit()
	x.pause("Yield")
}

// Quiesce waits until no other thread can run and no timer can fire.
func Quiesce() {
	x := active()
	x.running.fresh, x.running.quiescing = false, true
	x.pause("Quiesce")
}

// SetUp calls fn and then Quiesce, in one order only. It brings a model to the
// state from which it is worth exploring.
func SetUp(fn func()) {
	x := active()
	coasting := x.coasting
	x.coasting = true
	fn()
	Quiesce()
	x.coasting = coasting
}

// Coast runs the rest of the schedule in one order only. It saves exploring a
// tear-down that another model covers.
func Coast() { active().coasting = true }

// Go starts a thread.
func Go(fn func()) { active().spawn(fn) }

// Parallel runs each function on a thread of its own, and waits for them all.
func Parallel(fns ...func()) {
	x := active()
	threads := make([]*thread, len(fns))
	for i, fn := range fns {
		threads[i] = x.spawn(fn)
	}
	Block("Parallel", func() bool {
		return !slices.ContainsFunc(threads, func(t *thread) bool { return !t.done })
	})
	for _, t := range threads {
		x.absorb(x.running, t.hash)
	}
}

// Choose returns each number from 0 to n-1, in different schedules. n is at most 256.
func Choose(n int) int {
	x := active()
	pick, given := x.given()
	if !given {
		x.options = x.options[:0]
		for i := range n {
			x.options = append(x.options, option{pick: uint8(i), hash: mix(x.running.hash, uint64(i))})
		}
		pick = x.decide(x.options)
	}
	if pick >= n {
		x.diverge()
	}
	if x.failure != "" {
		Failf("%s", x.failure)
	}
	Observe(uint64(pick))
	return pick
}

// Observe records that the running thread has learned value by other means than
// an Object, so that schedules in which it learns another are told apart.
func Observe(value uint64) {
	x := active()
	x.absorb(x.running, value)
}

// Failf fails the schedule. It does not return, and runs no deferred calls.
func Failf(format string, args ...any) {
	x := active()
	x.failure = fmt.Sprintf(format, args...)
	x.running.co.yield(struct{}{})
}

// Assert calls Failf unless ok.
func Assert(ok bool, format string, args ...any) {
	if !ok {
		Failf(format, args...)
	}
}

// An Object stands for something that threads share. Its methods record an
// access and are not scheduling points. Outside a model they do nothing.
type Object struct{ writer uint64 }

// Read records that the running thread depends on the last Write.
func (o *Object) Read() {
	if x := current; x != nil {
		x.absorb(x.running, o.writer)
	}
}

// Write records that the running thread reads and changes o.
func (o *Object) Write() {
	x := current
	if x == nil {
		return
	}
	t := x.running
	x.absorb(t, o.writer)
	o.writer, t.fresh = t.hash, false
	if x.yields && !t.spins {
		for _, other := range x.threads {
			other.deferTo = 0
		}
	}
}
