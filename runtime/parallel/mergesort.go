package parallel

import (
	"sort"

	"github.com/pilfer/pilfer/runtime"
)

// maxSerialMerge is the longest merge that is not cut in two: tens of
// microseconds, against the dozen comparisons that a cut takes.
const maxSerialMerge = 4096

// minStreak is how many times in a row one run wins before a merge gallops.
// Random input gets there at one element in 256.
const minStreak = 8

// mergeable is a range of a merge sort, with the same range of its buffer.
type mergeable[E any] struct {
	s, buf []E
	*mergeOrder[E]
}

// A mergeOrder is what the ranges of one merge sort share.
type mergeOrder[E any] struct {
	cmp func(a, b E) int

	// sortInto, unless nil, is a faster way to sort up to maxSortInto elements.
	sortInto func(w *runtime.Worker, dst, src []E)
}

// maxSortInto is more than most directories have entries, so most merges can gallop.
const maxSortInto = 128

// sortByMerging sorts s stably, with a copy of it as extra memory.
func sortByMerging[E any](w *runtime.Worker, s []E, o mergeOrder[E]) {
	buf := make([]E, len(s))
	if mergesort(w, mergeable[E]{s, buf, &o}) {
		copyAll(w, s, buf)
	}
}

// mergesort sorts m.s stably, and reports whether it left the result in m.buf.
//
// Either way m.s holds each of its elements once, also after a panic: a merge
// into the buffer only reads m.s, and a merge out of it is undone if it fails.
func mergesort[E any](w *runtime.Worker, m mergeable[E]) (inBuf bool) {
	if m.sortInto != nil && len(m.s) <= maxSortInto {
		m.sortInto(w, m.buf, m.s)
		return true
	}
	if len(m.s) <= maxInsertionFunc {
		insertionSort(m.s, m.cmp)
		return false
	}
	mid := len(m.s) / 2
	left := mergeable[E]{m.s[:mid], m.buf[:mid], m.mergeOrder}
	right := mergeable[E]{m.s[mid:], m.buf[mid:], m.mergeOrder}
	var leftInBuf, rightInBuf bool
	if len(m.s) >= minSortFork {
		leftInBuf, rightInBuf = runtime.Split(w, mergesort[E], left, right)
	} else {
		leftInBuf, rightInBuf = mergesort(w, left), mergesort(w, right)
	}

	switch {
	case leftInBuf && rightInBuf:
		return m.mergeBack(w, mid)
	case leftInBuf:
		copyAll(w, left.s, left.buf)
	case rightInBuf:
		copyAll(w, right.s, right.buf)
	}
	if m.cmp(m.s[mid], m.s[mid-1]) >= 0 {
		return false
	}
	merge(w, merging[E]{m.buf, left.s, right.s, m.cmp})
	return true
}

// mergeBack is the last step of mergesort when both halves are in the buffer.
func (m mergeable[E]) mergeBack(w *runtime.Worker, mid int) (inBuf bool) {
	if m.cmp(m.buf[mid], m.buf[mid-1]) >= 0 {
		return true
	}
	merged := false
	defer func() {
		if !merged {
			copy(m.s, m.buf)
		}
	}()
	merge(w, merging[E]{m.s, m.buf[:mid], m.buf[mid:], m.cmp})
	merged = true
	return false
}

// merging is two sorted runs and the place for their elements. Of equal
// elements, those of a go first.
type merging[E any] struct {
	dst, a, b []E
	cmp       func(a, b E) int
}

// merge fills m.dst. Its result is for [runtime.Split].
func merge[E any](w *runtime.Worker, m merging[E]) (_ struct{}) {
	if len(m.dst) <= maxSerialMerge {
		m.serial()
		return
	}
	half := len(m.dst) / 2
	i := m.takenFromA(half)
	runtime.Split(w, merge[E],
		merging[E]{m.dst[:half], m.a[:i], m.b[:half-i], m.cmp},
		merging[E]{m.dst[half:], m.a[i:], m.b[half-i:], m.cmp})
	return
}

