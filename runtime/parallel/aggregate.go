package parallel

import (
	"math/bits"
	"slices"

	"github.com/pilfer/pilfer/runtime"
)

// An aggregation combines the values of n elements by key. It is the engine of
// CountBy, GroupBy and ReduceBy, and has two phases.
//
//  1. Each worker turns ranges of elements into batches of records, a key and a
//     value each, in order of the keys' partitions.
//  2. Each partition is combined by one worker, from its records in all batches.
//     It has few enough keys for a table in that worker's cache.
//
// In the first phase a worker combines the elements of a batch that have the same
// key. So a heavy key is combined by all workers, and leaves one record for each
// batch. Where that has proved not to pay, it makes a record of each element.
//
// Batches cover adjacent ranges and are read in order, and within a batch the
// records of a key are in order. So values are combined in the elements' order.
type aggregation[K comparable, V any] struct {
	n int

	// read stores the keys of the elements from lo on, and if hasValues, their values.
	read      func(keys []K, values []V, lo int)
	hasValues bool

	// add combines each value into the total of its key's number, and extends
	// totals to the given count of distinct keys. values is nil for elements
	// that have none.
	add func(totals []V, distinct int, numbers []uint32, values []V) []V

	// traced means that batches keep the index of each element's record.
	traced bool

	// The high bits of a key's hash are its partition.
	hasher        hasher[K]
	partitionBits int

	batches []*keyBatch[K, V] // the result of the first phase
}

const (
	// There is a partition for every minPartition elements, and at most
	// 1<<maxPartitionBits. With more, a batch's records for one partition are
	// too few for the processor to fetch ahead.
	minPartition     = 1 << 12
	maxPartitionBits = 7

	// batchRecords is about how many records a batch has. A table of that many
	// keys is as large as the second-level cache.
	batchRecords = 1 << 15
	_            = uint16(batchRecords) // every record's index fits

	// Combining pays if a batch has minReduction elements for each record. If it
	// did not, it is tried again after plainBatches batches.
	minReduction = 2
	plainBatches = 31

	// A partition with more than maxSkew times its share of a batch has a heavy key.
	maxSkew = 2
)

func newAggregation[K comparable, V any](n int) *aggregation[K, V] {
	return &aggregation[K, V]{
		n: n, hasher: newHasher[K](), partitionBits: min(bits.Len(uint(n/minPartition)), maxPartitionBits),
	}
}

// A keyBatch holds the records of the elements [lo, hi).
type keyBatch[K comparable, V any] struct {
	lo, hi int
	keys   []K
	values []V      // nil if the records are elements that have no values
	ends   []uint32 // of each partition's records

	recordOf buffer[uint16] // by element, if the aggregation is traced
}

func (b *keyBatch[K, V]) records(partition int) (keys []K, values []V) {
	lo, hi := bounds(b.ends, partition)
	if b.values == nil {
		return b.keys[lo:hi], nil
	}
	return b.keys[lo:hi], b.values[lo:hi]
}

// partitionTotals is a worker's scratch in the second phase, and the outcome of
// the partition that it has just combined.
type partitionTotals[K comparable, V any] struct {
	index   int
	table   keyTable[K]
	totals  []V      // by the key's number
	numbers []uint32 // of the keys of its records, batch after batch
}

// aggregate runs a. It returns the keys, with the results that finish makes of
// each partition's totals. It calls last, unless nil, when all are finished.
func aggregate[K comparable, V, R any](w *runtime.Worker, a *aggregation[K, V],
	finish func(*partitionTotals[K, V]) []R, last func(*runtime.Worker),
) (allKeys []K, allResults []R) {
	a.makeBatches(w)
	keys, results := make([][]K, 1<<a.partitionBits), make([][]R, 1<<a.partitionBits)
	ForWith(w, len(keys),
		func() *partitionTotals[K, V] {
			return &partitionTotals[K, V]{table: keyTable[K]{hasher: newHasher[K]()}}
		},
		func(w *runtime.Worker, p *partitionTotals[K, V], lo, hi int) {
			for p.index = lo; p.index < hi; p.index++ {
				a.combinePartition(w, p)
				keys[p.index], results[p.index] = slices.Clone(p.table.keys), finish(p)
			}
		})

	// Go clears each new slice on one core, so other work had better go on beside that.
	steps := [...]func(*runtime.Worker){
		func(w *runtime.Worker) { allResults = flatten(w, results) },
		func(w *runtime.Worker) { allKeys = flatten(w, keys) },
		last,
	}
	For(w, len(steps)-oneIf(last == nil), func(w *runtime.Worker, i int) { steps[i](w) })
	return allKeys, allResults
}

func (a *aggregation[K, V]) combinePartition(w *runtime.Worker, p *partitionTotals[K, V]) {
	p.table.reset()
	p.totals, p.numbers = p.totals[:0], p.numbers[:0]
	for _, b := range a.batches {
		keys, values := b.records(p.index)
		p.numbers = withRoom(p.numbers, len(keys))[:len(p.numbers)+len(keys)]
		numbers := p.numbers[len(p.numbers)-len(keys):]
		p.table.number(numbers, keys)
		p.totals = a.add(withRoom(p.totals, len(keys)), len(p.table.keys), numbers, values)
		w.Checkpoint()
	}
}

