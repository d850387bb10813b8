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
	return &sorter[E]{order: order[E]{cmp: cmp.Compare[E]}, rise: rise[E], partition: partitionNumbers[E]}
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
		slope.rises, slope.falls = slope.falls, slope.rises
	}
	short := len(s) < minParallelRound
	if short && !slope.rising() {
		st.finish(w, s, spare)
		return
	}

	stretches := sortSample(sample, slope, st.cmp)
	median := locate(sample, len(sample)/2, st.cmp)
	dominant := 2*median.equal >= len(sample)
	if stretches <= maxStretches && st.sortRuns(w, s, dominant) {
		return
	}
	switch {
	case dominant:
		// One pass finds the few others, and only they move.
		others := parallelPartition(w, s, cut[E]{unequal, median.value}, st.partition)
		lo := parallelPartition(w, s[:others], cut[E]{less, median.value}, st.partition)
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
		mid := parallelPartition(w, s, c, st.partition)
		st.fork(w, s, spare, mid, mid, budget-1)
	}
}

// sortRuns sorts s and returns true if it is almost sorted, or a few sorted runs.
// Its sample must have shown that those hardly interleave.
func (st *sorter[E]) sortRuns(w *runtime.Worker, s []E, dominant bool) bool {
	descents := maxDescents(len(s))
	if dominant {
		// Setting that value aside takes less than mending many strays would.
		descents = maxStretches
	}
	ends, sorted := mend(w, s, st.cmp, st.rise, descents)
	if !sorted && ends != nil && len(ends) <= maxStretches && len(s) >= minParallelRound {
		mergeInPlace(w, s, ends, st.cmp)
		return true
	}
	return sorted
}

// fork sorts s[:lo] and s[hi:].
func (st *sorter[E]) fork(w *runtime.Worker, s, spare []E, lo, hi, budget int) {
	var lower, upper []E
	if spare != nil {
		lower, upper = spare[:lo], spare[hi:]
	}
	runtime.JoinVoid(w,
		func(w *runtime.Worker) { st.step(w, s[:lo], lower, budget) },
		func(w *runtime.Worker) { st.step(w, s[hi:], upper, budget) })
}
