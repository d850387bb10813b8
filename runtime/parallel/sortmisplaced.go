package parallel

import (
	"slices"
	"sort"

	"github.com/pilfer/pilfer/runtime"
)

// mergeMisplaced sorts s, given all its descents, unless more than about three times
// most elements are out of place. It takes those out, sorts them, and merges them
// back in, which costs at most one pass of moves. Nothing moves until the last
// comparison is done, so a panic loses nothing.
func mergeMisplaced[E any](w *runtime.Worker, s []E, cmp func(a, b E) int, descents []int, most int) bool {
	kept, misplaced, ok := dropMisplaced(s, cmp, append(descents, len(s)), 3*most)
	if !ok {
		return false
	}
	byIndex := byElementThenIndex(s, cmp)
	order[int]{cmp: byIndex}.quicksort(w, misplaced)

	// No element moves further than there are misplaced ones. So at this size, a section
	// has to save at most an eighth of its elements from its neighbours.
	size := max(len(s)/blocksPerRound, 8*len(misplaced), minParallelPass)
	sections := cutIntoSections[E](kept, misplaced, size, byIndex)
	For(w, len(sections), func(_ *runtime.Worker, i int) { sections[i].plan(s, byIndex) })
	For(w, len(sections), func(_ *runtime.Worker, i int) { sections[i].apply(s) })
	return true
}

// A run is the range [lo, hi) of a slice.
type run struct{ lo, hi int }

// dropMisplaced trims the runs that end at ends until they are in order with each
// other, and returns them with the indices of the elements trimmed, unless those are
// more than most. Of two neighbours out of order, either may be the misplaced one, so
// it drops both.
func dropMisplaced[E any](s []E, cmp func(a, b E) int, ends []int, most int) (kept []run, misplaced []int, ok bool) {
	lo := 0
	for _, hi := range ends {
		for len(kept) > 0 && lo < hi {
			last := &kept[len(kept)-1]
			if cmp(s[lo], s[last.hi-1]) >= 0 {
				break
			}
			if len(misplaced) >= most {
				return nil, nil, false
			}
			misplaced = append(misplaced, last.hi-1, lo)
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
	return kept, misplaced, true
}

// A section is a range of the sorted slice, which one worker fills.
type section[E any] struct {
	run
	kept      []run // where its elements are now
	misplaced []int // likewise, in sorted order

	moves  []move // of the kept elements that lie within the section already
	saved  []E    // the others, which another section may overwrite
	places []run  // for the saved elements, in order
}

// A move takes a run to a new start.
type move struct {
	run
	to int
}

// cutIntoSections gives each section size of the kept elements, and the misplaced ones
// that belong among or after those. order compares the elements at two indices.
func cutIntoSections[E any](kept []run, misplaced []int, size int, order func(i, j int) int) (sections []section[E]) {
	for at := 0; len(kept) > 0; {
		sec, n := section[E]{run: run{at, at}}, 0
		for ; n < len(kept) && sec.hi-at < size; n++ {
			sec.hi += kept[n].hi - kept[n].lo
		}
		sec.kept, kept = slices.Clone(kept[:n]), kept[n-1:]
		if extra := sec.hi - at - size; extra > 0 { // the last run goes on in the next section
			sec.hi, sec.kept[n-1].hi, kept[0].lo = at+size, kept[0].hi-extra, kept[0].hi-extra
		} else {
			kept = kept[1:]
		}
		n = sort.Search(len(misplaced), func(i int) bool { return len(kept) > 0 && order(misplaced[i], kept[0].lo) > 0 })
		sec.misplaced, misplaced, sec.hi = misplaced[:n], misplaced[n:], sec.hi+n
		sections, at = append(sections, sec), sec.hi
	}
	return sections
}

// plan merges the section's kept and misplaced elements, and only reads s.
func (sec *section[E]) plan(s []E, order func(i, j int) int) {
	misplaced, at := sec.misplaced, sec.lo
	save := func(lo, hi int) {
		if lo < hi {
			sec.saved, sec.places = append(sec.saved, s[lo:hi]...), append(sec.places, run{at, at + hi - lo})
			at += hi - lo
		}
	}
	for _, r := range sec.kept {
		for r.lo < r.hi {
			end := r.hi // of those that go before the next misplaced one
			if len(misplaced) > 0 && order(misplaced[0], r.hi-1) < 0 {
				end = r.lo + sort.Search(r.hi-r.lo-1, func(i int) bool { return order(misplaced[0], r.lo+i) < 0 })
			}
			within := run{min(max(sec.lo, r.lo), end), min(max(sec.hi, r.lo), end)}
			save(r.lo, within.lo)
			sec.moves = append(sec.moves, move{within, at})
			at += within.hi - within.lo
			save(within.hi, end)
			if r.lo = end; r.lo < r.hi {
				save(misplaced[0], misplaced[0]+1)
				misplaced = misplaced[1:]
			}
		}
	}
	for _, i := range misplaced {
		save(i, i+1)
	}
}

// apply fills the section, and touches no element outside it.
func (sec *section[E]) apply(s []E) {
	// The moves keep their order, so none overwrites what a later one reads if
	// those that go down are made from the bottom, and the others from the top.
	for _, m := range sec.moves {
		if m.to < m.lo {
			copy(s[m.to:], s[m.lo:m.hi])
		}
	}
	for _, m := range slices.Backward(sec.moves) {
		if m.to > m.lo {
			copy(s[m.to:], s[m.lo:m.hi])
		}
	}
	saved := sec.saved
	for _, r := range sec.places {
		saved = saved[copy(s[r.lo:r.hi], saved):]
	}
}
