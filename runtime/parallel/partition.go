package parallel

import (
	"github.com/pilfer/pilfer/runtime"
)

const (
	// A partition is shared out from minParallelPartition elements on, in
	// blocks of at least partitionBlock: some 100 µs of comparisons.
	minParallelPartition = 1 << 17
	partitionBlock       = 1 << 14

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

// swapEnds exchanges the first n elements of s with the last n.
func swapEnds[E any](s []E, n int) { swapAll(s[:n], s[len(s)-n:]) }

func swapAll[E any](a, b []E) {
	for i := range a {
		a[i], b[i] = b[i], a[i]
	}
}

// A divider tells low elements from high ones: e is low if cmp(e, pivot) is
// less than bound. So the pivot's equals are low if bound is 1, and high if 0.
type divider[E any] struct {
	order[E]
	pivot E
	bound int
}

// partition moves the low elements of s to its front, and returns their number.
func (d *divider[E]) partition(s []E) int {
	lo, hi := 0, len(s)
	if d.strings {
		lo, hi = d.byWindows(s)
	}
	lt, gt := threeWay(s[lo:hi], d.pivot, d.cmp)
	if d.bound == 0 {
		return lo + lt
	}
	return lo + gt
}

// byWindows partitions strings, all but a short s[lo:hi], as BlockQuicksort does.
// It notes the misplaced elements of a window at each end, and then swaps them.
func (d *divider[E]) byWindows(s []E) (lo, hi int) {
	var (
		highBuf, lowBuf [window]uint8
		highs, lows     []uint8 // offsets still to swap, in the first window and in the last
	)
	for lo, hi = 0, len(s); hi-lo >= 2*window; {
		first, last := (*[window]E)(s[lo:]), (*[window]E)(s[hi-window:])
		if len(highs) == 0 {
			highs = d.find(first, &highBuf, false)
		}
		if len(lows) == 0 {
			lows = d.find(last, &lowBuf, true)
		}
		n := min(len(highs), len(lows))
		for k := range n {
			i, j := highs[k]%window, lows[k]%window
			first[i], last[j] = last[j], first[i]
		}
		if highs = highs[n:]; len(highs) == 0 {
			lo += window
		}
		if lows = lows[n:]; len(lows) == 0 {
			hi -= window
		}
	}
	return lo, hi
}

// find returns the offsets of the low elements of s, or of the high ones.
func (d *divider[E]) find(s *[window]E, buf *[window]uint8, low bool) []uint8 {
	touch(view[string](s[:]))
	var n uint
	for i := range window {
		buf[n%window] = uint8(i)
		n += uint(oneIf((d.cmp(s[i], d.pivot) < d.bound) == low))
	}
	return buf[:n]
}

// touch brings the strings into the cache. Its misses overlap, where those of a
// comparator come one by one: that made a sort of 4 million words 1.6 times as
// fast. The result only keeps the reads from being optimized away.
//
//go:noinline
func touch(s []string) (sum byte) {
	for _, e := range s {
		if e != "" {
			sum += e[0]
		}
	}
	return sum
}

// parallelPartition partitions blocks of s each by itself, then swaps the high
// elements that lie below the boundary with the low ones that lie above it.
func parallelPartition[E any](w *runtime.Worker, s []E, d divider[E]) int {
	size := max(partitionBlock, len(s)/256)
	lows := make([]int, pieces(len(s), size))
	For(w, len(lows), func(_ *runtime.Worker, b int) {
		lo, hi := piece(len(s), size, b)
		lows[b] = d.partition(s[lo:hi])
	})
	boundary := 0
	for _, n := range lows {
		boundary += n
	}

	// Both kinds of stray come in runs, and are equal in number.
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
