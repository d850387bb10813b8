package parallel

import (
	"cmp"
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
	// each key, and takes fewer than minParallelRound keys, which with their
	// buffer fit the second-level cache.
	serialBits       = 14
	minParallelRound = 1 << 16

	// A shared round has up to 1<<parallelBits buckets.
	parallelBits = 10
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

// nearest is d.of for any key: one outside [least, most] counts as that bound.
func nearest[K integer](d digit, least, most, key K) uint64 {
	return d.of(uint64(min(max(key, least), most)))
}

// integerSorter returns the sorter of an integer type.
func integerSorter[K integer]() *sorter[K] {
	st := orderedSorter(order[K]{cmp: cmp.Compare[K]})
	st.short = func(w *runtime.Worker, s []K, _ buffer[K]) { sortShort(w, s) }
	st.byRadix = func(w *runtime.Worker, s []K, spare buffer[K], sample []K, budget int) bool {
		if !spreads(sample) {
			return false
		}
		parallelRound(w, st, s, spare, sample, budget)
		return true
	}
	return st
}

// floatSorter returns the sorter of floats whose bits are a K, and have a
// fraction of the given width. For a radix sort it maps them one to one onto
// integers of the same order, sorts those, and maps them back.
//
// Inverting negative floats and setting the sign of the others orders all bit
// patterns from -NaN through -Inf, -0, +0 and +Inf to +NaN. Adding the number
// of positive NaNs then wraps those around to the front.
func floatSorter[F float32 | float64, K uint32 | uint64](fraction uint) *sorter[F] {
	top := 8*unsafe.Sizeof(K(0)) - 1
	sign, nans := K(1)<<top, K(1)<<fraction-1
	toKeys := func(w *runtime.Worker, s []F) []K {
		keys := view[K](s)
		forRangeIfLong(w, len(keys), func(_ *runtime.Worker, lo, hi int) {
			for i, f := range keys[lo:hi] {
				keys[lo+i] = (f ^ (-(f >> top) | sign)) + nans
			}
		})
		return keys
	}
	toFloats := func(w *runtime.Worker, keys []K) {
		forRangeIfLong(w, len(keys), func(_ *runtime.Worker, lo, hi int) {
			for i, k := range keys[lo:hi] {
				k -= nans
				keys[lo+i] = k ^ (-(^k >> top) | sign)
			}
		})
	}

	st := orderedSorter(order[F]{cmp: cmp.Compare[F]})
	st.short = func(w *runtime.Worker, s []F, _ buffer[F]) {
		sortShort(w, toKeys(w, s))
		toFloats(w, view[K](s))
	}
	st.byRadix = func(w *runtime.Worker, s []F, _ buffer[F], sample []F, budget int) bool {
		keys := toKeys(w, slices.Clone(sample))
		if slices.Sort(keys); !spreads(keys) { // zeros and NaNs were equal as floats
			return false
		}
		parallelRound(w, integerSorter[K](), toKeys(w, s), nil, keys, budget)
		toFloats(w, view[K](s))
		return true
	}
	return st
}

// spreads reports whether a shared round would put a sorted sample into enough
// buckets to pay. It costs as much as six or seven partitions.
func spreads[K integer](sample []K) bool {
	d := newDigit(sample[0], sample[len(sample)-1], parallelBits)
	return diverse(sample, func(a, b K) bool { return d.of(uint64(a)) == d.of(uint64(b)) })
}

// parallelRound sorts keys: it distributes them into buckets, and has st sort each. The
// digit spans the sorted sample, not all the keys, so outliers waste none of it.
func parallelRound[K integer](w *runtime.Worker, st *sorter[K], keys []K, spare buffer[K], sample []K, budget int) {
	least, most := sample[0], sample[len(sample)-1]
	d := newDigit(least, most, parallelBits)
	buckets := distribute(w, keys, spare, d.buckets, func(_ *runtime.Worker, dst, src []K, places []int) {
		d, least, most := d, least, most
		for _, k := range src {
			places[nearest(d, least, most, k)]++
		}
		runningSum(places, 0)
		for _, k := range src {
			place := &places[nearest(d, least, most, k)]
			dst[*place] = k
			*place++
		}
	})
	For(w, d.buckets, func(w *runtime.Worker, bucket int) {
		lo, hi := bounds(buckets.ends, bucket)
		if buckets.gather(w, keys[lo:hi], bucket); hi-lo < minParallelRound {
			st.step(w, keys[lo:hi], nil, budget)
		}
	})
	// Long buckets come last, when the buffer is free for their own rounds.
	For(w, d.buckets, func(w *runtime.Worker, bucket int) {
		if lo, hi := bounds(buckets.ends, bucket); hi-lo >= minParallelRound {
			st.step(w, keys[lo:hi], buckets.blocks.slice(lo, hi), budget)
		}
	})
}

// spareKeys is the scratch of sortShort.
type spareKeys[K integer] []K

// sortShort sorts fewer than minParallelRound keys.
func sortShort[K integer](w *runtime.Worker, keys []K) {
	spare := runtime.Borrow[spareKeys[K]](w)
	defer runtime.Return(w, spare)
	*spare = resize(*spare, len(keys))
	sortKeys(w, keys, *spare, 0)
}

// counters is the scratch of sortKeys, whose keys a uint16 can count.
type counters []uint16

// sortKeys sorts fewer than minParallelRound keys, and leaves spare undefined.
// Keys that differ only in their low sorted bits must be in order already.
func sortKeys[K integer](w *runtime.Worker, keys, spare []K, sorted uint) {
	if len(keys) <= maxInsertion {
		insertKeys(keys, keys)
		return
	}
	least, most := extremes(keys)
	if least>>sorted == most>>sorted {
		return
	}
	d := newDigit(least, most, min(bits.Len(uint(len(keys))), serialBits))

	scratch := runtime.Borrow[counters](w)
	defer runtime.Return(w, scratch)
	*scratch = resize(*scratch, d.buckets)
	places := *scratch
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
				sortKeys(w, spare[lo:hi], keys[lo:hi], sorted)
			}
			lo = hi
		}
	}
	// Only short buckets are unsorted, so one pass finishes them all.
	insertKeys(keys, spare[:len(keys)])
}

func extremes[K integer](keys []K) (least, most K) {
	least, most = keys[0], keys[0]
	for _, k := range keys {
		least, most = min(least, k), max(most, k)
	}
	return least, most
}

// count adds the number of keys in each bucket to counts.
func count[K integer](counts counters, keys []K, d digit) {
	for _, k := range keys {
		counts[d.of(uint64(k))]++
	}
}

// scatter copies each key to its bucket's next place in dst, and advances that.
func scatter[K integer](dst, keys []K, places counters, d digit) {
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
