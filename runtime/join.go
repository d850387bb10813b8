package runtime

import (
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Split returns fn(left) and fn(right), computed in parallel if a worker is free.
// It allocates nothing, and costs little more than the two calls: while w has
// enough on offer to thieves, it just makes them. So recursion needs no cut-off,
// and the halves must not wait for each other.
//
// If a half panics or calls Goexit, Split does the same once the other has ended;
// if that had not started, it may be skipped, so do not rely on it to clean up. While
// Split waits, w runs nothing but forks of those halves, so a lock may be held across it.
func Split[A, R any](w *Worker, fn func(*Worker, A) R, left, right A) (R, R) {
	return inline(func() (R, R) {
		if !w.inPlace() {
			return splitOffered(w, fn, left, right)
		}
		return fn(w, left), fn(w, right)
	})
}

// inline gets body compiled into the caller of its caller. Split's body is over the
// compiler's budget for a function, but a closure counts as small, and one that is
// called once has a far larger budget of its own. A fork in place then needs no stack
// frame, which in a small recursion is a quarter of its cost.
func inline[L, R any](body func() (L, R)) (L, R) { return body() }

// inPlace is not generic, so that its body is exported with this package and is
// inlined wherever Split is instantiated. The check for misuse needs a frame.
func (w *Worker) inPlace() bool { return w.core().InPlace() && !prim.Checked }

func splitOffered[A, R any](w *Worker, fn func(*Worker, A) R, left, right A) (R, R) {
	mustHave(fn != nil)
	l, r, unrun := fork[R, R](w, func(w *Worker) R { return fn(w, left) }, call[A, R]{fn, right}, nil)
	if unrun {
		r = fn(w, right)
	}
	return l, r
}

// Join returns the results of a and b, computed in parallel if a worker is free.
// Unlike [Split] it always offers b to thieves, and b's closure is allocated.
// Panics and locks are as for Split.
func Join[A, B any](w *Worker, a func(*Worker) A, b func(*Worker) B) (A, B) {
	return inline(func() (A, B) {
		mustHave(a != nil && b != nil)
		w.core().CountFork()
		left, right, unrun := fork[A, B](w, a, thunk[B](b), nil)
		if unrun {
			right = b(w)
		}
		return left, right
	})
}

// JoinVoid is [Join] for functions without results.
func JoinVoid(w *Worker, a, b func(*Worker)) {
	mustHave(a != nil && b != nil)
	w.core().CountFork()
	if _, _, unrun := fork[struct{}, struct{}](w, func(w *Worker) struct{} { a(w); return struct{}{} }, action(b), nil); unrun {
		b(w)
	}
}

// JoinErr is [Join] for functions that can fail. It returns a's error, or else
// b's. If a fails before b has started, b is skipped.
func JoinErr(w *Worker, a, b func(*Worker) error) error {
	mustHave(a != nil && b != nil)
	w.core().CountFork()
	errA, errB, unrun := fork[error, error](w, a, thunk[error](b), func(err error) bool { return err != nil })
	switch {
	case errA != nil:
		return errA
	case unrun:
		return b(w)
	}
	return errB
}

func mustHave(functions bool) {
	if !functions {
		panic(ErrNilFunc)
	}
}

// A half is the part of a fork that is offered.
type half[R any] interface{ run(*Worker) R }

type (
	thunk[R any] func(*Worker) R
	action       func(*Worker)

	call[A, R any] struct {
		fn  func(*Worker, A) R
		arg A
	}
)

func (t thunk[R]) run(w *Worker) R      { return t(w) }
func (c call[A, R]) run(w *Worker) R    { return c.fn(w, c.arg) }
func (a action) run(w *Worker) struct{} { a(w); return struct{}{} }

// A frame carries a half to a thief, and its result back. Workers recycle them.
type frame[R any, H half[R]] struct {
	sched.Frame
	half   H
	result R
	_      [prim.LineSize / 2]byte // from the next frame, which may be another worker's
}

// Run implements sched.Body.
func (f *frame[R, H]) Run(thief *sched.Worker) {
	w := enterHalf(thief)
	defer w.leave()
	f.result = f.half.run(w)
}

// fork offers second, calls first, and then takes second back or waits for its thief.
// If skip is not nil and accepts first's result, an unstolen second is not run.
//
// As a rule it leaves an unstolen second to its caller, and returns unrun. The caller makes
// a direct call from a shallower stack, which saves a small recursion 7% of its time.
func fork[L, R any, H half[R]](w *Worker, first func(*Worker) L, second H, skip func(L) bool) (_ L, _ R, unrun bool) {
	if m := measure.Current(); m != nil {
		left, right := forkMeasured[L, R](m, w, first, second, skip)
		return left, right, false
	}
	c := w.core()
	frames := sched.StashOf[frame[R, H]](c)
	f := frames.Reuse()
	if f.half = second; f.Body == nil {
		f.Body = f
	}

	outer, own := w, w
	if prim.Checked {
		defer outer.enterPhase(outer.enterPhase(inFirstHalf))
		own = enterHalf(c)
		defer own.leave()
	}
	outermost, settled := c.BeginFork(), false
	c.Offer(&f.Frame)
	defer func() {
		if outermost {
			c.EndJob()
		}
		if !settled {
			c.Abandon(&f.Frame)
			f.half, f.result = *new(H), *new(R) // the deque may keep f
		}
	}()

	left := first(own)
	outer.enterPhase(inSecondHalf)
	if c.Retract(&f.Frame) {
		settled = true
		f.half = *new(H)
		frames.Put(f)
		if skip != nil && skip(left) {
			return left, *new(R), false
		}
		c.Poll()                       // a deep chain of forks does its work on the way back
		if outermost || prim.Checked { // what is deferred must follow second
			return left, second.run(own), false
		}
		return left, *new(R), true
	}
	failure := c.Await(&f.Frame)
	settled = true
	right := f.result
	f.half, f.result = *new(H), *new(R)
	frames.Put(f)
	c.Reraise(failure)
	return left, right, false
}

// forkMeasured is fork under workspan.Measure, which runs the halves in turn.
func forkMeasured[L, R any, H half[R]](m measure.Meter, w *Worker,
	first func(*Worker) L, second H, skip func(L) bool,
) (left L, right R) {
	f := m.Fork()
	left = first(w)
	f.Next()
	if skip == nil || !skip(left) {
		right = second.run(w)
	}
	f.Join()
	return left, right
}

// A phase is how far the call that received a *Worker has got. See lease_race.go.
type phase int32

const (
	inOwnCall    phase = iota
	inFirstHalf        // which stays on the goroutine, and so may use the outer Worker
	inSecondHalf       // which may not
	expired
)