// takenFromA returns how many of the first n merged elements come from a.
// Whatever cmp says, both runs have the elements that the answer implies.
func (m merging[E]) takenFromA(n int) int {
	lo, hi := max(0, n-len(m.b)), min(n, len(m.a))
	for lo < hi {
		if i := lo + (hi-lo)/2; m.cmp(m.b[n-i-1], m.a[i]) < 0 {
			hi = i
		} else {
			lo = i + 1
		}
	}
	return lo
}

// serial merges one element at a time, and gallops when one run keeps winning,
// as it does in almost sorted input.
func (m merging[E]) serial() {
	i, j := 0, 0
	for streakA, streakB := 0, 0; i < len(m.a) && j < len(m.b); {
		if m.cmp(m.b[j], m.a[i]) < 0 {
			m.dst[i+j] = m.b[j]
			j++
			if streakA, streakB = 0, streakB+1; streakB == minStreak {
				j += copy(m.dst[i+j:], gallop(m.b[j:], m.a[i], m.cmp, 0))
			}
		} else {
			m.dst[i+j] = m.a[i]
			i++
			if streakA, streakB = streakA+1, 0; streakA == minStreak {
				i += copy(m.dst[i+j:], gallop(m.a[i:], m.b[j], m.cmp, 1))
			}
		}
	}
	copy(m.dst[i+j:], m.a[i:])
	copy(m.dst[len(m.a)+j:], m.b[j:])
}

// gallop returns the prefix of the sorted s for which cmp(e, rival) is less than
// bound, in time logarithmic in its length.
func gallop[E any](s []E, rival E, cmp func(a, b E) int, bound int) []E {
	lo, hi := 0, 1
	for hi <= len(s) && cmp(s[hi-1], rival) < bound {
		lo, hi = hi, 4*hi
	}
	n := sort.Search(min(hi-1, len(s))-lo, func(i int) bool { return cmp(s[lo+i], rival) >= bound })
	return s[:lo+n]
}

// mergeInPlace merges the sorted runs of s that end at ends, with no buffer. That
// takes a few passes if the runs interleave in long stretches, but log n if they
// interleave finely.
func mergeInPlace[E any](w *runtime.Worker, s []E, ends []int, cmp func(a, b E) int) {
	var mergeRuns func(w *runtime.Worker, r run) struct{} // the runs from r.lo up to r.hi
	mergeRuns = func(w *runtime.Worker, r run) (_ struct{}) {
		if r.hi-r.lo > 1 {
			mid := (r.lo + r.hi) / 2
			runtime.Split(w, mergeRuns, run{r.lo, mid}, run{mid, r.hi})
			lo, _ := bounds(ends, r.lo)
			all := s[lo:ends[r.hi-1]]
			mergeByRotating(w, merging[E]{all, all[:ends[mid-1]-lo], all[ends[mid-1]-lo:], cmp})
		}
		return
	}
	mergeRuns(w, run{0, len(ends)})
}

// mergeByRotating is merge for runs that are the two parts of m.dst.
func mergeByRotating[E any](w *runtime.Worker, m merging[E]) (_ struct{}) {
	if len(m.a) == 0 || len(m.b) == 0 || m.cmp(m.b[0], m.a[len(m.a)-1]) >= 0 {
		return
	}
	if m.cmp(m.b[len(m.b)-1], m.a[0]) < 0 {
		rotate(w, m.dst, len(m.a))
		return
	}
	half := len(m.dst) / 2
	i := m.takenFromA(half)
	rotate(w, m.dst[i:len(m.a)+half-i], len(m.a)-i)
	lower, upper := m.dst[:half], m.dst[half:]
	runtime.Split(w, mergeByRotating[E],
		merging[E]{lower, lower[:i], lower[i:], m.cmp},
		merging[E]{upper, upper[:len(m.a)-i], upper[len(m.a)-i:], m.cmp})
	return
}
