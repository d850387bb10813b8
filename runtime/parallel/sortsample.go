package parallel

import (
	"math/bits"
	"slices"
)

// A sample has one element in sampleStride, and at most maxSample. It then
// costs a few percent of a pass, and tells 60 distinct values from 200.
const (
	sampleStride = 64
	maxSample    = 256
)

func sampleSize(n int) int { return min(n/sampleStride, maxSample) }

// takeSample returns an element from each of n equal parts of s, in order.
func takeSample[E any](s []E, n int) []E {
	sample := make([]E, n)
	for i := range sample {
		sample[i] = s[sampleIndex(len(s), n, i)]
	}
	return sample
}

// sampleIndex returns an index in the i'th of n equal parts of [0, length). Its
// place in the part is scrambled, so that periodic input does not look constant.
func sampleIndex(length, n, i int) int {
	offset, _ := bits.Mul64(scramble(uint64(i), uint64(length)), uint64(length))
	return int((uint64(i)*uint64(length) + offset) / uint64(n))
}

// golden is 2^64 divided by the golden ratio, the usual multiplier for hashing.
const golden = 0x9e3779b97f4a7c15

// scramble hashes x, differently for each seed. It twice folds the halves of a
// product into one: once leaves patterns in the hashes of evenly spaced numbers.
func scramble(x, seed uint64) uint64 {
	hi, lo := bits.Mul64(x^seed, golden)
	hi, lo = bits.Mul64(hi^lo, golden)
	return hi ^ lo
}

// maxStretches is the most stretches of a sample for which the input is searched
// for runs. Almost sorted input makes up to about a dozen.
const maxStretches = 32

// stretches say how many pieces of a sample were put together to sort it: 1 if it
// was sorted, 2 if it was rotated, up to 3 more for each misplaced element, and
// about its length if it was in no order.
type stretches struct {
	all int

	// outer leaves out those between its sorted start and its sorted end,
	// provided that those two make up about half of it.
	outer int
}

// sortSample sorts a sample that has the given slope.
func sortSample[E any](sample []E, sl slope, cmp func(a, b E) int) (n stretches) {
	if sl.falls == 0 {
		return stretches{1, 1}
	}
	taken, from := slices.Clone(sample), make([]int, len(sample))
	for i := range from {
		from[i] = i
	}
	slices.SortFunc(from, byElementThenIndex(taken, cmp))
	for i, at := range from {
		sample[i] = taken[at]
		if i == 0 || at != from[i-1]+1 {
			n.all++
			n.outer += oneIf(at < sl.firstFall || at >= sl.lastFall || !isMinor(sl.lastFall-sl.firstFall, len(sample)))
		}
	}
	return n
}

// isMinor reports whether a part is not much more than half of a whole.
func isMinor(part, whole int) bool { return part <= whole/8*5 }

// A quantile is an element of a sorted sample, with how many are less and equal.
type quantile[E any] struct {
	value        E
	below, equal int
}

func locate[E any](sample []E, i int, cmp func(a, b E) int) quantile[E] {
	below, _ := slices.BinarySearchFunc(sample, sample[i], cmp)
	return quantile[E]{sample[i], below, len(gallop(sample[below:], sample[i], cmp, 1))}
}

// diverse reports whether a sorted sample suggests more than about 100 classes
// of element, and no class with an eighth of them all.
func diverse[E any](sample []E, same func(a, b E) bool) bool {
	classes, start := 1, 0
	for i := range sample {
		if !same(sample[start], sample[i]) {
			classes, start = classes+1, i
		} else if 8*(i-start) >= len(sample) {
			return false
		}
	}
	return 8*classes >= 3*len(sample)
}

// A slope counts the steps from each element of a sample to the next. In random
// order half of them fall, and two in three turn.
type slope struct {
	steps, rises, falls int
	turns               int // changes between rising and falling
	firstFall, lastFall int // the indices that those steps lead to
}

func measureSlope[E any](sample []E, cmp func(a, b E) int) slope {
	sl, last := slope{steps: len(sample) - 1}, 0
	for i := range sl.steps {
		c := cmp(sample[i+1], sample[i])
		sl.rises += oneIf(c > 0)
		if c < 0 {
			if sl.falls++; sl.falls == 1 {
				sl.firstFall = i + 1
			}
			sl.lastFall = i + 1
		}
		if c != 0 {
			sl.turns += oneIf(last != 0 && (c < 0) != (last < 0))
			last = c
		}
	}
	return sl
}

// rising reports whether the input may be almost sorted.
func (sl slope) rising() bool { return 4*sl.falls <= sl.steps }

// falling reports whether the input is nearer to sorted once it is reversed.
func (sl slope) falling() bool { return sl.falls > 4*sl.rises+1 }

// fewRuns reports whether the input looks like a few runs, rising or falling.
func (sl slope) fewRuns() bool { return 16*sl.turns <= sl.steps }
