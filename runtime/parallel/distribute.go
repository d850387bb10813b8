package parallel

import "github.com/pilfer/pilfer/runtime"

// A buffer is a long slice in blocks. A sort's is nil until it is needed.
//
// Go clears new memory on the goroutine that asks for it. For one large array that
// is a tenth of a radix sort, on one core. Each block is allocated by the worker that
// fills it, which also leaves it in that worker's cache.
type buffer[E any] [][]E

// slice returns the room for the elements [lo, hi), or nil if b is nil.
func (b buffer[E]) slice(lo, hi int) (part buffer[E]) {
	for _, block := range b {
		if from, to := max(lo, 0), min(hi, len(block)); from < to {
			part = append(part, block[from:to])
		}
		lo, hi = lo-len(block), hi-len(block)
	}
	return part
}

// A slice is distributed in about blocksPerRound blocks: two for each of 64 workers.
// More would shorten the pieces that a bucket is gathered from, each of which is a
// cache miss. For that reason a block also has minPiece elements for each bucket.
const (
	blocksPerRound = 128
	minPiece       = 16

	minBlock = 1 << 12 // some ten microseconds
	maxBlock = 1 << 17 // bounds the scratch that a worker keeps
)

// A distribution is a copy of a slice in which each block is sorted by bucket, stably.
// Gathering the buckets one after another completes a counting sort.
type distribution[E any] struct {
	blocks buffer[E]
	pieces [][]int // for each block, where its part of each bucket ends
	ends   []int   // where each bucket ends in the sorted slice
}

// distribute copies s into spare, or into a new buffer if that is nil. sortBlock
// fills dst from src in order of buckets. It gets zeros in ends, and leaves there
// where each bucket ends in dst.
func distribute[E any](w *runtime.Worker, s []E, spare buffer[E], buckets int,
	sortBlock func(w *runtime.Worker, dst, src []E, ends []int),
) *distribution[E] {
	var blockEnds []int
	if spare == nil {
		size := max(min(pieces(len(s), blocksPerRound), maxBlock), minPiece*buckets, minBlock)
		for hi := size; hi-size < len(s); hi += size {
			blockEnds = append(blockEnds, min(hi, len(s)))
		}
		spare = make(buffer[E], len(blockEnds))
	} else {
		blockEnds, _ = endsOf(spare)
	}

	d := &distribution[E]{blocks: spare, pieces: make([][]int, len(spare)), ends: make([]int, buckets)}
	For(w, len(spare), func(w *runtime.Worker, i int) {
		lo, hi := bounds(blockEnds, i)
		d.blocks[i], d.pieces[i] = orNew(d.blocks[i], hi-lo), make([]int, buckets)
		sortBlock(w, d.blocks[i], s[lo:hi], d.pieces[i])
	})
	ForBlocks(w, buckets, 64, func(_ *runtime.Worker, lo, hi int) { // eight cache lines of each block's ends
		for _, ends := range d.pieces {
			for bucket := lo; bucket < hi; bucket++ {
				d.ends[bucket] += ends[bucket]
			}
		}
	})
	return d
}

// gather copies a bucket's elements to dst, which has their number, in their old order.
func (d *distribution[E]) gather(w *runtime.Worker, dst []E, bucket int) {
	if len(dst) < minParallelPass {
		d.gatherAlone(dst, bucket)
		return
	}
	parts := make([][]E, len(d.blocks))
	for i := range parts {
		parts[i] = d.piece(i, bucket)
	}
	ends, _ := endsOf(parts)
	For(w, len(parts), func(_ *runtime.Worker, i int) { copy(dst[ends[i]-len(parts[i]):], parts[i]) })
}

// gatherAlone is gather with no fork.
func (d *distribution[E]) gatherAlone(dst []E, bucket int) {
	for i := range d.blocks {
		dst = dst[copy(dst, d.piece(i, bucket)):]
	}
}

func (d *distribution[E]) piece(block, bucket int) []E {
	lo, hi := bounds(d.pieces[block], bucket)
	return d.blocks[block][lo:hi]
}

// endsOf returns where each part ends if they are laid end to end, and their total length.
func endsOf[E any](parts [][]E) (ends []int, n int) {
	ends = make([]int, len(parts))
	for i, part := range parts {
		n += len(part)
		ends[i] = n
	}
	return ends, n
}

// bounds returns the i'th of the adjacent ranges that start at 0 and end at ends.
func bounds[I int | uint32](ends []I, i int) (lo, hi I) {
	if i > 0 {
		lo = ends[i-1]
	}
	return lo, ends[i]
}

// moveToBuckets copies each element to its bucket's next place, and advances that.
func moveToBuckets[E any](dst, src []E, buckets []uint16, places []int) {
	for i, bucket := range buckets[:len(src)] {
		place := &places[bucket]
		dst[*place] = src[i]
		*place++
	}
}
