package parallel

// The loops under workspan.Measure. It runs everything on one goroutine, so no thief
// comes to divide them. These functions divide them as thieves would: each worker
// gets an equal share, with its own state or accumulator. The ranges of a share count
// as parallel too, since a worker that ran out of work would take them.

import (
	"iter"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// shares returns the number of shares of n indices, and the bounds of each.
func shares(m measure.Meter, n int) (count int, share func(i int) (lo, hi int)) {
	count = min(n, m.Workers())
	start := func(i int) int { return i*(n/count) + min(i, n%count) }
	return count, func(i int) (lo, hi int) { return start(i), start(i + 1) }
}

// measureTree computes the values [lo, hi) in parallel, and combines them pairwise.
func measureTree[R any](m measure.Meter, lo, hi int, value func(i int) R, combine func(R, R) R) R {
	if hi-lo == 1 {
		return value(lo)
	}
	mid, fork := lo+(hi-lo)/2, m.Fork()
	lower := measureTree(m, lo, mid, value, combine)
	fork.Next()
	upper := measureTree(m, mid, hi, value, combine)
	fork.Join()
	return combine(lower, upper)
}

// measureRanges calls body for the ranges that a worker would make of [lo, hi).
func measureRanges(m measure.Meter, lo, hi int, body func(lo, hi int)) {
	fork := m.Fork()
	for g := (grain{size: 1}); lo < hi; {
		n, before := min(g.next(hi-lo), hi-lo), m.Work()
		body(lo, lo+n)
		if fork.Next(); n == g.size {
			g.record(m.Work() - before)
		}
		lo += n
	}
	fork.Join()
}

// cheapItems is the time below which the items of a loop are timed together: a hundred
// times what it takes to time them.
const cheapItems = 10 * time.Microsecond

// measured is run for a loop in which every index is available to thieves.
func (l *loop[R]) measured(m measure.Meter, w *runtime.Worker, n int) partial[R] {
	defer measure.Enter().Leave()
	count, share := shares(m, n)
	return measureTree(m, 0, count, func(i int) (p partial[R]) {
		fork, s := m.Fork(), &l.whole.span
		lo, hi := share(i)
		for size := 1; lo < hi && l.limit.admits(lo); lo = s.hi {
			before := m.Work()
			s.reset(lo, lo+min(size, hi-lo), &l.limit)
			s.beyond = hi - s.hi
			p = l.merge(p, l.own(w, s))
			if fork.Next(); m.Work()-before < cheapItems {
				size *= 2
			} else {
				size = max(size/2, 1)
			}
		}
		fork.Join()
		return p
	}, l.merge)
}

// measureWith is [ForWith].
func measureWith[S any](m measure.Meter, w *runtime.Worker, n int, start func() S,
	body func(w *runtime.Worker, s S, lo, hi int),
) (states []S) {
	defer measure.Enter().Leave()
	count, share := shares(m, n)
	fork := m.Fork()
	for i := range count {
		states = append(states, start())
		lo, hi := share(i)
		measureRanges(m, lo, hi, func(lo, hi int) { body(w, states[i], lo, hi) })
		fork.Next()
	}
	fork.Join()
	return states
}

// measureForRange is [ForRange].
func measureForRange(m measure.Meter, w *runtime.Worker, n int, body func(w *runtime.Worker, lo, hi int)) {
	measureWith(m, w, n, func() (nothing struct{}) { return },
		func(w *runtime.Worker, _ struct{}, lo, hi int) { body(w, lo, hi) })
}

// measured is [Fold], for at least one index. A share that follows too little work to
// repay a new accumulator goes on with the last.
func (f *folding[A]) measured(m measure.Meter, w *runtime.Worker, n int) A {
	defer measure.Enter().Leave()
	var accumulators []A
	count, share := shares(m, n)
	fork := m.Fork()
	for i := 0; i < count; {
		acc, before := f.newAccumulator(), m.Work()
		for repaid := false; i < count && !repaid; i++ {
			lo, hi := share(i)
			measureRanges(m, lo, hi, func(lo, hi int) { acc = f.fold(w, acc, lo, hi) })
			repaid = f.cost.breakEven() < rangeTime || m.Work()-before >= f.cost.breakEven()
		}
		accumulators = append(accumulators, acc)
		fork.Next()
	}
	fork.Join()
	return measureTree(m, 0, len(accumulators), func(i int) A { return accumulators[i] }, f.combine)
}

// These describe the steps of a stream.
func theSource(call string) string { return call + ", the source" }
func anItem(call string) string    { return call + ", an item" }
func aDelivery(call string) string { return call + ", deliver" }

// measureSeq is [ForSeq]. The source is one chain, from which each item branches off.
func measureSeq[E any](m measure.Meter, seq iter.Seq[E], body func(E) (more bool)) {
	defer measure.Enter().Leave()
	fork := m.Fork()
	for e := range seq {
		read := fork.Pause(theSource)
		fork.Resume(read)
		more := body(e)
		fork.Pause(anItem)
		if fork.Resume(read); !more {
			break
		}
	}
	fork.Pause(theSource)
	fork.Join()
}

// measurePipeline is [Pipeline]. The deliveries are a second chain, and the source
// waits for them when limit items are in flight.
func measurePipeline[E, R any](m measure.Meter, w *runtime.Worker, root *helpers.Cause, seq iter.Seq[E], limit int,
	fn func(w *runtime.Worker, e E) (R, error), deliver func(w *runtime.Worker, r R) error,
) error {
	defer measure.Enter().Leave()
	var (
		delivered measure.Chain
		inFlight  []measure.Chain // the last deliveries, oldest first
	)
	fork := m.Fork()
	for e := range seq {
		read, failed := fork.Pause(theSource), root.Canceled()
		if !failed {
			fork.Resume(read)
			result, err := fn(w, e)
			failed = root.Failed(err)
			fork.Resume(measure.Longer(fork.Pause(anItem), delivered))
			failed = failed || root.Failed(deliver(w, result))
			delivered = fork.Pause(aDelivery)
		}
		if inFlight = append(inFlight, delivered); len(inFlight) == limit {
			read, inFlight = measure.Longer(read, inFlight[0]), inFlight[1:]
		}
		if fork.Resume(read); failed {
			break
		}
	}
	fork.Pause(theSource)
	fork.Join()
	root.Canceled()
	return root.Err()
}
