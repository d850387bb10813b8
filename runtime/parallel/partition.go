package parallel

import (
	"cmp"
	"math/bits"

	"github.com/pilfer/pilfer/runtime"
)

const (
	// partitionBlock is the least that a worker partitions by itself: from
	// ten microseconds of comparisons, for numbers, to some hundred.
	partitionBlock = 1 << 14

	// window is how many elements byWindows classifies at a time, and
	// minWindowed the shortest slice for which that is worth setting up.
	window      = 64
	minWindowed = 4 * window
)

// threeWay moves the elements less than pivot to s[:lt], its equals to s[lt:gt]
// and the greater ones to s[gt:].
//
// It is Hoare's scheme, which leaves almost sorted input almost sorted. Equals
// wait at the two ends, as Bentley and McIlroy keep them, and so cost nothing
// where there are none.
func threeWay[E any](s []E, pivot E, cmp func(a, b E) int) (lt, gt int) {
	// No register survives a call of cmp. Fields are loaded where they are
	// used, where variables would all be reloaded after every call.
	p := struct {
		s           []E // equal, front, less, i, unknown, j, greater, back, equal
		pivot       E
		cmp         func(a, b E) int
		front, back int
		i, j        int
	}{s: s, pivot: pivot, cmp: cmp, back: len(s), j: len(s)}
scan:
	for ; p.i < p.j; p.i++ {
		c := p.cmp(p.s[p.i], p.pivot)
		if c < 0 {
			continue
		}
		if c == 0 {
			p.s[p.i], p.s[p.front] = p.s[p.front], p.s[p.i]
			p.front++
			continue
		}
		for {
			if p.j--; p.j == p.i {
				break scan
			}
			c := p.cmp(p.s[p.j], p.pivot)
			if c < 0 {
				break
			}
			if c == 0 {
				p.back--
				p.s[p.j], p.s[p.back] = p.s[p.back], p.s[p.j]
			}
		}
		p.s[p.i], p.s[p.j] = p.s[p.j], p.s[p.i]
	}
	swapEnds(s[:p.i], min(p.front, p.i-p.front))
	swapEnds(s[p.i:], min(len(s)-p.back, p.back-p.i))
	return p.i - p.front, p.i + len(s) - p.back
}

// A cut picks the elements that a partition moves to the front: those that have
// its relation to its pivot.
type cut[E any] struct {
	relation relation
	pivot    E
}

type relation int

const (
	less relation = iota
	atMost
	unequal
)

// partitionFunc moves the elements that c picks to the front of s, and returns
// their number.
func partitionFunc[E any](s []E, c cut[E], cmp func(a, b E) int) int {
	lt, gt := threeWay(s, c.pivot, cmp)
	switch c.relation {
	case less:
		return lt
	case atMost:
		return gt
	}
	swapEnds(s[lt:], min(gt-lt, len(s)-gt))
	return len(s) - (gt - lt)
}

// partition is partitionFunc by o, which fetches strings ahead.
func (o order[E]) partition(s []E, c cut[E]) int {
	if !o.strings {
		return partitionFunc(s, c, o.cmp)
	}
	return byWindows(s, c, o.cmp, func(s *[window]E) (picked uint64) {
		prefetch(view[string](s[:]))
		picks := [...][3]uint64{less: {1, 0, 0}, atMost: {1, 1, 0}, unequal: {1, 0, 1}}[c.relation]
		for i := window - 1; i >= 0; i-- {
			sign := o.cmp(s[i], c.pivot)
			picked = 2*picked + picks[oneIf(sign >= 0)+oneIf(sign > 0)]
		}
		return picked
	})
}

