package parallel

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/runtime"
)

// A sorter is an unstable sort that chooses each step by a sample.
//
// A radix sort costs about the same on any input, while the quicksort of package
// slices needs only a few passes if there are few distinct values or few runs.
// So a sorter takes the quicksort's steps, in parallel, for as long as the
// sample shows either, and only then turns to radix. The sample decides the
// cost, never the result.
type sorter[E any] struct {
	order[E]
	rise      func([]E) int         // as [rise]
	partition func([]E, cut[E]) int // as [partitionFunc]

	// finish sorts fewer than minParallelRound elements. Here and below, spare
	// is scratch of the length of s, or nil if none has been needed yet.
	finish func(w *runtime.Worker, s, spare []E)

	// byRadix sorts more, unless the sorted sample shows that it would not pay.
	// It is nil if there are only comparisons.
	byRadix func(w *runtime.Worker, s, spare, sample []E) bool

	// countRepeats is as [countRepeats]. It is nil unless the elements are numbers.
	countRepeats func(w *runtime.Worker, s, sample []E) (others int, restore func(*runtime.Worker))
}

func funcSorter[E any](cmp func(a, b E) int) *sorter[E] {
	o := newOrder(cmp)
	return &sorter[E]{
		order: o, rise: riseFunc(cmp), partition: o.partition,
		finish: func(w *runtime.Worker, s, _ []E) { o.quicksort(w, s) },
	}
}

// numberSorter returns what the sorters of all numbers share.
func numberSorter[E cmp.Ordered]() *sorter[E] {
	return &sorter[E]{
		order: order[E]{cmp: cmp.Compare[E]}, rise: rise[E], partition: partitionNumbers[E], countRepeats: countRepeats[E],
	}
}

func stringSorter() *sorter[string] {
	st, by := funcSorter(strings.Compare), newKeySorter(func(s string) string { return s })
	st.finish = func(w *runtime.Worker, s, spare []string) { by.sort(w, s, orNew(spare, len(s)), keyDepth{}) }
	st.byRadix = func(w *runtime.Worker, s, spare, sample []string) bool {
		if !diverse(sample, func(a, b string) bool { return a == b }) {
			return false
		}
		st.finish(w, s, spare)
		return true
	}
	return st
}

func (st sorter[E]) withoutRadix() *sorter[E] {
	st.byRadix = nil
	return &st
}

func (st *sorter[E]) sort(w *runtime.Worker, s, spare []E) {
	st.step(w, s, spare, partitionBudget(len(s)))
}

// step sorts s. budget is how many partitions may still nest before the pivots
// count as bad.
func (st *sorter[E]) step(w *runtime.Worker, s, spare []E, budget int) {
	if len(s) < minParallelSort {
		st.finish(w, s, spare)
		return
	}
	if budget == 0 {
		slices.SortFunc(s, st.cmp) // O(n log n) on any input
		return
	}
	sample := takeSample(s, min(len(s)/sampleStride, maxSample))
	slope := measureSlope(sample, st.cmp)
	if slope.falling() {
		reverse(w, s)
		slices.Reverse(sample)
		slope = measureSlope(sample, st.cmp)
	}
	short := len(s) < minParallelRound
	if short && !slope.rising() {
		st.finish(w, s, spare)
		return
	}

	stretches := sortSample(sample, slope, st.cmp)
	median := locate(sample, len(sample)/2, st.cmp)
	dominant := 2*median.equal >= len(sample)
	if stretches.outer <= maxStretches && st.sortRuns(w, s, spare, stretches, dominant, budget) {
		return
	}
	if st.countRepeats != nil && !short && 8*median.equal < 7*len(sample) {
		if others, restore := st.countRepeats(w, s, sample); restore != nil {
			st.step(w, s[:others], spareFor(spare, 0, others), budget-1)
			restore(w)
			return
		}
	}
	switch {
	case dominant:
		// One pass finds the few others, and only they move.
		others := st.divide(w, s, cut[E]{unequal, median.value})
		lo := st.divide(w, s[:others], cut[E]{less, median.value})
		hi := len(s) - (others - lo)
		swapEndsInParallel(w, s[lo:], min(others, hi)-lo)
		st.fork(w, s, spare, lo, hi, budget-1)
	case short && 16*median.equal <= len(sample):
		st.finish(w, s, spare)
	case !short && !slope.fewRuns() && st.byRadix != nil && st.byRadix(w, s, spare, sample):
	default:
		pivot := median
		if st.cheap && !slope.fewRuns() && median.equal == 1 {
			pivot = locate(sample, len(sample)*leanPercentile/100, st.cmp)
		}
		// The pivot's equals join the side that has less of the sample.
		c := cut[E]{less, pivot.value}
		if 2*pivot.below+pivot.equal < len(sample) {
			c.relation = atMost
		}
		mid := st.divide(w, s, c)
		st.fork(w, s, spare, mid, mid, budget-1)
	}
}

// sortRuns sorts s and returns true if it is almost sorted, or is so outside one
// minor range, or is a few sorted runs. Its sample must have few outer stretches.
func (st *sorter[E]) sortRuns(w *runtime.Worker, s, spare []E, n stretches, dominant bool, budget int) bool {
	most := maxDescents(len(s))
	if dominant {
		// Setting that value aside takes less than mending many strays would.
		most = maxStretches
	}
	found := findDescents(w, s, st.rise, most)
	long, fewRuns := len(s) >= minParallelRound, len(found.at) < maxStretches && n.all <= maxStretches
	switch {
	case len(found.at) == 0:
	case long && !fewRuns && !dominant && isMinor(found.end-found.at[0], len(s)):
		lo, hi := found.at[0], found.end
		st.step(w, s[lo:hi], spareFor(spare, lo, hi), budget-1)
		mergeInPlace(w, s, []int{lo, hi, len(s)}, st.cmp)
	case len(found.at) <= most && mergeStrays(s, st.cmp, found.at, most):
	case long && fewRuns:
		mergeInPlace(w, s, append(found.at, len(s)), st.cmp)
	default:
		return false
	}
	return true
}

// divide moves the elements that c picks to the front, and returns their number.
func (st *sorter[E]) divide(w *runtime.Worker, s []E, c cut[E]) int {
	return parallelPartition(w, s, func(block []E) int { return st.partition(block, c) })
}

// fork sorts s[:lo] and s[hi:].
func (st *sorter[E]) fork(w *runtime.Worker, s, spare []E, lo, hi, budget int) {
	runtime.JoinVoid(w,
		func(w *runtime.Worker) { st.step(w, s[:lo], spareFor(spare, 0, lo), budget) },
		func(w *runtime.Worker) { st.step(w, s[hi:], spareFor(spare, hi, len(s)), budget) })
}

// spareFor returns spare[lo:hi], or nil if spare is.
func spareFor[E any](spare []E, lo, hi int) []E {
	if spare == nil {
		return nil
	}
	return spare[lo:hi]
}
