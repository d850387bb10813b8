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
	comparer[E]
	partition func([]E, cut[E]) int // as [partitionFunc]

	// short sorts fewer than minParallelRound elements. Here and below, spare
	// is room for a copy of s, or nil if none has been needed yet.
	short func(w *runtime.Worker, s []E, spare buffer[E])

	// byRadix sorts more, unless the sorted sample shows that it would not pay.
	// It is nil if there are only comparisons.
	byRadix func(w *runtime.Worker, s []E, spare buffer[E], sample []E, budget int) bool

	// numbers means that elements with the same bits cannot be told apart.
	numbers bool
}

func funcSorter[E any](cmp func(a, b E) int) *sorter[E] {
	c := newComparer(cmp)
	return &sorter[E]{
		comparer: c, partition: c.partition,
		short: func(w *runtime.Worker, s []E, _ buffer[E]) { c.quicksort(w, s) },
	}
}

// orderedSorter returns a sorter that compares with operators, and lacks short
// and byRadix. o must be the order of [cmp.Compare].
func orderedSorter[E cmp.Ordered](o order[E]) *sorter[E] {
	return &sorter[E]{
		comparer:  comparer[E]{o, sortedPrefix[E]},
		partition: func(s []E, c cut[E]) int { return partitionOrdered(s, c, o) },
		numbers:   !o.strings,
	}
}

func stringSorter() *sorter[string] {
	st, by := orderedSorter(newOrder(strings.Compare)), newKeySorter(func(s string) string { return s })
	st.short = func(w *runtime.Worker, s []string, spare buffer[string]) { by.sort(w, s, spare, keyDepth{}) }
	st.byRadix = func(w *runtime.Worker, s []string, spare buffer[string], sample []string, _ int) bool {
		if !diverse(sample, func(a, b string) bool { return a == b }) {
			return false
		}
		st.short(w, s, spare)
		return true
	}
	return st
}

func (st *sorter[E]) sort(w *runtime.Worker, s []E) { st.step(w, s, nil, partitionBudget(len(s))) }

// step sorts s. budget is how many steps may still nest before the samples
// count as misleading.
func (st *sorter[E]) step(w *runtime.Worker, s []E, spare buffer[E], budget int) {
	if len(s) < minParallelSort {
		st.short(w, s, spare)
		return
	}
	if budget == 0 {
		slices.SortFunc(s, st.cmp) // O(n log n) on any input
		return
	}
	sample := takeSample(s, sampleSize(len(s)))
	slope := measureSlope(sample, st.cmp)
	if slope.falling() {
		reverse(w, s)
		slices.Reverse(sample)
		slope = measureSlope(sample, st.cmp)
	}
	long := len(s) >= minParallelRound
	if !long && !slope.rising() {
		st.short(w, s, spare)
		return
	}
	stretches := sortSample(sample, slope, st.cmp)
	median := locate(sample, len(sample)/2, st.cmp)
	dominant := 2*median.equal >= len(sample)

	// Counting takes two passes. So does a single merge, and setting aside a
	// value that nearly all elements have takes one.
	var repeats *repeats[E]
	if st.numbers && long && 8*median.equal < 7*len(sample) {
		repeats = newRepeats(sample)
	}
	hasRuns := stretches.outer <= maxStretches && (repeats == nil || stretches.all <= 2)
	descents := maxDescents(len(s))
	if dominant {
		descents = maxStretches // more would cost more than setting that value aside
	}
	budget--
	sortRange := func(lo, hi int) { st.step(w, s[lo:hi], spare.slice(lo, hi), budget) }

	switch {
	case hasRuns && st.sortRuns(w, s, stretches, descents, sortRange):
	case repeats != nil:
		others := parallelPartition(w, s, repeats.count)
		sortRange(0, others)
		repeats.restore(w, s, others, st.cmp)
	case dominant:
		lo, hi := st.setAside(w, s, median.value)
		st.fork(w, s, spare, lo, hi, budget)
	case !long && 16*median.equal <= len(sample):
		st.short(w, s, spare)
	case long && !slope.fewRuns() && st.byRadix != nil && st.byRadix(w, s, spare, sample, budget):
	default:
		pivot := median
		if st.cheap && !slope.fewRuns() && median.equal == 1 {
			pivot = locate(sample, len(sample)*lowPercentile/100, st.cmp)
		}
		// The pivot's equals join the side that has less of the sample.
		c := cut[E]{less, pivot.value}
		if 2*pivot.below+pivot.equal < len(sample) {
			c.relation = atMost
		}
		mid := st.divide(w, s, c)
		st.fork(w, s, spare, mid, mid, budget)
	}
}

// setAside moves the elements less than value to s[:lo], and the greater ones to
// s[hi:]. If those are few it takes one pass, and moves only as many others.
func (st *sorter[E]) setAside(w *runtime.Worker, s []E, value E) (lo, hi int) {
	others := st.divide(w, s, cut[E]{unequal, value})
	lo = st.divide(w, s[:others], cut[E]{less, value})
	hi = len(s) - (others - lo)
	swapEndsInParallel(w, s[lo:], min(others, hi)-lo)
	return lo, hi
}

// divide moves the elements that c picks to the front, and returns their number.
func (st *sorter[E]) divide(w *runtime.Worker, s []E, c cut[E]) int {
	return parallelPartition(w, s, func(block []E) int { return st.partition(block, c) })
}

// fork sorts s[:lo] and s[hi:].
func (st *sorter[E]) fork(w *runtime.Worker, s []E, spare buffer[E], lo, hi, budget int) {
	runtime.JoinVoid(w,
		func(w *runtime.Worker) { st.step(w, s[:lo], spare.slice(0, lo), budget) },
		func(w *runtime.Worker) { st.step(w, s[hi:], spare.slice(hi, len(s)), budget) })
}
