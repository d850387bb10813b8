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

// mend sorts s stably and returns true if it steps down at most the given number
// of times, and few elements are out of place. Otherwise it leaves s as it is,
// and returns where its sorted runs end, if there are that few.
//
// rise returns the length of the sorted run at the start of a non-empty slice.
func mend[E any](w *runtime.Worker, s []E, cmp func(a, b E) int, rise func([]E) int, most int) (ends []int, sorted bool) {
	starts, ok := findRuns(w, s, rise, most)
	if !ok {
		return nil, false
	}
	ends = append(starts, len(s))
	return ends, len(ends) == 1 || mergeStrays(s, cmp, ends, 3*most)
}

// mergeStrays sorts the runs of s that end at ends, unless more than most elements
// are out of place. It takes those out, sorts them, and merges them back in, which
// costs at most one pass of moves. Nothing moves until the last comparison is
// done, so a panic loses nothing.
func mergeStrays[E any](s []E, cmp func(a, b E) int, ends []int, most int) bool {
	kept, strays, ok := dropStrays(s, cmp, ends, most)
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

// findRuns returns where each sorted run of s but the first starts, unless
// there are more than most.
func findRuns[E any](w *runtime.Worker, s []E, rise func([]E) int, most int) (starts []int, ok bool) {
	var found atomic.Int64
	// scan appends the starts in (lo, hi].
	scan := func(_ *runtime.Worker, starts []int, lo, hi int) []int {
		before, room := len(starts), most-int(found.Load())
		for len(starts)-before <= room {
			if lo += rise(s[lo : hi+1]); lo > hi {
				break
			}
			starts = append(starts, lo)
		}
		if len(starts) > before {
			found.Add(int64(len(starts) - before))
		}
		return starts
	}
	if len(s) < minParallelPass {
		starts = scan(w, nil, 0, len(s)-1)
	} else {
		starts = Fold(w, len(s)-1, func() []int { return nil }, scan, concat)
	}
	return starts, len(starts) <= most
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