// partitionOrdered is o.partition for the order of [cmp.Compare], with operators
// in place of calls. It tests for the elements that c leaves, since a NaN fails
// every such test and so counts as less than the pivot.
func partitionOrdered[E cmp.Ordered](s []E, c cut[E], o order[E]) int {
	if isNaN(c.pivot) {
		return o.partition(s, c)
	}
	return byWindows(s, c, o.cmp, func(s *[window]E) uint64 {
		if o.strings {
			prefetch(view[string](s[:]))
		}
		var left uint64
		switch p := c.pivot; c.relation {
		case less:
			for i := window - 4; i >= 0; i -= 4 {
				left = left<<4 | nibble(s[i] >= p, s[i+1] >= p, s[i+2] >= p, s[i+3] >= p)
			}
		case atMost:
			for i := window - 4; i >= 0; i -= 4 {
				left = left<<4 | nibble(s[i] > p, s[i+1] > p, s[i+2] > p, s[i+3] > p)
			}
		case unequal:
			for i := window - 4; i >= 0; i -= 4 {
				left = left<<4 | nibble(s[i] == p, s[i+1] == p, s[i+2] == p, s[i+3] == p)
			}
		}
		return ^left
	})
}

// nibble returns four bits, a the lowest. Taking one at a time, the loop around
// a comparison costs more than the comparison.
func nibble(a, b, c, d bool) uint64 {
	return uint64(oneIf(a) + 2*oneIf(b) + 4*(oneIf(c)+2*oneIf(d)))
}

func isNaN[E cmp.Ordered](e E) bool { return e != e }

// byWindows is partitionFunc, given also a function that sets bit i if c picks
// s[i]. As BlockQuicksort does, it notes the misplaced elements of a window at
// each end, and then swaps them, so that no branch depends on an element.
func byWindows[E any](s []E, c cut[E], cmp func(a, b E) int, pick func(s *[window]E) uint64) int {
	lo, hi := 0, len(s)
	var inFirst, inLast uint64 // the misplaced elements of each window, outermost first
	for hi-lo >= 2*window {
		first, last := (*[window]E)(s[lo:]), (*[window]E)(s[hi-window:])
		if inFirst == 0 {
			inFirst = ^pick(first)
		}
		if inLast == 0 {
			inLast = bits.Reverse64(pick(last))
		}
		for ; inFirst != 0 && inLast != 0; inFirst, inLast = inFirst&(inFirst-1), inLast&(inLast-1) {
			i, j := bits.TrailingZeros64(inFirst), window-1-bits.TrailingZeros64(inLast)
			first[i&(window-1)], last[j&(window-1)] = last[j&(window-1)], first[i&(window-1)]
		}
		lo += window * oneIf(inFirst == 0)
		hi -= window * oneIf(inLast == 0)
	}
	return lo + partitionFunc(s[lo:hi], c, cmp)
}

// prefetch brings 64 bytes of each string into the cache. Its misses overlap, where those of a
// comparator come one by one: that made a sort of 4 million words 1.6 times as
// fast. The result only keeps the reads from being optimized away.
//
//go:noinline
func prefetch(s []string) (sum byte) {
	for _, e := range s {
		if e != "" {
			sum += e[0] + e[min(len(e), 64)-1]
		}
	}
	return sum
}

// parallelPartition partitions blocks of s each by itself, then swaps the high
// elements that lie below the boundary with the low ones that lie above it.
func parallelPartition[E any](w *runtime.Worker, s []E, partition func(block []E) int) int {
	if len(s) < 2*partitionBlock {
		return partition(s)
	}
	size := max(partitionBlock, len(s)/256)
	lows := make([]int, pieces(len(s), size))
	For(w, len(lows), func(_ *runtime.Worker, b int) {
		lo, hi := piece(len(s), size, b)
		lows[b] = partition(s[lo:hi])
	})
	boundary := 0
	for _, n := range lows {
		boundary += n
	}

	// Both kinds of misplaced element come in runs, and are equal in number.
	var highs [][]E
	var swaps [][2][]E
	for b, n := range lows {
		lo, hi := piece(len(s), size, b)
		if end := min(hi, boundary); lo+n < end {
			highs = append(highs, s[lo+n:end])
		}
		for start := max(lo, boundary); start < lo+n; {
			k := min(lo+n-start, len(highs[0]))
			swaps = append(swaps, [2][]E{highs[0][:k], s[start : start+k]})
			start += k
			if highs[0] = highs[0][k:]; len(highs[0]) == 0 {
				highs = highs[1:]
			}
		}
	}
	For(w, len(swaps), func(_ *runtime.Worker, i int) { swapAll(swaps[i][0], swaps[i][1]) })
	return boundary
}
