package parallel

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// A loop shares a range of indices among workers, and combines their results
// in index order.
//
// Every span with unclaimed indices has exactly one splitter: a forked half
// that splits the span when it is run. A thief that runs it offers two new
// splitters, one for its own span and one for what its victim has left. So an
// idle worker finds every unclaimed index without its owner's help, and a loop
// that nobody helps with costs a single fork. Spans halve as splitters nest,
// which keeps the depth logarithmic.
type loop[R any] struct {
	body drainer[R]

	// combine joins the results of adjacent ranges. It may be nil if body
	// has no results.
	combine func(R, R) R

	// beforeSplit, unless nil, is called by a thief before each split. It may
	// wait, so that the owner leaves nothing to take.
	beforeSplit func(*runtime.Worker, *span)

	limit limit
	whole offer[R] // the caller's span
}

// A drainer works through a span as its owner.
type drainer[R any] interface {
	Drain(*runtime.Worker, *span) partial[R]
}

type drainFunc[R any] func(*runtime.Worker, *span) partial[R]

func (f drainFunc[R]) Drain(w *runtime.Worker, s *span) partial[R] { return f(w, s) }

// A limit is the first index that a loop has no use for. Anyone lowers it, to 0
// in order to abandon the loop. The zero limit admits every index.
type limit struct {
	cut atomic.Int64 // the distance from math.MaxInt
}

func (l *limit) admits(i int) bool { return int64(i) < math.MaxInt-l.cut.Load() }

func (l *limit) lower(to int) {
	for {
		old, cut := l.cut.Load(), int64(math.MaxInt-to)
		if old >= cut || l.cut.CompareAndSwap(old, cut) {
			return
		}
	}
}

// A partial is the result of a range of indices, which may have been empty.
type partial[R any] struct {
	value R
	ok    bool
}

// none is the result of a loop that has no result.
type none = partial[struct{}]

// each calls drain for spans that together cover [0, n).
func each(w *runtime.Worker, n int, drain func(*runtime.Worker, *span) none) {
	gather(w, n, drain, nil)
}

// gather is each for a drain with results, which it combines in index order.
func gather[R any](w *runtime.Worker, n int,
	drain func(*runtime.Worker, *span) partial[R], combine func(R, R) R,
) partial[R] {
	return runLoop(w, n, drainFunc[R](drain), combine, nil)
}

// runLoop has body work through [0, n). combine is nil for a loop without results, and
// beforeSplit is nil unless a split is costly. See loop.beforeSplit.
func runLoop[R any](w *runtime.Worker, n int,
	body drainer[R], combine func(R, R) R, beforeSplit func(*runtime.Worker, *span),
) partial[R] {
	if n == 0 {
		return partial[R]{}
	}
	l := runtime.Borrow[loop[R]](w)
	l.body, l.combine, l.beforeSplit = body, combine, beforeSplit
	defer func() {
		l.body, l.combine, l.beforeSplit, l.limit = nil, nil, nil, limit{} // lest it keep the callbacks alive
		runtime.Return(w, l)
	}()
	if m := measure.Current(); m != nil {
		return l.measured(m, w, n)
	}
	if prim.Race {
		// Only a second half is barred from the outer Worker. As one, the loop
		// catches a callback that uses it even if nothing is stolen.
		_, p := runtime.Join(w,
			func(*runtime.Worker) (nothing struct{}) { return },
			func(w *runtime.Worker) partial[R] { return l.run(w, &l.whole, 0, n) })
		return p
	}
	return l.run(w, &l.whole, 0, n)
}

// An offer is a span with its splitter. Workers recycle them, so that the
// closure is allocated once: in a short loop it would be a tenth of the cost.
type offer[R any] struct {
	span     span
	loop     *loop[R]
	splitter func(*runtime.Worker) partial[R] // split
}

func (o *offer[R]) split(w *runtime.Worker) partial[R] {
	if o.span.available() == 0 { // as when nobody stole the splitter
		return partial[R]{}
	}
	if o.span.hi-o.span.lo <= shortSpan {
		o.span.watch()
	}
	return o.loop.help(w, &o.span)
}

// run makes o the span [lo, hi), and works through it with its splitter on offer.
// It returns the result of the whole span.
func (l *loop[R]) run(w *runtime.Worker, o *offer[R], lo, hi int) partial[R] {
	if o.loop = l; o.splitter == nil {
		o.splitter = o.split
	}
	s := &o.span
	s.reset(lo, hi, &l.limit)
	if hi-lo == 1 {
		return l.own(w, s)
	}
	return l.merge(runtime.Join(w, func(w *runtime.Worker) partial[R] { return l.own(w, s) }, o.splitter))
}

// runStolen is run for the indices that a thief has taken.
func (l *loop[R]) runStolen(w *runtime.Worker, lo, hi int) partial[R] {
	o := runtime.Borrow[offer[R]](w)
	defer runtime.Return(w, o)
	return l.run(w, o, lo, hi)
}

// own returns the result of the indices of s that no thief takes.
func (l *loop[R]) own(w *runtime.Worker, s *span) partial[R] {
	returned := false
	defer l.abandonUnless(&returned)
	p := l.body.Drain(w, s)
	returned = true
	return p
}

// help is the work of victim's splitter. It returns the result of all that is
// taken from victim from now on.
func (l *loop[R]) help(w *runtime.Worker, victim *span) partial[R] {
	if l.beforeSplit != nil {
		l.beforeSplit(w, victim)
	}
	lo, hi := victim.split()
	if lo == hi {
		return partial[R]{}
	}
	upper, lower := runtime.Join(w,
		func(w *runtime.Worker) partial[R] { return l.runStolen(w, lo, hi) },
		func(w *runtime.Worker) partial[R] { return l.help(w, victim) })
	return l.merge(lower, upper)
}

// merge combines adjacent results. An abandoned loop has gaps, which combine
// must not see.
func (l *loop[R]) merge(lower, upper partial[R]) partial[R] {
	if !lower.ok {
		return upper
	}
	if !upper.ok || !l.limit.admits(0) {
		return lower
	}
	returned := false
	defer l.abandonUnless(&returned)
	lower.value = l.combine(lower.value, upper.value)
	returned = true
	return lower
}

// abandonUnless is deferred around callbacks. It stops the other workers on a
// panic or Goexit, and leaves either on its way with its stack.
func (l *loop[R]) abandonUnless(returned *bool) {
	if !*returned {
		l.limit.lower(0)
	}
}

// checkCount refuses a negative count that was passed to the named function.
func checkCount(function string, n int) error {
	if n < 0 {
		return fmt.Errorf("parallel: %s: negative count %d", function, n)
	}
	return nil
}

// mustCount is checkCount for functions without an error result.
func mustCount(function string, n int) {
	if err := checkCount(function, n); err != nil {
		panic(err)
	}
}
