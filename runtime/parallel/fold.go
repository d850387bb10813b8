package parallel

import (
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Fold accumulates [0, n) range by range. It returns start() if n is 0, and
// panics if n is negative.
//
// A worker gets an accumulator from start, and passes it through fold for
// consecutive ranges, sized as in [ForRange]. Accumulators are combined in index
// order, as in [Reduce]. No accumulator is shared, so fold and combine may
// change theirs in place.
//
// About three accumulators for each worker exist at once, at most, also if fold
// waits; under [runtime.WithLimit], three for each goroutine that it allows. Fold times
// start and combine, and shares out only work that repays another accumulator.
// Where order does not matter, [ForWith] needs just one for each worker.
func Fold[A any](w *runtime.Worker, n int, start func() A,
	fold func(w *runtime.Worker, acc A, lo, hi int) A, combine func(A, A) A,
) (acc A) {
	mustCount("Fold", n)
	helpers.Narrow(func() { acc = foldWide(w, n, start, fold, combine) })
	return acc
}

// foldWide is Fold for accumulators so small that any number may exist while callbacks wait.
func foldWide[A any](w *runtime.Worker, n int, start func() A,
	fold func(w *runtime.Worker, acc A, lo, hi int) A, combine func(A, A) A,
) A {
	if n == 0 {
		return start()
	}
	f := &folding[A]{start: start, fold: fold, combine: combine}
	if m := measure.Current(); m != nil {
		return f.measured(m, w, n)
	}
	f.first = f.newAccumulator() // before any thief can come, who needs to know its cost
	runLoop(w, n, f, nil, f.cost.awaitWorthSplitting)
	return f.finished[0].acc
}

// A folding is one call of Fold.
//
// A thief's range does not follow what it folded before, so each span needs an
// accumulator of its own. Two rules keep that cheap. A thief splits only a span
// that would outlast the cost. And an accumulator is combined with a neighbour
// as soon as both are finished, so between any two that wait lies a range that
// somebody is working on.
type folding[A any] struct {
	start   func() A
	fold    func(*runtime.Worker, A, int, int) A
	combine func(A, A) A

	first A // belongs to whoever claims index 0
	cost  accumulatorCost

	mu       sync.Mutex
	finished []folded[A] // guarded by mu; no two are adjacent
}

// folded is the accumulator of the indices [lo, hi).
type folded[A any] struct {
	lo, hi int
	acc    A
}

func (f *folding[A]) newAccumulator() A {
	began := time.Since(epoch)
	acc := f.start()
	f.cost.start.Store(int64(time.Since(epoch) - began))
	return acc
}

func (f *folding[A]) Drain(w *runtime.Worker, s *span) none {
	own := folded[A]{lo: s.lo, hi: s.lo}
	for lo, hi := range s.chunks(w) {
		switch lo {
		case 0:
			own.acc, f.first = f.first, own.acc
		case s.lo:
			own.acc = f.newAccumulator()
		}
		own.acc, own.hi = f.fold(w, own.acc, lo, hi), hi
	}
	for own.lo < own.hi && s.limit.admits(0) {
		neighbour, found := f.takeNeighbourOrLeave(own)
		if !found {
			break
		}
		own = f.join(own, neighbour)
	}
	return none{}
}

// takeNeighbourOrLeave removes a finished accumulator that is adjacent to own.
// If there is none, it leaves own for the neighbour that finishes next.
func (f *folding[A]) takeNeighbourOrLeave(own folded[A]) (neighbour folded[A], found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.finished, func(other folded[A]) bool { return other.hi == own.lo || other.lo == own.hi })
	if i < 0 {
		f.finished = append(f.finished, own)
		return neighbour, false
	}
	neighbour = f.finished[i]
	f.finished = slices.Delete(f.finished, i, i+1)
	return neighbour, true
}

// join combines two adjacent accumulators, given in either order.
func (f *folding[A]) join(a, b folded[A]) folded[A] {
	if b.lo < a.lo {
		a, b = b, a
	}
	began := time.Since(epoch)
	acc := f.combine(a.acc, b.acc)
	f.cost.combine.Store(int64(time.Since(epoch) - began))
	return folded[A]{a.lo, b.hi, acc}
}

// accumulatorCost has the nanoseconds of the latest call of start and of
// combine, or 0 before the first. Anyone stores them.
type accumulatorCost struct{ start, combine atomic.Int64 }

// breakEven returns how much work a span must have left to be worth a split.
//
// After a split, work r takes r/2 + start/2 + combine, which is less than r if
// r exceeds start + 2*combine. That is doubled, since a new accumulator also
// starts with a cold cache and ends as garbage. Until combine has been timed it
// counts as twice start: adding up counters measured 2 to 5 times clearing them.
func (c *accumulatorCost) breakEven() time.Duration {
	start, combine := c.start.Load(), c.combine.Load()
	if combine == 0 {
		combine = 2 * start
	}
	return time.Duration(2 * (start + 2*combine))
}

// samplesPerBreakEven makes the delay of a split small beside its cost.
const samplesPerBreakEven = 16

// awaitWorthSplitting samples the pace of victim's owner. It returns once the
// rest would take longer than the break-even, or nothing is left. An owner that
// is stuck has no pace, so its indices are still taken.
func (c *accumulatorCost) awaitWorthSplitting(w *runtime.Worker, victim *span) {
	breakEven := c.breakEven()
	if breakEven < rangeTime {
		return
	}
	// Progress shows only from range to range.
	interval := max(breakEven/samplesPerBreakEven, 2*rangeTime)
	for sample := 0; ; sample++ {
		before, began := victim.available(), time.Since(epoch)
		if before == 0 {
			return
		}
		// Before its second claim, the owner may still be in start.
		starting := victim.hi-victim.stolen-before <= victim.lo+1 && sample < samplesPerBreakEven
		waitUnlessDone(w, victim, interval)
		left, took := victim.available(), time.Since(epoch)-began
		if !starting && float64(left)*float64(took) >= float64(before-left)*float64(breakEven) {
			return
		}
	}
}

// waitUnlessDone waits for about d, and perhaps less if nothing is left of s.
func waitUnlessDone(w *runtime.Worker, s *span, d time.Duration) {
	if d >= time.Millisecond { // Go may round a shorter sleep up to this.
		runtime.Blocking(func() { time.Sleep(d) })
		return
	}
	for ; d > 0 && s.available() > 0; d -= watchTime {
		s.watch()
		w.Checkpoint()
	}
	goruntime.Gosched() // The owner may be waiting for this very thread.
}
