package parallel

import (
	"cmp"
	"slices"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// SortBy sorts s in ascending order of key, and keeps elements with equal keys
// in their order. Keys compare as by [cmp.Compare]: NaNs come first and are
// equal, and so are zeros of either sign.
//
// It sorts by the bits of a number and by the bytes of a string, and so is
// several times as fast as [SortStableFunc]. It needs one copy of s as extra
// memory, unless s is almost sorted already.
//
// key is called from several goroutines at once: about twice for each element, and
// once or twice more for strings with long common prefixes. If it panics or does not
// always give the same answer, the order is unspecified, but s still holds each of
// its elements exactly once.
func SortBy[S ~[]E, E any, K cmp.Ordered](w *runtime.Worker, s S, key func(E) K) {
	defer measure.Enter().Leave()
	by := newKeySorter(key)
	if len(s) <= maxInsertionByKey {
		insertionSort(s, by.compare)
		return
	}
	stableSorter[E]{
		comparer:     comparer[E]{order[E]{cmp: by.compare}, by.sortedPrefix},
		general:      func(w *runtime.Worker, s []E) { by.sort(w, s, nil, keyDepth{}) },
		local:        by.insertionSort,
		nearlySorted: by.nearlySorted,
	}.sort(w, s)
}

const (
	// maxInsertionByKey is the longest slice that is sorted by comparing keys.
	maxInsertionByKey = 8

	// A shared round takes at least minKeyRound elements: a hundred microseconds or
	// more. It aims at buckets of keyBucket, which with their scratch fit the
	// second-level cache, and at minKeyBuckets, so that several workers get some. It
	// samples oversampling elements for each, so that few get twice their share.
	minKeyRound   = 1 << 13
	keyBucket     = 1 << 12
	minKeyBuckets = 16
	oversampling  = 8

	// A bucket of maxKeyBucket or more gets a round of its own.
	maxKeyBucket = 1 << 15

	// maxPoorRounds is how many rounds may leave three quarters of a range in one
	// bucket, before it is left to a merge sort. That takes input that was made to
	// mislead the samples, or a key that changes its answers.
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

// nearlySorted merges strings, which takes few comparisons if the runs hardly interleave.
// Rounds would read every string several times. For numbers they are as fast.
func (by *keySorter[E, K]) nearlySorted(w *runtime.Worker, s []E) {
	if !by.strings {
		by.sort(w, s, nil, keyDepth{})
		return
	}
	sortByMerging(w, s, mergeOrder[E]{by.compare, func(w *runtime.Worker, dst, src []E) { by.sortInto(w, dst, src, 0) }})
}

// A keyDepth is how far the sort of a range has come.
type keyDepth struct {
	skip       int // leading bytes that its keys share, if they are strings
	poorRounds int
}

// sort sorts s. spare is room for a copy of it, or nil.
func (by *keySorter[E, K]) sort(w *runtime.Worker, s []E, spare buffer[E], depth keyDepth) {
	switch {
	case len(s) < minKeyRound:
		by.sortInto(w, s, slices.Clone(s), depth.skip)
	case depth.poorRounds > maxPoorRounds:
		sortByMerging(w, s, mergeOrder[E]{cmp: by.compare})
	default:
		r := keyRound[E, K]{keySorter: by, s: s, depth: depth}
		r.distribute(w, spare)
		r.sortShortBuckets(w)
		r.sortLongBuckets(w)
	}
}
