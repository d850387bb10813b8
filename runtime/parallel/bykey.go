package parallel

import (
	"slices"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// CountBy returns the distinct keys of the elements of s, in no particular order,
// and how many elements have each. It calls key once for each element, from
// several goroutines at once.
//
// Keys are equal as in a map: every NaN is a key of its own, and a key that holds
// an incomparable value panics. Frequent keys are counted by all workers, each
// for itself. For the others it needs extra memory of one key for each element.
func CountBy[S ~[]E, E any, K comparable](w *runtime.Worker, s S, key func(E) K) (keys []K, counts []int) {
	defer measure.Enter().Leave()
	return aggregate(w, counting(s, key), keepTotals, nil)
}

// ReduceBy returns the distinct keys that pair gives for the elements of s, in no
// particular order, and for each the combination of its values, in the order of
// s. Keys are as for [CountBy]. It calls pair once for each element.
//
// combine must be associative, but need not be commutative or have an identity.
// Each value reaches it once, so it may reuse the storage of its arguments. The
// grouping differs from run to run, as in [Reduce].
func ReduceBy[S ~[]E, E any, K comparable, V any](w *runtime.Worker, s S, pair func(E) (K, V),
	combine func(V, V) V,
) (keys []K, values []V) {
	defer measure.Enter().Leave()
	a := newAggregation[K, V](len(s))
	a.hasValues = true
	a.read = func(keys []K, values []V, lo int) {
		for i, e := range s[lo : lo+len(keys)] {
			keys[i], values[i] = pair(e)
		}
	}
	a.add = func(totals []V, _ int, numbers []uint32, values []V) []V {
		for i, number := range numbers {
			if int(number) == len(totals) {
				totals = append(totals, values[i])
			} else {
				totals[number] = combine(totals[number], values[i])
			}
		}
		return totals
	}
	return aggregate(w, a, keepTotals, nil)
}

// GroupBy returns the distinct keys of the elements of s, in no particular order,
// and for each the elements that have it, in the order of s. Keys are as for
// [CountBy]. It calls key once for each element, and does not change s.
//
// The groups are parts of a few new arrays. None has room to spare, so appending
// to one leaves the others alone.
func GroupBy[S ~[]E, E any, K comparable](w *runtime.Worker, s S, key func(E) K) (keys []K, groups []S) {
	defer measure.Enter().Leave()
	g := grouping[S, E, K]{aggregation: counting(s, key), s: s}
	g.hasValues, g.traced = true, true
	g.arrays = make([]S, 1<<g.partitionBits)
	return aggregate(w, g.aggregation, g.layOut, func(w *runtime.Worker) {
		For(w, len(g.batches), func(w *runtime.Worker, i int) { g.move(w, g.batches[i]) })
	})
}

// A grouping is one call of GroupBy. It counts, turns each record's count into the
// place of its first element, and then has every batch move its own elements, however
// heavy their keys.
type grouping[S ~[]E, E any, K comparable] struct {
	*aggregation[K, int]
	s      S
	arrays []S // hold each partition's groups; each is written by the worker that combines that
}

// layOut returns a partition's groups, still to be filled, and gives its records their places.
func (g *grouping[S, E, K]) layOut(p *partitionTotals[K, int]) []S {
	size := runningSum(p.totals, 0)
	array, groups := make(S, size), make([]S, len(p.totals))
	for i, start := range slices.Backward(p.totals) {
		groups[i], size = array[start:size:size], start
	}
	g.arrays[p.index] = array

	numbers := p.numbers
	for _, b := range g.batches {
		_, counts := b.records(p.index)
		for i, n := range counts {
			next := &p.totals[numbers[i]]
			counts[i], *next = *next, *next+n
		}
		numbers = numbers[len(counts):]
	}
	return groups
}

// recordPartitions is the scratch of move: the partition of each record of a batch.
type recordPartitions []uint8

const _ = uint8(1<<maxPartitionBits - 1) // every partition fits

// move copies the elements of a batch to their groups.
func (g *grouping[S, E, K]) move(w *runtime.Worker, b *keyBatch[K, int]) {
	scratch := runtime.Borrow[recordPartitions](w)
	defer runtime.Return(w, scratch)
	*scratch = resize(*scratch, len(b.keys))
	partitions, arrays, places, s := *scratch, g.arrays, b.values, g.s[b.lo:b.hi]
	for partition := range b.ends {
		lo, hi := bounds(b.ends, partition)
		fill(partitions[lo:hi], uint8(partition))
	}
	for _, records := range b.recordOf {
		for i, record := range records {
			arrays[partitions[record]][places[record]] = s[i]
			places[record]++
		}
		s = s[len(records):]
	}
}

// counting returns the aggregation that counts the elements of s by key.
func counting[E any, K comparable](s []E, key func(E) K) *aggregation[K, int] {
	a := newAggregation[K, int](len(s))
	a.read = func(keys []K, counts []int, lo int) {
		key := key
		for i, e := range s[lo : lo+len(keys)] {
			keys[i] = key(e)
		}
		for i := range counts {
			counts[i] = 1
		}
	}
	a.add = addCounts
	return a
}

// addCounts is an aggregation's add for counts, where no value stands for 1.
func addCounts(totals []int, distinct int, numbers []uint32, counts []int) []int {
	totals = append(totals, make([]int, distinct-len(totals))...)
	if counts == nil {
		for _, number := range numbers {
			totals[number]++
		}
		return totals
	}
	for i, number := range numbers {
		totals[number] += counts[i]
	}
	return totals
}

func keepTotals[K comparable, V any](p *partitionTotals[K, V]) []V { return slices.Clone(p.totals) }
