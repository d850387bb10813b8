package parallel

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

// maxDescents returns how often n elements may step down and still be mended.
func maxDescents(n int) int { return min(n/6, 4*int(math.Sqrt(float64(n)))) }

// mend sorts s stably and returns true if only about √n elements are out of
// place. Otherwise it leaves s as it is.
func mend[E any](w *runtime.Worker, s []E, cmp func(a, b E) int, rise func([]E) int) bool {
	most := maxDescents(len(s))
	found := findDescents(w, s, rise, most)
	return len(found.at) <= most && mergeStrays(s, cmp, found.at, most)
}

// mergeStrays sorts s, given all its descents, unless more than about three times
// most elements are out of place. It takes those out, sorts them, and merges them
// back in, which costs at most one pass of moves. Nothing moves until the last
// comparison is done, so a panic loses nothing.
func mergeStrays[E any](s []E, cmp func(a, b E) int, descents []int, most int) bool {
	if len(descents) == 0 {
		return true
	}
	kept, strays, ok := dropStrays(s, cmp, append(descents, len(s)), 3*most)
	if !ok {
		return false
	}
	order := byElementThenIndex(s, cmp)
	slices.SortFunc(strays, order)
	moves, places := planMerge(kept, strays, order)

	values := make([]E, len(strays))
	for i, from := range strays {
		values[i] = s[from]
	}

	// The moves keep their order, so none overwrites what a later one reads if
	// those that go down are made from the bottom, and the others from the top.
	for _, m := range moves {
		if m.to < m.lo {
			copy(s[m.to:], s[m.lo:m.hi])
		}
	}
	for _, m := range slices.Backward(moves) {
		if m.to > m.lo {
			copy(s[m.to:], s[m.lo:m.hi])
		}
	}
	for i, at := range places {
		s[at] = values[i]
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

// rise returns the length of the sorted run at the start of s, which is not empty.
func rise[E cmp.Ordered](s []E) int {
	i := 1
	for ; i+4 <= len(s); i += 4 { // twice as fast, but stops at a NaN
		if q := (*[5]E)(s[i-1 : i+4]); !(q[0] <= q[1] && q[1] <= q[2] && q[2] <= q[3] && q[3] <= q[4]) {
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

// riseFunc returns [rise] for the order of cmp.
func riseFunc[E any](cmp func(a, b E) int) func([]E) int {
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
// rise returns the length of the sorted run at the start of a non-empty slice.
func findDescents[E any](w *runtime.Worker, s []E, rise func([]E) int, most int) descents {
	var found atomic.Int64
	scan := func(_ *runtime.Worker, lo, hi int) (d descents) { // (lo, hi]
		room := max(most-int(found.Load()), 0)
		for len(d.at) <= room {
			if lo += rise(s[lo : hi+1]); lo > hi {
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

// A run is the range [lo, hi) of a slice.
type run struct{ lo, hi int }

// dropStrays trims the runs that end at ends until they are in order with each
// other, and returns them with the indices of the elements trimmed, unless those are
// more than most. Of two neighbours out of order, either may be the stray, so
// it drops both.
func dropStrays[E any](s []E, cmp func(a, b E) int, ends []int, most int) (kept []run, strays []int, ok bool) {
	lo := 0
	for _, hi := range ends {
		for len(kept) > 0 && lo < hi {
			last := &kept[len(kept)-1]
			if cmp(s[lo], s[last.hi-1]) >= 0 {
				break
			}
			if len(strays) >= most {
				return nil, nil, false
			}
			strays = append(strays, last.hi-1, lo)
			lo++
			if last.hi--; last.hi == last.lo {
				kept = kept[:len(kept)-1]
			}
		}
		if lo < hi {
			kept = append(kept, run{lo, hi})
		}
		lo = hi
	}
	return kept, strays, true
}

// A move takes a run to a new start.
type move struct {
	run
	to int
}

// planMerge returns how the kept runs must move, in order, and where each of
// the sorted strays then goes. order compares the elements at two indices.
func planMerge(kept []run, strays []int, order func(i, j int) int) (moves []move, places []int) {
	moves, places = make([]move, 0, len(kept)+len(strays)), make([]int, 0, len(strays))
	at := 0
	for _, r := range kept {
		for r.lo < r.hi {
			n := r.hi - r.lo // how many go before the next stray
			if len(strays) > 0 && order(strays[0], r.hi-1) < 0 {
				n = sort.Search(n-1, func(i int) bool { return order(strays[0], r.lo+i) < 0 })
			}
			moves = append(moves, move{run{r.lo, r.lo + n}, at})
			at += n
			if r.lo += n; r.lo < r.hi {
				places, strays = append(places, at), strays[1:]
				at++
			}
		}
	}
	for i := range strays {
		places = append(places, at+i)
	}
	return moves, places
}