// makeBatches is the first phase.
func (a *aggregation[K, V]) makeBatches(w *runtime.Worker) {
	batchers := Fold(w, a.n,
		func() []*batcher[K, V] { return nil },
		func(_ *runtime.Worker, bs []*batcher[K, V], lo, hi int) []*batcher[K, V] {
			if len(bs) == 0 {
				bs = append(bs, &batcher[K, V]{aggregation: a, table: keyTable[K]{hasher: a.hasher}, lo: lo, hi: lo})
			}
			bs[len(bs)-1].take(hi)
			return bs
		},
		concat)
	For(w, len(batchers), func(_ *runtime.Worker, i int) { batchers[i].flush() })
	for _, b := range batchers {
		a.batches = append(a.batches, b.made...)
	}
}

// A batcher makes the batches of one range of elements.
type batcher[K comparable, V any] struct {
	*aggregation[K, V]
	made   []*keyBatch[K, V]
	lo, hi int // the elements that are read but in no batch yet

	// plain is how many more batches are to have a record for each element.
	// While it is 0, the elements [lo, hi) are in table and totals. Otherwise
	// they are in keys and values.
	plain  int
	table  keyTable[K]
	totals []V
	keys   []K
	values []V

	numbers buffer[uint16] // if traced, of the keys of the elements in table
	scratch []uint32       // numbers, hashes or places
}

// take reads the elements up to end.
func (b *batcher[K, V]) take(end int) {
	for b.hi < end {
		held, n := len(b.keys), min(end-b.hi, lookupBatch)
		b.keys = withRoom(b.keys, n)[:held+n]
		if b.hasValues {
			b.values = withRoom(b.values, n)[:held+n]
			b.read(b.keys[held:], b.values[held:], b.hi)
		} else {
			b.read(b.keys[held:], nil, b.hi)
		}
		if b.hi += n; b.plain == 0 {
			b.combineHeld()
		}
		if max(len(b.keys), len(b.table.keys)) > batchRecords-lookupBatch {
			b.flush()
		}
	}
}

// combineHeld moves the elements in keys and values to table and totals.
func (b *batcher[K, V]) combineHeld() {
	b.scratch = resize(b.scratch, len(b.keys))
	b.table.number(b.scratch, b.keys)
	b.totals = b.add(withRoom(b.totals, len(b.keys)), len(b.table.keys), b.scratch, b.values)
	if b.traced {
		b.numbers = appendNumbers(b.numbers, b.scratch)
	}
	b.keys, b.values = b.keys[:0], b.values[:0]
}

// flush makes a batch of the elements [lo, hi), and decides on the next one.
func (b *batcher[K, V]) flush() {
	if b.lo == b.hi {
		return
	}
	if b.plain > 0 {
		counts := b.countPartitions(b.keys)
		if int(slices.Max(counts))*len(counts) <= maxSkew*batchRecords {
			b.emit(b.keys, b.values, counts)
			b.keys, b.values = b.keys[:0], b.values[:0]
			b.plain--
			return
		}
		b.combineHeld()
	}
	b.plain = plainBatches * oneIf(b.hi-b.lo < minReduction*len(b.table.keys))
	b.emit(b.table.keys, b.totals, b.countPartitions(b.table.keys))
	b.table.reset()
	b.totals = b.totals[:0]
}

// countPartitions leaves each key's partition in scratch, and counts them.
func (b *batcher[K, V]) countPartitions(keys []K) []uint32 {
	counts, shift := make([]uint32, 1<<b.partitionBits), uint(32-b.partitionBits)&63
	b.scratch = resize(b.scratch, len(keys))
	for lo := 0; lo < len(keys); lo += lookupBatch {
		hashes := b.scratch[lo:min(lo+lookupBatch, len(keys))]
		b.hasher.hashAll(hashes, keys[lo:lo+len(hashes)])
		for i, hash := range hashes {
			partition := uint32(uint64(hash) >> shift)
			hashes[i] = partition
			counts[partition]++
		}
	}
	return counts
}

// emit makes a batch of the given records, which countPartitions has counted.
func (b *batcher[K, V]) emit(keys []K, values []V, counts []uint32) {
	var at uint32
	for partition, n := range counts {
		counts[partition], at = at, at+n
	}
	batch, places := &keyBatch[K, V]{lo: b.lo, hi: b.hi, keys: make([]K, len(keys)), ends: counts}, b.scratch[:len(keys)]
	sorted := batch.keys
	for i, partition := range places {
		place := counts[partition]
		counts[partition]++
		sorted[place], places[i] = keys[i], place
	}
	if values != nil {
		batch.values = make([]V, len(keys))
		for i, place := range places {
			batch.values[place] = values[i]
		}
	}
	if b.traced {
		batch.recordOf, b.numbers = recordsOf(b.numbers, places), nil
	}
	b.made, b.lo = append(b.made, batch), b.hi
}

// appendNumbers appends to a buffer whose blocks double in size, up to a batch's.
func appendNumbers(b buffer[uint16], numbers []uint32) buffer[uint16] {
	var last []uint16
	if len(b) > 0 {
		last = b[len(b)-1]
	}
	if cap(last)-len(last) < len(numbers) {
		last = make([]uint16, 0, max(len(numbers), min(2*cap(last), batchRecords)))
		b = append(b, nil)
	}
	for _, number := range numbers {
		last = append(last, uint16(number))
	}
	b[len(b)-1] = last
	return b
}

// recordsOf replaces the number of each element's key with the place of its record.
// Without numbers, each element is a record.
func recordsOf(numbers buffer[uint16], places []uint32) buffer[uint16] {
	if numbers == nil {
		return appendNumbers(nil, places)
	}
	for _, block := range numbers {
		for i, number := range block {
			block[i] = uint16(places[number])
		}
	}
	return numbers
}
