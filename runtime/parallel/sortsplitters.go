package parallel

import (
	"math"
	"slices"

	"github.com/pilfer/pilfer/runtime"
)

// splitters divide ranks into buckets that hold about equal parts of a sample,
// however it is spread. A rank that fills a part has a bucket to itself.
//
// A table by the leading digit narrows the search for a rank's bucket, to no
// step at all where ranks are spread evenly.
type splitters struct {
	starts []uint64 // the least rank of each bucket but the first, ascending
	digit  digit    // of the ranks from the first start to the last
	lowest []uint16 // how many starts have a lesser digit than each
}

// splitterBits is the width of that digit: four values for each bucket, so that
// the table stays in the first-level cache.
const splitterBits = parallelBits + 2

func newSplitters(w *runtime.Worker, sample []uint64) *splitters {
	sortShort(w, sample)
	var starts []uint64
	for i := 0; i+oversampling <= len(sample); i += oversampling {
		rank := sample[i]
		starts = append(starts, rank)
		if rank == sample[i+oversampling-1] && rank < math.MaxUint64 {
			starts = append(starts, rank+1)
		}
	}
	slices.Sort(starts)
	sp := &splitters{starts: slices.Compact(starts)}
	sp.digit = newDigit(sp.starts[0], sp.starts[len(sp.starts)-1], splitterBits)
	sp.lowest = make([]uint16, sp.digit.buckets+1)
	for _, start := range sp.starts {
		sp.lowest[sp.digit.of(start)+1]++
	}
	for d := range sp.digit.buckets {
		sp.lowest[d+1] += sp.lowest[d]
	}
	return sp
}

func (sp *splitters) buckets() int { return len(sp.starts) + 1 }

// classify stores the bucket of each rank, and counts it.
func (sp *splitters) classify(buckets []uint16, ranks []uint64, counts []int) {
	starts, lowest, d := sp.starts, sp.lowest, sp.digit
	least, most := starts[0], starts[len(starts)-1]
	buckets = buckets[:len(ranks)]
	for i, rank := range ranks {
		at := nearest(d, least, most, rank)
		bucket := int(lowest[at])
		for n := int(lowest[at+1]) - bucket; n > 1; n -= n / 2 {
			bucket += n / 2 & -oneIf(starts[bucket+n/2] <= rank)
		}
		bucket += oneIf(starts[bucket] <= rank)
		buckets[i] = uint16(bucket)
		counts[bucket]++
	}
}

// ranks returns the least and the greatest rank that a bucket can hold.
func (sp *splitters) ranks(bucket int) (least, most uint64) {
	most = math.MaxUint64
	if bucket < len(sp.starts) {
		most = sp.starts[bucket] - 1
	}
	if bucket > 0 {
		least = sp.starts[bucket-1]
	}
	return least, most
}
