package parallel

import (
	"cmp"
	"slices"

	"github.com/pilfer/pilfer/runtime"
)

// A keyRound is sort for many elements. Its fields are read-only once they are distributed.
type keyRound[E any, K cmp.Ordered] struct {
	*keySorter[E, K]
	s     []E
	depth keyDepth

	pivot     stringPivot // ranks the keys, if they are strings
	splitters *splitters
	buckets   *distribution[E]
}

// bucketNumbers is the scratch for distributing a block.
type bucketNumbers []uint16

func (r *keyRound[E, K]) distribute(w *runtime.Worker, spare buffer[E]) {
	sample := takeSample(r.s, oversampling*min(max(len(r.s)/keyBucket, minKeyBuckets), 1<<parallelBits))
	if r.strings {
		r.pivot = newStringPivot(r.choosePivot(sample), r.depth.skip, 64)
	}
	ranks := make([]uint64, len(sample))
	r.rank(ranks, sample)
	r.splitters = newSplitters(w, ranks)

	r.buckets = distribute(w, r.s, spare, r.splitters.buckets(), func(w *runtime.Worker, dst, src []E, places []int) {
		numbers := runtime.Borrow[bucketNumbers](w)
		defer runtime.Return(w, numbers)
		*numbers = resize(*numbers, len(src))
		var ranks [256]uint64
		for lo := 0; lo < len(src); lo += len(ranks) {
			n := min(len(ranks), len(src)-lo)
			r.rank(ranks[:n], src[lo:lo+n])
			r.splitters.classify((*numbers)[lo:lo+n], ranks[:n], places)
		}
		runningSum(places, 0)
		moveToBuckets(dst, src, *numbers, places)
	})
}

// choosePivot returns the start of about the median key of a sample: as much of it as
// an eighth of the keys share. Any more would take bits from every rank for the sake
// of a few, and leave the splitters' table too few of the rest.
func (r *keyRound[E, K]) choosePivot(sample []E) string {
	var keys [31]string // misses the middle half of the input once in 400 rounds
	for i := range keys {
		keys[i] = asString(r.key(sample[i*len(sample)/len(keys)]))
	}
	slices.Sort(keys[:])
	below, median, above := keys[len(keys)*3/8], keys[len(keys)/2], keys[len(keys)*5/8]
	return median[:max(commonPrefix(median, below, 0), commonPrefix(median, above, 0))]
}

// rank stores the rank of each element's key.
func (r *keyRound[E, K]) rank(ranks []uint64, s []E) {
	if !r.strings {
		r.rankNumbers(ranks, s)
		return
	}
	var keys [window]string // whose bytes are fetched all at once
	for lo := 0; lo < len(s); lo += window {
		n := min(window, len(s)-lo)
		r.fetchStrings(keys[:n], s[lo:lo+n], r.depth.skip)
		for i, k := range keys[:n] {
			ranks[lo+i] = r.pivot.rank(k)
		}
	}
}

// within returns the depth of a bucket, and whether its keys are all equal.
func (r *keyRound[E, K]) within(bucket int) (depth keyDepth, equal bool) {
	lo, hi := bounds(r.buckets.ends, bucket)
	depth = r.depth
	depth.poorRounds += oneIf(hi-lo > len(r.s)/4*3)
	least, most := r.splitters.ranks(bucket)
	if !r.strings {
		return depth, least == most
	}
	depth.skip, equal = r.pivot.shared(least, most)
	return depth, equal
}

// long reports whether a bucket of n elements is too much for one worker.
func (r *keyRound[E, K]) long(n int) bool {
	return n >= max(minKeyRound, min(len(r.s)/8, maxKeyBucket))
}

// sortShortBuckets brings every bucket back to s, and sorts those that are not long.
func (r *keyRound[E, K]) sortShortBuckets(w *runtime.Worker) {
	// If key panics, the buckets that are not back are only in the buffer.
	back := make([]bool, len(r.buckets.ends))
	defer func() {
		for bucket := range back {
			if lo, hi := bounds(r.buckets.ends, bucket); !back[bucket] {
				r.buckets.gatherAlone(r.s[lo:hi], bucket)
			}
		}
	}()
	// The scratch may hold pointers, so it is not the kind that a Worker keeps.
	ForWith(w, len(back), func() *[]E { return new([]E) }, func(w *runtime.Worker, scratch *[]E, first, end int) {
		for bucket := first; bucket < end; bucket++ {
			lo, hi := bounds(r.buckets.ends, bucket)
			if depth, equal := r.within(bucket); equal || r.long(hi-lo) {
				r.buckets.gather(w, r.s[lo:hi], bucket)
			} else {
				*scratch = resize(*scratch, hi-lo)
				r.buckets.gatherAlone(*scratch, bucket)
				r.sortInto(w, r.s[lo:hi], *scratch, depth.skip)
			}
			back[bucket] = true
		}
	})
}

// sortLongBuckets comes last, when the buffer is free for their own rounds.
func (r *keyRound[E, K]) sortLongBuckets(w *runtime.Worker) {
	For(w, len(r.buckets.ends), func(w *runtime.Worker, bucket int) {
		lo, hi := bounds(r.buckets.ends, bucket)
		if depth, equal := r.within(bucket); !equal && r.long(hi-lo) {
			r.sort(w, r.s[lo:hi], r.buckets.blocks.slice(lo, hi), depth)
		}
	})
}
