package workloads

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

const keyedNote = `Heap growth is all that one call allocates, its result included. A workload whose name ends in
-tenth repeats the one before it at a tenth of the size.`

// keyed returns the workloads of the functions that work by key.
func keyed() []*harness.Workload {
	numbers := func(distinct func(n int) int) func(n int) []uint64 {
		return func(n int) []uint64 {
			return tabulate(n, func(i uint64) uint64 { return mix(i) % uint64(distinct(n)) })
		}
	}
	many := countByKey("many", "numbers, with a key for every ten", numbers(func(n int) int { return n / 10 }), mix, 0.25)

	var all []*harness.Workload
	for _, w := range []*harness.Workload{
		sortPairsByKey(), sortWords(), many,
		countByKey("few", "numbers, with ten keys", numbers(func(int) int { return 10 }), mix, 0.65),
		countByKey("zipf", "words with Zipf's distribution", zipfWords, hashString, 0.65),
	} {
		w.Columns, w.Note = []harness.Metric{harness.Time, harness.CPU, harness.Growth}, keyedNote
		tenth := *w
		tenth.Name, tenth.Targets = w.Name+"-tenth", nil
		for scale := range tenth.Sizes {
			tenth.Sizes[scale] /= 10
		}
		all = append(all, w, &tenth)
	}
	return append(all, frequentWords())
}

// timeAndAllocation is t.Time, and reports the bytes that fn allocates too.
func timeAndAllocation(t *harness.Trial, fn func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	t.Time(fn)
	runtime.ReadMemStats(&after)
	t.Report(harness.Growth, float64(after.TotalAlloc-before.TotalAlloc))
}

func sortPairsByKey() *harness.Workload {
	const bySortBy, bySlices = "pilfer SortBy", "slices.SortFunc"
	in := pairInput(func(n int) []pair { return tabulate(n, func(i uint64) pair { return pair{mix(i), i} }) })
	w := in.workload("by-key", "pairs of uint64, by the first")
	w.Contestants = []harness.Contestant{
		{Name: bySortBy, Run: in.inParallel(in.stable, func(w *pilfer.Worker, s []pair) {
			parallel.SortBy(w, s, func(p pair) uint64 { return p.key })
		})},
		{Name: bySlices, Run: in.serially(in.compare, func(s []pair) { slices.SortFunc(s, in.compare) })},
		{Name: "goroutines that sort and merge", Run: func(t *harness.Trial) {
			buffer := make([]pair, t.Size)
			in.serially(in.compare, func(s []pair) { sortAndMerge(s, buffer, t.Workers, in.compare) })(t)
		}},
	}
	ratio := harness.Ratio(harness.Time, bySortBy, bySlices)
	w.Targets = aimed(ratio, 0.12, 0.08)
	return w
}

// sortAndMerge sorts a part of s on each of some goroutines, and merges the parts
// pairwise. Each merge is shared by the goroutines that sorted its runs.
func sortAndMerge[E any](s, buffer []E, goroutines int, compare func(a, b E) int) {
	if goroutines == 1 {
		slices.SortFunc(s, compare)
		return
	}
	mid := len(s) * (goroutines / 2) / goroutines
	var wg sync.WaitGroup
	wg.Go(func() { sortAndMerge(s[:mid], buffer[:mid], goroutines/2, compare) })
	sortAndMerge(s[mid:], buffer[mid:], goroutines-goroutines/2, compare)
	wg.Wait()

	chunks(goroutines, len(s), func(lo, hi int) {
		a, b := s[:mid], s[mid:]
		skipped := max(lo-len(b), 0) // the elements of a that precede lo
		skipped += sort.Search(min(lo, len(a))-skipped, func(i int) bool { return compare(b[lo-skipped-i-1], a[skipped+i]) < 0 })
		a, b = a[skipped:], b[lo-skipped:]
		for i := lo; i < hi; i++ {
			if len(b) == 0 || len(a) > 0 && compare(a[0], b[0]) <= 0 {
				buffer[i], a = a[0], a[1:]
			} else {
				buffer[i], b = b[0], b[1:]
			}
		}
	})
	chunks(goroutines, len(s), func(lo, hi int) { copy(s[lo:hi], buffer[lo:hi]) })
}

