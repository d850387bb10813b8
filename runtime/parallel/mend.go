package parallel

import (
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

// mend sorts s stably and returns true if only about √n elements are out of
// place. It takes them out, sorts them, and merges them back in, which costs
// one pass of comparisons and at most one of moves. Otherwise it leaves s as it
// is, and for input in no order it knows that after O(√n) comparisons.
//
// rise returns the length of the sorted run at the start of a non-empty slice.
// Nothing moves until the last comparison is done, so a panic loses nothing.
func mend[E any](w *runtime.Worker, s []E, cmp func(a, b E) int, rise func([]E) int) bool {
	most := min(len(s)/6, 4*int(math.Sqrt(float64(len(s)))))
	starts, ok := findRuns(w, s, rise, most)
	if !ok || len(starts) == 0 {
		return ok
	}
	kept, strays, ok := dropStrays(s, cmp, append(starts, len(s)), 3*most)
	if !ok {
		return false
	}
	order := func(i, j int) int {
		if c := cmp(s[i], s[j]); c != 0 {
			return c
		}
		return i - j
	}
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

// mendFunc is mend with cmp as the only way to compare.
func mendFunc[E any](w *runtime.Worker, s []E, cmp func(a, b E) int) bool {
	return mend(w, s, cmp, func(s []E) int {
		for i := 1; i < len(s); i++ {
			if cmp(s[i], s[i-1]) < 0 {
				return i
			}
		}
		return len(s)
	})
}

// findRuns returns where each sorted run of s but the first starts, unless
// there are more than most.
func findRuns[E any](w *runtime.Worker, s []E, rise func([]E) int, most int) (starts []int, ok bool) {
	var found atomic.Int64
	// scan appends the starts in (lo, hi].
	scan := func(starts []int, lo, hi int) (_ []int, ok bool) {
		for lo += rise(s[lo : hi+1]); lo <= hi; lo += rise(s[lo : hi+1]) {
			if found.Add(1) > int64(most) {
				return nil, false
			}
			starts = append(starts, lo)
		}
		return starts, true
	}
	if len(s) < minParallelPass {
		return scan(nil, 0, len(s)-1)
	}
	starts = gather(w, len(s)-1, func(w *runtime.Worker, sp *span) (p partial[[]int]) {
		for lo, hi := range sp.chunks(w) {
			if p.value, p.ok = scan(p.value, lo, hi); !p.ok {
				sp.limit.lower(0)
			}
		}
		return p
	}, concat).value
	return starts, found.Load() <= int64(most)
}

func concat(a, b []int) []int { return append(a, b...) }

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
