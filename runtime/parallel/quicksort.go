package parallel

import (
	"math/bits"
	"reflect"
	"slices"

	"github.com/pilfer/pilfer/runtime"
)

// The quicksort only ever swaps elements, and bounds every scan by an index
// rather than by a sentinel. So no comparator can make it lose an element or
// leave the slice.
const (
	// maxInsertionFunc is the longest slice that is sorted by insertion. From
	// 16 to 32, numbers measured a little faster and strings a little slower.
	maxInsertionFunc = 24

	// minSortFork is the shortest slice whose halves are worth a fork.
	minSortFork = 512
)

// lowPercentile is where the median of the lesser of two elements lies.
const lowPercentile = 29

// An order is a comparator, with what its element type says about its cost.
type order[E any] struct {
	cmp func(a, b E) int

	// strings means that E is a string type, whose bytes can be fetched ahead.
	// What other types point to may be changing, so it cannot be read.
	strings bool

	// cheap means that a comparison costs less than a mispredicted branch. A
	// pivot well below the median then takes more comparisons, but less time,
	// since their outcomes are easier to predict: 8% less, for random numbers.
	cheap bool
}

func newOrder[E any](cmp func(a, b E) int) order[E] {
	switch t := reflect.TypeFor[E](); t.Kind() {
	case reflect.String:
		return order[E]{cmp: cmp, strings: true}
	case reflect.Pointer, reflect.Interface:
		return order[E]{cmp: cmp}
	default:
		return order[E]{cmp: cmp, cheap: t.Size() <= 16}
	}
}

// unsorted is the range all[lo:hi] of a quicksort. If lo is not 0, all[lo-1] is
// in its final place, where nobody writes, and nothing in the range is less.
type unsorted[E any] struct {
	*sorting[E]
	lo, hi int
	budget int // partitions that may still nest before the pivots count as bad
}

// sorting is what the ranges of one quicksort share.
type sorting[E any] struct {
	order[E]
	all []E
}

// quicksort sorts s by o. Each partition is made by one worker.
func (o order[E]) quicksort(w *runtime.Worker, s []E) {
	quicksort(w, unsorted[E]{sorting: &sorting[E]{o, s}, hi: len(s), budget: partitionBudget(len(s))})
}

// partitionBudget returns how deep the partitions of n elements may nest.
func partitionBudget(n int) int { return 3 * bits.Len(uint(n)) }

// quicksort sorts u. Its result is for [runtime.Split].
func quicksort[E any](w *runtime.Worker, u unsorted[E]) (_ struct{}) {
	for {
		s := u.all[u.lo:u.hi]
		if len(s) <= maxInsertionFunc {
			insertionSort(s, u.cmp)
			return
		}
		if u.budget == 0 {
			slices.SortFunc(s, u.cmp) // O(n log n) on any input
			return
		}
		u.budget--

		pivot, trend := choosePivot(s, u.order)
		if trend == falling {
			reverse(w, s)
			pivot = len(s) - 1 - pivot
		}
		if trend != mixed && slices.IsSortedFunc(s, u.cmp) {
			return
		}
		s[0], s[pivot] = s[pivot], s[0]
		lt, gt := u.divide()
		s[0], s[lt] = s[lt], s[0]

		lower := u
		lower.hi, u.lo = u.lo+lt, u.lo+gt+1
		if len(s) >= minSortFork {
			runtime.Split(w, quicksort[E], lower, u)
			return
		}
		quicksort(w, lower)
	}
}

// divide partitions the elements that follow the first around it. Of those, the
// first lt are less, the next up to gt are equal, and the rest are not less.
func (u unsorted[E]) divide() (lt, gt int) {
	pivot, rest := u.all[u.lo], u.all[u.lo+1:u.hi]
	if len(rest) < minWindowed || !u.strings {
		return threeWay(rest, pivot, u.cmp)
	}

	// Strings are fetched a window at a time, which leaves the pivot's equals
	// among the greater elements. They are set aside later, when a pivot equals
	// its predecessor and is therefore the least. So k distinct keys still cost
	// O(n log k).
	if u.lo > 0 && u.cmp(u.all[u.lo-1], pivot) >= 0 {
		return 0, u.partition(rest, cut[E]{atMost, pivot})
	}
	lt = u.partition(rest, cut[E]{less, pivot})
	return lt, lt
}

// A trend is the order that a sample suggests.
type trend int

const (
	mixed trend = iota
	rising
	falling
)

// choosePivot returns the index of a pivot, and what its sample says of the order.
func choosePivot[E any](s []E, o order[E]) (int, trend) {
	depth := 1
	for n := len(s); n >= 64 && depth < 5; n /= 8 {
		depth++
	}
	p := sampler[E]{s: s, cmp: o.cmp, low: o.cheap && depth > 1}
	pivot := p.median(0, len(s), depth)
	switch {
	case p.falls == 0:
		return len(s) / 2, rising
	case p.rises == 0 && depth > 1:
		return len(s) / 2, falling
	}
	return pivot, mixed
}

// A sampler estimates a quantile, and counts the pairs it saw in either order.
type sampler[E any] struct {
	s            []E
	cmp          func(a, b E) int
	low          bool // aim at lowPercentile
	rises, falls int
}

// median returns the index of the median of the medians of the thirds of
// s[lo:lo+n], and so on to the given depth.
func (p *sampler[E]) median(lo, n, depth int) int {
	third := n / 3
	a, b, c := lo+third/2, lo+n/2, lo+n-1-third/2
	switch {
	case depth > 1:
		a = p.median(lo, third, depth-1)
		b = p.median(lo+third, n-2*third, depth-1)
		c = p.median(lo+n-third, third, depth-1)
	case p.low:
		return a + (c-a)*oneIf(p.fall(a, c))
	}
	switch ab, bc := p.fall(a, b), p.fall(b, c); {
	case ab == bc:
		return b
	case ab == p.fall(a, c):
		return c
	}
	return a
}

// fall reports whether s[j] is less than s[i], which lies before it.
func (p *sampler[E]) fall(i, j int) bool {
	fall := p.cmp(p.s[j], p.s[i]) < 0
	p.falls += oneIf(fall)
	p.rises += oneIf(!fall)
	return fall
}
