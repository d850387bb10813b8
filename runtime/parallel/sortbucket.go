package parallel

import (
	"math/bits"

	"github.com/pilfer/pilfer/runtime"
)

// A bucket is sorted by way of entries, one for each element: its index in the
// low indexBits bits, and above them as much of its rank as fits. Sorting them
// as integers is therefore stable, and moves eight bytes for any type of element.
const (
	indexBits = 15
	indexMask = 1<<indexBits - 1

	_ = uint(1<<indexBits - maxKeyBucket) // every index fits
)

// A bucketSort finds the order of some keys. It is the memory that a worker keeps
// for sorting buckets.
type bucketSort struct {
	ranks          []uint64 // of numbers, by index
	strings        []string // by index; empty between uses, lest they be kept alive
	entries, spare []uint64
}

// sortInto fills dst with the elements of src, in order. It calls key once for each,
// before it writes any. There must be fewer than maxKeyBucket. Keys that are strings
// share their first skip bytes.
func (by *keySorter[E, K]) sortInto(w *runtime.Worker, dst, src []E, skip int) {
	if len(src) < 2 {
		copy(dst, src)
		return
	}
	b := runtime.Borrow[bucketSort](w) // and dropped if key panics
	b.entries, b.spare = resize(b.entries, len(src)), resize(b.spare, len(src))
	entries := b.entries
	for i := range entries {
		entries[i] = uint64(i)
	}
	if by.strings {
		b.strings = resize(b.strings, len(src))
		by.fetchStrings(b.strings, src, skip)
		stringSort{keys: b.strings, entries: entries, spare: b.spare, budget: partitionBudget(len(src))}.sort(w)
		clear(b.strings)
	} else {
		b.ranks = resize(b.ranks, len(src))
		by.rankNumbers(b.ranks, src)
		b.sortNumbers(w, entries)
	}
	dst = dst[:len(entries)]
	for i, e := range entries {
		dst[i] = src[e&indexMask]
	}
	runtime.Return(w, b)
}

// sortNumbers sorts entries that are in order of index.
func (b *bucketSort) sortNumbers(w *runtime.Worker, entries []uint64) {
	ranks := b.ranks
	least := ranks[entries[0]&indexMask]
	most := least
	for _, e := range entries {
		least, most = min(least, ranks[e&indexMask]), max(most, ranks[e&indexMask])
	}
	if least == most {
		return
	}

	dropped := max(bits.Len64(most-least)+indexBits-64, 0) & 63
	for i, e := range entries {
		entries[i] = (ranks[e&indexMask]-least)>>dropped<<indexBits | e&indexMask
	}
	sortKeys(w, entries, b.spare, indexBits)
	for dropped > 0 && len(entries) > 0 {
		n := countTied(entries)
		if n > 1 {
			b.sortNumbers(w, entries[:n])
		}
		entries = entries[n:]
	}
}

// countTied returns how many of the leading entries have the rank of the first.
func countTied(entries []uint64) int {
	n := 1
	for n < len(entries) && entries[n]^entries[0] <= indexMask {
		n++
	}
	return n
}
