package workloads

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/peers"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

var sortSizes = harness.Sizes{1e7, 3e5, 2e4}

// sorts follows the input distributions of the Problem Based Benchmark Suite.
func sorts() []*harness.Workload {
	numbers := func(generate func(n int) []uint64) sortInput[uint64] {
		return sortInput[uint64]{generate: generate, compare: cmp.Compare[uint64], hash: mix}
	}
	pairs := pairInput(randomPairs)
	words := sortInput[string]{generate: randomWords, compare: strings.Compare, hash: hashString}
	return append([]*harness.Workload{
		sortOrdered(numbers(uniform)),
		sortByFunc("uniform", "random uint64", numbers(uniform), 1.8),
		sortByFunc("exponential", "uint64 with exponentially distributed repeats", numbers(exponential), 1.8),
		sortByFunc("pairs", "pairs, by a random key", pairs, 1.8),
		sortByFunc("strings", "random words", words, 1.8),
		sortByFunc("almost", "uint64 in order but for √n swaps", numbers(almostSorted), 1),
		sortByFunc("sorted", "uint64 already in order", numbers(ascending), 1),
		sortShapes(), sortPaths(),
	}, keyed()...)
}

// A sortInput is a distribution and the way to check that it has been sorted.
type sortInput[E any] struct {
	generate func(n int) []E
	compare  func(a, b E) int
	hash     func(E) uint64
	stable   func(a, b E) int // the order that a stable sort gives, where that shows
}

// digest is the same for any order of the same elements. A slice that is in
// order and has the input's digest is what package slices makes of the input.
func (in sortInput[E]) digest(s []E) (sum uint64) {
	for _, e := range s {
		sum += in.hash(e)
	}
	return sum
}

func (in sortInput[E]) workload(name, title string) *harness.Workload {
	return &harness.Workload{
		Name:    "sort/" + name,
		Title:   "Sort %s " + title,
		Sizes:   sortSizes,
		Item:    "element",
		Want:    func(n int) uint64 { return in.digest(in.generate(n)) },
		Columns: []harness.Metric{harness.Time, harness.CPU, harness.Peak},
	}
}

// serially returns a contestant that must leave its input in the given order.
func (in sortInput[E]) serially(order func(a, b E) int, sort func([]E)) func(*harness.Trial) {
	return func(t *harness.Trial) {
		input, s := in.generate(t.Size), make([]E, t.Size)
		for t.Next() {
			copy(s, input)
			timeAndAllocation(t, func() { sort(s) })
			if !slices.IsSortedFunc(s, order) {
				panic("the result is out of order")
			}
			t.Answer(in.digest(s))
		}
	}
}

func (in sortInput[E]) inParallel(order func(a, b E) int, sort func(*pilfer.Worker, []E)) func(*harness.Trial) {
	return func(t *harness.Trial) {
		rt := newRuntime(t.Workers)
		defer rt.Close()
		in.serially(order, func(s []E) { within(rt, func(w *pilfer.Worker) { sort(w, s) }) })(t)
	}
}

func sortOrdered(in sortInput[uint64]) *harness.Workload {
	const bySort = "pilfer Sort"
	w := in.workload("uint64", "random uint64 in their natural order")
	w.Contestants = []harness.Contestant{
		{Name: bySort, Run: in.inParallel(in.compare, parallel.Sort[[]uint64])},
		{Name: "slices.Sort", Run: in.serially(in.compare, slices.Sort[[]uint64])},
		{Name: byRayon, Program: peers.Rayon},
		{Name: byTBB, Program: peers.TBB},
	}
	w.Targets = []harness.Target{harness.Ratio(harness.Time, bySort, byRayon).AtMost(1)}
	return w
}

func sortByFunc[E any](name, title string, in sortInput[E], speedup float64) *harness.Workload {
	stable := in.compare
	if in.stable != nil {
		stable = in.stable
	}
	w := in.workload(name, title+", with a comparison function")
	w.Contestants = []harness.Contestant{
		{Name: "pilfer SortFunc", Run: in.inParallel(in.compare, func(w *pilfer.Worker, s []E) { parallel.SortFunc(w, s, in.compare) })},
		{Name: "slices.SortFunc", Run: in.serially(in.compare, func(s []E) { slices.SortFunc(s, in.compare) })},
		{Name: "pilfer SortStableFunc", Run: in.inParallel(stable, func(w *pilfer.Worker, s []E) { parallel.SortStableFunc(w, s, in.compare) })},
		{Name: "slices.SortStableFunc", Run: in.serially(stable, func(s []E) { slices.SortStableFunc(s, in.compare) })},
	}
	for _, fn := range []string{"SortFunc", "SortStableFunc"} {
		w.Targets = append(w.Targets, harness.Ratio(harness.Time, "slices."+fn, "pilfer "+fn).AtLeast(speedup))
	}
	return w
}

func tabulate[E any](n int, element func(i uint64) E) []E {
	s := make([]E, n)
	for i := range s {
		s[i] = element(uint64(i))
	}
	return s
}

func uniform(n int) []uint64 { return tabulate(n, mix) }

func ascending(n int) []uint64 { return tabulate(n, func(i uint64) uint64 { return i }) }

func almostSorted(n int) []uint64 {
	s := ascending(n)
	for swap := range uint64(math.Sqrt(float64(n))) {
		i, j := mix(2*swap)%uint64(n), mix(2*swap+1)%uint64(n)
		s[i], s[j] = s[j], s[i]
	}
	return s
}

// exponential draws the k-th most common value with a probability of about 1/k.
func exponential(n int) []uint64 {
	return tabulate(n, func(i uint64) uint64 { return mix(uint64(math.Pow(float64(n), fraction(i)))) })
}

// A pair's keys repeat, so that its index shows whether a sort is stable.
type pair struct{ key, index uint64 }

func pairInput(generate func(n int) []pair) sortInput[pair] {
	return sortInput[pair]{
		generate: generate,
		compare:  func(a, b pair) int { return cmp.Compare(a.key, b.key) },
		hash:     func(p pair) uint64 { return mix(p.key ^ mix(p.index)) },
		stable:   func(a, b pair) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.index, b.index)) },
	}
}

func randomPairs(n int) []pair {
	return tabulate(n, func(i uint64) pair { return pair{mix(i) % uint64(n), i} })
}

// randomWords returns words of 2 to 11 letters, about as common as in English.
func randomWords(n int) []string {
	const letters = "eeeeeeeetttttaaaaaoooooiiiinnnnsssshhhhrrrrdddlllccuummwfgypbvkx"
	return tabulate(n, func(i uint64) string {
		bits := mix(i)
		word := make([]byte, 2+mix(bits)%10)
		for j := range word {
			word[j], bits = letters[bits%64], bits>>6
		}
		return string(word)
	})
}

func hashString(s string) (h uint64) {
	for i := range len(s) {
		h = h*131 + uint64(s[i])
	}
	return mix(h)
}
