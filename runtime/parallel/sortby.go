package parallel

import (
	"cmp"

	"github.com/pilfer/pilfer/runtime"
)

// SortBy sorts s in ascending order of key, and keeps elements with equal keys
// in their order. Keys compare as by [cmp.Compare]: NaNs come first and are
// equal, and so are zeros of either sign.
//
// It sorts by the bits of a number and by the leading bytes of a string, and so
// is several times as fast as [SortStableFunc]. It needs one copy of s and two
// bytes for each element as extra memory, unless s is almost sorted already.
//
// key is called from several goroutines at once, and a few times for each
// element. If it panics or does not always give the same answer, the order is
// unspecified, but s still holds each of its elements exactly once.
func SortBy[S ~[]E, E any, K cmp.Ordered](w *runtime.Worker, s S, key func(E) K) {
	by := newKeySorter(key)
	if len(s) <= maxInsertionByKey {
		insertionSort(s, by.compare)
		return
	}
	stableSorter[E]{
		comparer: comparer[E]{order[E]{cmp: by.compare}, by.sortedPrefix},
		general:  func(w *runtime.Worker, s []E) { by.sort(w, s, nil, keyDepth{}) },
		local:    by.insertionSort,
	}.sort(w, s)
}

const (
	// maxInsertionByKey is the longest slice that is sorted by comparing keys.
	maxInsertionByKey = 8

	// A shared round takes at least minKeyRound elements, and aims at buckets of
	// keyBucket, which with their scratch fit the second-level cache. It samples
	// oversampling elements for each, so that few get twice their share.
	minKeyRound  = 1 << 15
	keyBucket    = 1 << 12
	oversampling = 8

	// maxPoorRounds is how many rounds may fail to halve a range before it is
	// left to a merge sort. That takes strings that part ways a few at a time,
	// or a key that changes its answers.
	maxPoorRounds = 3
)

// A keySorter sorts stably by the ranks of keys. A shared round distributes the
// elements into buckets of neighbouring ranks, and one worker sorts each bucket
// in its cache.
//
// No loop that moves elements calls key, and each moves them by a permutation
// that was fixed beforehand. So no key function can lose an element.
type keySorter[E any, K cmp.Ordered] struct {
	key func(E) K
	ranking[K]
}

func newKeySorter[E any, K cmp.Ordered](key func(E) K) *keySorter[E, K] {
	return &keySorter[E, K]{key, newRanking[K]()}
}

func (by *keySorter[E, K]) compare(a, b E) int { return compareKeys(by.ranking, by.key(a), by.key(b)) }

// sortedPrefix is [sortedPrefix] for the keys of s.
func (by *keySorter[E, K]) sortedPrefix(s []E) int {
	last := by.key(s[0])
	for i := 1; i < len(s); i++ {
		k := by.key(s[i])
		if cmp.Less(k, last) {
			return i
		}
		last = k
	}
	return len(s)
}

// insertionSort sorts s with one call of key for each element and each swap. If
// the swaps come to cost as much as a radix sort, it turns to that.
func (by *keySorter[E, K]) insertionSort(w *runtime.Worker, s []E) {
	key, swaps := by.key, 2*len(s)
	greatest := key(s[0])
	for i := 1; i < len(s); i++ {
		k := key(s[i])
		if !cmp.Less(k, greatest) {
			greatest = k
			continue
		}
		for j := i; j == i || j > 0 && cmp.Less(k, key(s[j-1])); j-- {
			s[j-1], s[j] = s[j], s[j-1]
			swaps--
		}
		if swaps < 0 {
			by.sort(w, s, nil, keyDepth{})
			return
		}
	}
}

// A keyDepth is how far the sort of a range has come.
type keyDepth struct {
	skip       int // leading bytes that its keys share, if they are strings
	poorRounds int
}

// within returns the depth of a part of a range.
func (d keyDepth) within(part, whole int) keyDepth {
	d.poorRounds += oneIf(part > whole/2)
	return d
}

// sort sorts s, with a spare slice of the same length, or nil.
func (by *keySorter[E, K]) sort(w *runtime.Worker, s, spare []E, depth keyDepth) {
	switch {
	case len(s) < minKeyRound:
		by.sortInto(w, s, append(spare[:0], s...), depth)
	case depth.poorRounds > maxPoorRounds:
		sortByMerging(w, s, orNew(spare, len(s)), by.compare)
	default:
		by.round(w, s, spare, depth)
	}
}

// round is sort for many elements.
func (by *keySorter[E, K]) round(w *runtime.Worker, s, spare []E, depth keyDepth) {
	if by.strings {
		var equal bool
		if depth.skip, equal = by.sharedPrefix(w, s, depth.skip); equal {
			return
		}
	}
	sample := takeSample(s, oversampling*min(len(s)/keyBucket, 1<<parallelBits))
	ranks := make([]uint64, len(sample))
	by.rankAll(ranks, sample, depth.skip)
	sp := newSplitters(w, ranks)

	buckets := make([]uint16, len(s))
	spare, ends := distribute(w, len(s), sp.buckets(), spare,
		func(counts []int, lo, hi int) {
			var ranks [256]uint64
			for ; lo < hi; lo += len(ranks) {
				n := min(len(ranks), hi-lo)
				by.rankAll(ranks[:n], s[lo:lo+n], depth.skip)
				sp.classify(buckets[lo:lo+n], ranks[:n], counts)
			}
		},
		func(spare []E, places []int, lo, hi int) { moveToBuckets(spare, s[lo:hi], buckets[lo:hi], places) })

	// Until a bucket is back in s, only spare is sure to hold its elements.
	back := make([]bool, len(ends))
	defer func() {
		for bucket := range back {
			if lo, hi := bounds(ends, bucket); !back[bucket] {
				copy(s[lo:hi], spare[lo:hi])
			}
		}
	}()
	For(w, len(ends), func(w *runtime.Worker, bucket int) {
		lo, hi := bounds(ends, bucket)
		depth := depth.within(hi-lo, len(s))
		rank, single := sp.onlyRank(bucket)
		equal := single && by.decides(rank)
		if hi-lo < minKeyRound && !equal {
			by.sortInto(w, s[lo:hi], spare[lo:hi], depth)
			back[bucket] = true
			return
		}
		copyAll(w, s[lo:hi], spare[lo:hi])
		if back[bucket] = true; !equal {
			by.sort(w, s[lo:hi], spare[lo:hi], depth)
		}
	})
}

// moveToBuckets copies each element to its bucket's next place, and advances that.
func moveToBuckets[E any, B uint16 | uint32](dst, src []E, buckets []B, places []int) {
	for i, bucket := range buckets[:len(src)] {
		place := &places[bucket]
		dst[*place] = src[i]
		*place++
	}
}

// sharedPrefix returns how many leading bytes the keys of s share, given that
// they share skip, and whether that is all there is to any of them.
func (by *keySorter[E, K]) sharedPrefix(w *runtime.Worker, s []E, skip int) (n int, equal bool) {
	first := newPrefix(asString(by.key(s[0])), skip)
	p := Fold(w, len(s), func() prefix { return first },
		func(_ *runtime.Worker, p prefix, lo, hi int) prefix {
			for i := lo; i < hi && !p.settled(); i++ {
				p.add(asString(by.key(s[i])))
			}
			return p
		},
		func(a, b prefix) prefix {
			a.shared, a.equal = a.shared[:min(len(a.shared), len(b.shared))], a.equal && b.equal
			return a
		})
	return skip + len(p.shared), p.equal
}
