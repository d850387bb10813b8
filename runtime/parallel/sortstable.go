package parallel

import (
	"github.com/pilfer/pilfer/runtime"
)

// A stableSorter is a stable sort that needs no buffer for input that is nearly in
// order. Package slices sorts such input in less time than it takes to fill one.
type stableSorter[E any] struct {
	comparer[E]

	// general sorts any slice. local sorts at most localBlock elements, and is
	// fast if they are close to their places.
	general, local func(w *runtime.Worker, s []E)

	// nearlySorted is general for input in which most elements are in order with
	// those maxSortInto places on and beyond, as the paths of a walk through directories are.
	nearlySorted func(w *runtime.Worker, s []E)
}

// localBlock is some tens of microseconds of work for local.
const localBlock = 1 << 12

func (st stableSorter[E]) sort(w *runtime.Worker, s []E) {
	if len(s) < minParallelSort {
		st.general(w, s)
		return
	}
	sample := takeSample(s, sampleSize(len(s)))
	slope := measureSlope(sample, st.cmp)
	if !slope.rising() && !slope.fewRuns() {
		st.general(w, s)
		return
	}
	stretches := sortSample(sample, slope, st.cmp)
	sortRange := func(lo, hi int) { st.sort(w, s[lo:hi]) }

	switch {
	case stretches.outer <= maxStretches && st.sortRuns(w, s, stretches, maxDescents(len(s)), sortRange):
	case stretches.all <= maxStretches && len(s) >= minParallelPass && inOrderLocally(s, st.cmp):
		ends := make([]int, pieces(len(s), localBlock))
		ForBlocks(w, len(s), localBlock, func(w *runtime.Worker, lo, hi int) {
			st.local(w, s[lo:hi])
			ends[lo/localBlock] = hi
		})
		mergeInPlace(w, s, ends, st.cmp)
	case stretches.all <= maxStretches && 8*countFalls(s, maxSortInto, len(sample), st.cmp) <= len(sample):
		st.nearlySorted(w, s)
	default:
		st.general(w, s)
	}
}

// inOrderLocally reports whether the elements of s seem to be in order with those
// a few places on, which a sample of distant ones cannot tell. It looks closely
// enough to find one in a thousand that is far from its place, since merging that
// many in place costs more than a buffer.
func inOrderLocally[E any](s []E, cmp func(a, b E) int) bool {
	const distance, maxProbes = 8, 4096
	return countFalls(s, distance, min(len(s)/sampleStride, maxProbes), cmp) == 0
}

// countFalls returns for how many of some probes the element a given distance on is less.
func countFalls[E any](s []E, distance, probes int, cmp func(a, b E) int) (falls int) {
	for i := range probes {
		at := sampleIndex(len(s)-distance, probes, i)
		falls += oneIf(cmp(s[at+distance], s[at]) < 0)
	}
	return falls
}
