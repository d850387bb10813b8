package parallel

import (
	"slices"
	"sync/atomic"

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
	return aggregate(w, counting(s, key), keepTotals)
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
	return aggregate(w, a, keepTotals)
}

// GroupBy returns the distinct keys of the elements of s, in no particular order,
// and for each the elements that have it, in the order of s. Keys are as for
// [CountBy]. It calls key once for each element, and does not change s.
//
// The groups are parts of one new array. None has room to spare, so appending
// to one leaves the others alone.
func GroupBy[S ~[]E, E any, K comparable](w *runtime.Worker, s S, key func(E) K) (keys []K, groups []S) {
	defer measure.Enter().Leave()
	// It counts, turns each record's count into the place of its first element,
	// and then has every batch move its own elements, however heavy their keys.
	a := counting(s, key)
	a.hasValues, a.recordOf = true, make([]uint32, len(s))
	grouped := make(S, len(s))
	var used atomic.Int64 // the elements of grouped that partitions have claimed
	keys, groups = aggregate(w, a, func(p *partitionTotals[K, int]) []S {
		size := 0
		for _, n := range p.totals {
			size += n
		}
		at, groups := int(used.Add(int64(size)))-size, make([]S, len(p.totals))
		for i, n := range p.totals {
			groups[i], p.totals[i] = grouped[at:at+n:at+n], at
			at += n
		}
		numbers := p.numbers
		for _, b := range a.batches {
			_, counts := b.records(p.index)
			for i, n := range counts {
				next := &p.totals[numbers[i]]
				counts[i], *next = *next, *next+n
			}
			numbers = numbers[len(counts):]
		}
		return groups
	})
	For(w, len(a.batches), func(_ *runtime.Worker, i int) {
		b := a.batches[i]
		moveToBuckets(grouped, s[b.lo:b.hi], a.recordOf[b.lo:b.hi], b.values)
	})
	return keys, groups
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
