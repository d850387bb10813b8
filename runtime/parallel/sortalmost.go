package parallel

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

// maxDescents returns how often n elements may step down and count as almost sorted.
func maxDescents(n int) int { return min(n/6, 4*int(math.Sqrt(float64(n)))) }

// A comparer is an order, with the fastest way to scan for it.
type comparer[E any] struct {
	order[E]
	sortedPrefix func([]E) int // as [sortedPrefix]
}

func newComparer[E any](cmp func(a, b E) int) comparer[E] {
	return comparer[E]{newOrder(cmp), sortedPrefixFunc(cmp)}
}

// sortRuns sorts s and returns true if it has at most the given number of descents
// and is almost sorted, or is sorted outside one minor range, or is a few sorted
// runs. Otherwise it leaves s as it is. It is stable if sortRange is.
//
// The stretches of its sample must show that the runs hardly interleave.
func (c comparer[E]) sortRuns(w *runtime.Worker, s []E, n stretches, most int, sortRange func(lo, hi int)) bool {
	found := findDescents(w, s, c.sortedPrefix, most)
	long, fewRuns := len(s) >= minParallelPass, len(found.at) < maxStretches && n.all <= maxStretches
	switch {
	case len(found.at) == 0:
	case long && !fewRuns && isMinor(found.end-found.at[0], len(s)):
		sortRange(found.at[0], found.end)
		mergeInPlace(w, s, []int{found.at[0], found.end, len(s)}, c.cmp)
	case len(found.at) <= most && mergeMisplaced(w, s, c.cmp, found.at, most):
	case long && fewRuns:
		mergeInPlace(w, s, append(found.at, len(s)), c.cmp)
	default:
		return false
	}
	return true
}

// byElementThenIndex compares indices of s as a stable sort would order them.
func byElementThenIndex[E any](s []E, cmp func(a, b E) int) func(i, j int) int {
	return func(i, j int) int {
		if c := cmp(s[i], s[j]); c != 0 {
			return c
		}
		return i - j
	}
}

// sortedPrefix returns the length of the sorted run at the start of s, which is not empty.
func sortedPrefix[E cmp.Ordered](s []E) int {
	i := 1
	for ; i+4 <= len(s); i += 4 { // twice as fast, but stops at a NaN
		q := (*[5]E)(s[i-1 : i+4])
		if sorted := q[0] <= q[1] && q[1] <= q[2] && q[2] <= q[3] && q[3] <= q[4]; !sorted {
			break
		}
	}
	for ; i < len(s); i++ {
		if cmp.Less(s[i], s[i-1]) {
			return i
		}
	}
	return len(s)
}

// sortedPrefixFunc returns [sortedPrefix] for the order of cmp.
func sortedPrefixFunc[E any](cmp func(a, b E) int) func([]E) int {
	return func(s []E) int {
		for i := 1; i < len(s); i++ {
			if cmp(s[i], s[i-1]) < 0 {
				return i
			}
		}
		return len(s)
	}
}

// descents are where a slice is out of order.
type descents struct {
	at  []int // indices of elements that are less than the one before, ascending
	end int   // there is none from here on
}

// scanBlock is how many elements findDescents takes at a time: from five
// microseconds of comparisons, for numbers, to fifty.
const scanBlock = 1 << 14

// findDescents returns all the descents of s, unless there are more than most. Then
// it returns more than most, the first among them, and for input in no order
// it has made O(√n) comparisons.
//
// sortedPrefix returns the length of the sorted run at the start of a non-empty slice.
func findDescents[E any](w *runtime.Worker, s []E, sortedPrefix func([]E) int, most int) descents {
	var found atomic.Int64
	scan := func(_ *runtime.Worker, lo, hi int) (d descents) { // (lo, hi]
		room := max(most-int(found.Load()), 0)
		for len(d.at) <= room {
			if lo += sortedPrefix(s[lo : hi+1]); lo > hi {
				break
			}
			d.at, d.end = append(d.at, lo), hi+1
		}
		if len(d.at) > 0 {
			found.Add(int64(len(d.at)))
		}
		return d
	}
	if len(s) < minParallelPass {
		return scan(w, 0, len(s)-1)
	}
	return ReduceBlocks(w, len(s)-1, scanBlock, scan, func(a, b descents) descents {
		return descents{concat(a.at, b.at), max(a.end, b.end)}
	})
}

func concat[E any](a, b []E) []E { return append(a, b...) }
