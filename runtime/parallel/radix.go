package parallel

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/pilfer/pilfer/runtime"
)

// The radix sort works from the most significant digit. Each round looks at the
// range that its keys really span, so a common prefix costs nothing and equal
// keys end the recursion. Keys move between the slice and one buffer.
const (
	// A bucket of up to maxInsertion keys is finished by insertion.
	maxInsertion = 24

	// A round on one worker has up to 1<<serialBits buckets, about one for
	// each key, and takes fewer than minParallelRadix keys, which with their
	// buffer fit the second-level cache.
	serialBits       = 14
	minParallelRadix = 1 << 16

	// A shared round has up to 1<<parallelBits buckets, and cuts its keys into
	// blocks of at least radixBlock, each with its own counters.
	parallelBits = 10
	radixBlock   = 1 << 15
)

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

// A digit maps the keys of some range to buckets, in order.
type digit struct {
	least   uint64
	shift   uint
	buckets int
}

// newDigit returns a digit of at most width bits for the keys in [least, most].
// Conversion extends the sign, so differences are right for signed keys too.
func newDigit[K integer](least, most K, width int) digit {
	spread := uint64(most) - uint64(least)
	shift := uint(max(bits.Len64(spread)-width, 0))
	return digit{least: uint64(least), shift: shift, buckets: int(spread>>shift) + 1}
}

func (d digit) of(key uint64) uint64 { return (key - d.least) >> (d.shift & 63) }

// exact reports whether the keys in a bucket are all equal.
func (d digit) exact() bool { return d.shift == 0 }

// radixSort sorts s.
func radixSort[K integer](w *runtime.Worker, s []K) {
	sortKeys(w, s, make([]K, len(s)), false)
}

// sortKeys sorts keys, and leaves them in spare if move is set. The other of
// the two slices is left undefined.
func sortKeys[K integer](w *runtime.Worker, keys, spare []K, move bool) {
	switch {
	case len(keys) >= minParallelRadix:
		parallelRound(w, keys, spare, move)
	case len(keys) > maxInsertion:
		serialRound(w, keys, spare, move)
	case move:
		insertKeys(spare, keys)
	default:
		insertKeys(keys, keys)
	}
}

// parallelRound is sortKeys for many keys.
func parallelRound[K integer](w *runtime.Worker, keys, spare []K, move bool) {
	r := Fold(w, len(keys),
		func() [2]K { return [2]K{keys[0], keys[0]} },
		func(_ *runtime.Worker, r [2]K, lo, hi int) [2]K {
			least, most := extremes(keys[lo:hi])
			return [2]K{min(r[0], least), max(r[1], most)}
		},
		func(a, b [2]K) [2]K { return [2]K{min(a[0], b[0]), max(a[1], b[1])} })
	if r[0] == r[1] {
		if move {
			copyAll(w, spare, keys)
		}
		return
	}
	d := newDigit(r[0], r[1], parallelBits)

	size := max(radixBlock, len(keys)/128)
	blocks := pieces(len(keys), size)
	table := make([]int, blocks*d.buckets)
	row := func(b int) []int { return table[b*d.buckets:][:d.buckets] }
	For(w, blocks, func(_ *runtime.Worker, b int) {
		lo, hi := piece(len(keys), size, b)
		count(row(b), keys[lo:hi], d)
	})
	at := 0
	for bucket := range d.buckets {
		for i := bucket; i < len(table); i += d.buckets {
			table[i], at = at, at+table[i]
		}
	}
	For(w, blocks, func(_ *runtime.Worker, b int) {
		lo, hi := piece(len(keys), size, b)
		scatter(spare, keys[lo:hi], row(b), d)
	})

	if d.exact() {
		if !move {
			copyAll(w, keys, spare)
		}
		return
	}
	ends := row(blocks - 1)
	For(w, d.buckets, func(w *runtime.Worker, bucket int) {
		lo, hi := 0, ends[bucket]
		if bucket > 0 {
			lo = ends[bucket-1]
		}
		sortKeys(w, spare[lo:hi], keys[lo:hi], !move)
	})
}

// counters is the scratch of a serial round, whose keys a uint16 can count.
type counters []uint16

// serialRound is sortKeys for fewer than minParallelRadix keys.
func serialRound[K integer](w *runtime.Worker, keys, spare []K, move bool) {
	least, most := extremes(keys)
	if least == most {
		if move {
			copy(spare, keys)
		}
		return
	}
	d := newDigit(least, most, min(bits.Len(uint(len(keys))), serialBits))

	scratch := runtime.Borrow[counters](w)
	defer runtime.Return(w, scratch)
	*scratch = slices.Grow((*scratch)[:0], d.buckets)
	places := (*scratch)[:d.buckets]
	clear(places)

	count(places, keys, d)
	var at, largest uint16
	for bucket, n := range places {
		places[bucket] = at
		at += n
		largest = max(largest, n)
	}
	scatter(spare, keys, places, d)

	if largest > maxInsertion && !d.exact() {
		var lo uint16
		for _, hi := range places {
			if hi-lo > maxInsertion {
				sortKeys(w, spare[lo:hi], keys[lo:hi], false)
			}
			lo = hi
		}
	}
	// Only short buckets are unsorted, so one pass finishes them all.
	if move {
		insertKeys(spare, spare)
	} else {
		insertKeys(keys, spare)
	}
}

func extremes[K integer](keys []K) (least, most K) {
	least, most = keys[0], keys[0]
	for _, k := range keys {
		least, most = min(least, k), max(most, k)
	}
	return least, most
}

// count adds the number of keys in each bucket to counts.
func count[K integer, C uint16 | int](counts []C, keys []K, d digit) {
	for _, k := range keys {
		counts[d.of(uint64(k))]++
	}
}

// scatter copies each key to its bucket's next place in dst, and advances that.
func scatter[K integer, C uint16 | int](dst, keys []K, places []C, d digit) {
	for _, k := range keys {
		place := &places[d.of(uint64(k))]
		dst[*place] = k
		*place++
	}
}

// insertKeys sorts src into dst by insertion. The two may be the same slice.
func insertKeys[K integer](dst, src []K) {
	dst = dst[:len(src)]
	for i, k := range src {
		for ; i > 0 && dst[i-1] > k; i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = k
	}
}

// sortFloats sorts floats, given as their bits, that have a fraction of the
// given width. It maps them one to one onto integers of the same order, sorts
// those, and maps them back.
//
// Inverting negative floats and setting the sign of the others orders all bit
// patterns from -NaN through -Inf, -0, +0 and +Inf to +NaN. Adding the number
// of positive NaNs then wraps those around to the front.
func sortFloats[K uint32 | uint64](w *runtime.Worker, s []K, fraction uint) {
	top := 8*unsafe.Sizeof(s[0]) - 1
	sign, nans := K(1)<<top, K(1)<<fraction-1
	pass(w, len(s), func(_ *runtime.Worker, lo, hi int) {
		for i, f := range s[lo:hi] {
			s[lo+i] = (f ^ (-(f >> top) | sign)) + nans
		}
	})
	radixSort(w, s)
	pass(w, len(s), func(_ *runtime.Worker, lo, hi int) {
		for i, k := range s[lo:hi] {
			k -= nans
			s[lo+i] = k ^ (-(^k >> top) | sign)
		}
	})
}