func sortWords() *harness.Workload {
	const bySort, bySlices = "pilfer Sort", "slices.Sort"
	in := sortInput[string]{generate: randomWords, compare: strings.Compare, hash: hashString}
	w := in.workload("words", "random words in their natural order")
	w.Sizes[harness.Full] = 4e6
	w.Contestants = []harness.Contestant{
		{Name: bySort, Run: in.inParallel(in.compare, parallel.Sort[[]string])},
		{Name: bySlices, Run: in.serially(in.compare, slices.Sort[[]string])},
	}
	w.Targets = []harness.Target{harness.Ratio(harness.Time, bySort, bySlices).AtMost(0.2)}
	return w
}

// countByKey counts items that are their own keys, in each way that there is. The
// map is told beforehand how many keys it will get.
func countByKey[K cmp.Ordered](name, title string, generate func(n int) []K, hash func(K) uint64, bound float64) *harness.Workload {
	const byCountBy, byMap = "pilfer CountBy", "serial map"
	itself := func(k K) K { return k }
	digest := func(k K, count int) uint64 { return mix(hash(k) + uint64(count)) }

	// inParallel returns a contestant, given how to get the i'th key's count.
	inParallel := func(count func(w *pilfer.Worker, s []K) ([]K, func(i int) int)) func(*harness.Trial) {
		return func(t *harness.Trial) {
			rt, s := newRuntime(t.Workers), generate(t.Size)
			defer rt.Close()
			for t.Next() {
				var keys []K
				var countOf func(i int) int
				timeAndAllocation(t, func() { within(rt, func(w *pilfer.Worker) { keys, countOf = count(w, s) }) })
				var sum uint64
				for i, k := range keys {
					sum += digest(k, countOf(i))
				}
				t.Answer(sum)
			}
		}
	}
	digestOfMap := func(counts map[K]int) (sum uint64) {
		for k, n := range counts {
			sum += digest(k, n)
		}
		return sum
	}
	return &harness.Workload{
		Name:   "count/" + name,
		Title:  "Count %s " + title,
		Sizes:  sortSizes,
		Item:   "item",
		Rounds: harness.Few,
		Want:   func(n int) uint64 { return digestOfMap(countInMap(generate(n), 0)) },
		Contestants: []harness.Contestant{
			{Name: byCountBy, Run: inParallel(func(w *pilfer.Worker, s []K) ([]K, func(int) int) {
				keys, counts := parallel.CountBy(w, s, itself)
				return keys, func(i int) int { return counts[i] }
			})},
			{Name: "pilfer ReduceBy", Run: inParallel(func(w *pilfer.Worker, s []K) ([]K, func(int) int) {
				keys, sums := parallel.ReduceBy(w, s, func(k K) (K, int) { return k, 1 }, func(a, b int) int { return a + b })
				return keys, func(i int) int { return sums[i] }
			})},
			{Name: "pilfer GroupBy", Run: inParallel(func(w *pilfer.Worker, s []K) ([]K, func(int) int) {
				keys, groups := parallel.GroupBy(w, s, itself)
				return keys, func(i int) int { return len(groups[i]) }
			})},
			{Name: byMap, Run: func(t *harness.Trial) {
				s := generate(t.Size)
				for distinct := len(countInMap(s, 0)); t.Next(); {
					var counts map[K]int
					timeAndAllocation(t, func() { counts = countInMap(s, distinct) })
					t.Answer(digestOfMap(counts))
				}
			}},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byCountBy, byMap).AtMost(bound)},
	}
}

func countInMap[K comparable](s []K, room int) map[K]int {
	counts := make(map[K]int, room)
	for _, k := range s {
		counts[k]++
	}
	return counts
}

// zipfWords returns the words of a text in which the k-th most common of n/10
// has a probability of about 1/k. Like fields of a text, no two share their bytes.
func zipfWords(n int) []string {
	vocabulary := randomWords(n / 10)
	var text strings.Builder
	logSize := math.Log(float64(len(vocabulary)))
	for i := range uint64(n) {
		text.WriteString(vocabulary[int(math.Exp(logSize*fraction(i)))-1])
		text.WriteByte(' ')
	}
	return strings.Fields(text.String())
}
