package parallel

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/pilfer/pilfer/runtime"
)

// A bucket is sorted by way of entries, one for each element: its index in the
// low indexBits bits, and above them as much of its rank as fits. Sorting them
// as integers is therefore stable, and moves eight bytes for any type of element.
const (
	indexBits = 16
	indexMask = 1<<indexBits - 1

	_ = uint(1<<indexBits - minKeyRound) // every index fits
)

// bucketScratch is the memory that a worker keeps for sorting buckets.
type bucketScratch struct {
	ranks          []uint64 // by index
	entries, spare []uint64
}

// A bucketSort finds the order of some elements, and does not move them.
type bucketSort[E any, K cmp.Ordered] struct {
	*keySorter[E, K]
	*bucketScratch
	w *runtime.Worker
	s []E
}

// sortInto fills dst with the elements of src, in order, once it has made its
// last call of key. There must be fewer than minKeyRound.
func (by *keySorter[E, K]) sortInto(w *runtime.Worker, dst, src []E, depth keyDepth) {
	if len(src) < 2 {
		copy(dst, src)
		return
	}
	b := bucketSort[E, K]{by, runtime.Borrow[bucketScratch](w), w, src}
	defer runtime.Return(w, b.bucketScratch)
	b.ranks, b.entries, b.spare = resize(b.ranks, len(src)), resize(b.entries, len(src)), resize(b.spare, len(src))
	entries := b.entries
	for i := range entries {
		entries[i] = uint64(i)
	}
	by.rankAll(b.ranks, src, depth.skip)
	b.sortEntries(entries, depth)
	dst = dst[:len(entries)]
	for i, e := range entries {
		dst[i] = src[e&indexMask]
	}
}

// sortEntries sorts entries that are in order of index, and whose ranks are known.
func (b *bucketSort[E, K]) sortEntries(entries []uint64, depth keyDepth) {
	if !b.byRank(entries, depth) && !b.decides(b.ranks[entries[0]&indexMask]) {
		b.bySuffix(entries, depth)
	}
}

// byRank is sortEntries, but does nothing and returns false if all ranks are equal.
func (b *bucketSort[E, K]) byRank(entries []uint64, depth keyDepth) bool {
	ranks := b.ranks
	least := ranks[entries[0]&indexMask]
	most := least
	for _, e := range entries {
		least, most = min(least, ranks[e&indexMask]), max(most, ranks[e&indexMask])
	}
	if least == most {
		return false
	}

	dropped := max(bits.Len64(most-least)+indexBits-64, 0) & 63
	for i, e := range entries {
		entries[i] = (ranks[e&indexMask]-least)>>dropped<<indexBits | e&indexMask
	}
	sortKeys(b.w, entries, b.spare)
	if dropped == 0 && !b.strings {
		return true
	}
	for lo := 0; lo < len(entries); {
		hi := lo + 1
		for hi < len(entries) && entries[hi]^entries[lo] <= indexMask {
			hi++
		}
		if hi-lo > 1 {
			b.sortEntries(entries[lo:hi], depth.within(hi-lo, len(entries)))
		}
		lo = hi
	}
	return true
}

// bySuffix sorts entries that are in order of index, and whose keys are strings
// of equal rank that go on.
func (b *bucketSort[E, K]) bySuffix(entries []uint64, depth keyDepth) {
	key := func(e uint64) string { return asString(b.key(b.s[e&indexMask])) }
	if len(entries) <= maxInsertionByKey || depth.poorRounds > maxPoorRounds {
		order := byElementThenIndex(b.s, b.compare)
		slices.SortFunc(entries, func(x, y uint64) int { return order(int(x&indexMask), int(y&indexMask)) })
		return
	}
	p := newPrefix(key(entries[0]), depth.skip+rankBytes)
	for i := 1; i < len(entries) && !p.settled(); i++ {
		p.add(key(entries[i]))
	}
	if p.equal {
		return
	}
	depth.skip = p.skip + len(p.shared)
	for _, e := range entries {
		b.ranks[e&indexMask] = stringRank(after(key(e), depth.skip))
	}
	b.byRank(entries, depth) // they now differ, unless key has changed its answers
}
