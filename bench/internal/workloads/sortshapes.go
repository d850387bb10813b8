package workloads

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// easyShapes are inputs that package slices sorts in a few passes, or on which a
// radix sort wastes its digits. Each gives the value at position i of n.
var easyShapes = []struct {
	name  string
	value func(i, n uint64) uint64
}{
	{"all zero but 1 in 200", func(i, n uint64) uint64 { return choose(mix(i)%200 == 0, mix(i+n), 0) }},
	{"all zero but 1 in 100 ones", func(i, _ uint64) uint64 { return choose(mix(i)%100 == 0, 1, 0) }},
	{"all equal", func(_, _ uint64) uint64 { return 7 }},
	{"reversed", func(i, n uint64) uint64 { return n - i }},
	{"reversed but for the last", func(i, n uint64) uint64 { return choose(i == n-1, n, n-i) }},
	{"sorted but for the last", func(i, n uint64) uint64 { return (i + 1) % n }},
	{"sorted but for the first 1%", func(i, n uint64) uint64 { return choose(i < n/100, mix(i)%(n/100), i) }},
	{"rotated", func(i, n uint64) uint64 { return (i + n/2) % n }},
	{"upper half reversed", func(i, n uint64) uint64 { return choose(i < n/2, i, n+n/2-i) }},
	{"neighbours swapped", func(i, _ uint64) uint64 { return i ^ 1 }},
	{"2 values in turn", func(i, _ uint64) uint64 { return mix(i % 2) }},
	{"5 values in turn", func(i, _ uint64) uint64 { return mix(i % 5) }},
	{"powers of two in turn", func(i, _ uint64) uint64 { return 1 << (i % 63) }},
	{"4 runs of one value", func(i, n uint64) uint64 { return mix(i * 4 / n) }},
	{"200 runs of one value", func(i, n uint64) uint64 { return mix(i * 200 / n) }},
	{"100 steps, with outliers", func(i, n uint64) uint64 { return choose(mix(i)%200 == 0, mix(i+n)>>(i%64), i*100/n) }},
}

func choose(first bool, a, b uint64) uint64 {
	if first {
		return a
	}
	return b
}

// The columns of sortShapes: each sort's time as a multiple of its serial peer's.
const (
	ofIntegers harness.Metric = "Sort int64"
	ofFloats   harness.Metric = "Sort float64"
	ofStrings  harness.Metric = "Sort string"
	ofFunc     harness.Metric = "SortFunc"
	ofStable   harness.Metric = "SortStableFunc"
	ofKey      harness.Metric = "SortBy"
	ofWorst    harness.Metric = "worst ratio"
)

// sortShapes has a row for each shape, whose process runs every sort and its peer.
func sortShapes() *harness.Workload {
	w := &harness.Workload{
		Name:  "sort/shapes",
		Title: "Sort %s elements in the orders that suit package slices best",
		Note: `In ` + "`shapes`" + ` each figure is a sort's time divided by that of its namesake in package slices. The peer of
SortBy is slices.SortStableFunc. The answer is the number of results that agreed with the peer's.`,
		Sizes:   harness.Sizes{2e6, 2e5, 2e3},
		Want:    func(int) uint64 { return 6 },
		Columns: []harness.Metric{ofWorst, ofIntegers, ofFloats, ofStrings, ofFunc, ofStable, ofKey},
		Rounds:  harness.Once,
	}
	var names []string
	for _, shape := range easyShapes {
		w.Contestants = append(w.Contestants, harness.Contestant{Name: shape.name, Run: func(t *harness.Trial) {
			rt := newRuntime(t.Workers)
			defer rt.Close()
			for t.Next() {
				compareSorts(t, rt, tabulate(t.Size, func(i uint64) int64 { return int64(shape.value(i, uint64(t.Size))) }))
			}
		}})
		names = append(names, shape.name)
	}
	w.Targets = []harness.Target{harness.Highest(ofWorst, names...).AtMost(1.1)}
	return w
}

// compareSorts plays a round of sortShapes.
func compareSorts(t *harness.Trial, rt *pilfer.Runtime, integers []int64) {
	n := len(integers)
	floats := tabulate(n, func(i uint64) float64 { return float64(integers[i]) })
	texts := tabulate(n, func(i uint64) string { return fmt.Sprintf("%016x", uint64(integers[i])^1<<63) })
	pairs := tabulate(n, func(i uint64) pair { return pair{uint64(integers[i]) ^ 1<<63, i} })
	byKey := func(a, b pair) int { return cmp.Compare(a.key, b.key) }

	c := comparison{t: t, rt: rt}
	timeSort(integers, slices.Sort).against(&c, ofIntegers, parallel.Sort)
	timeSort(floats, slices.Sort).against(&c, ofFloats, parallel.Sort)
	timeSort(texts, slices.Sort).against(&c, ofStrings, parallel.Sort)
	timeSort(integers, func(s []int64) { slices.SortFunc(s, cmp.Compare) }).
		against(&c, ofFunc, func(w *pilfer.Worker, s []int64) { parallel.SortFunc(w, s, cmp.Compare) })
	stable := timeSort(pairs, func(s []pair) { slices.SortStableFunc(s, byKey) })
	stable.against(&c, ofStable, func(w *pilfer.Worker, s []pair) { parallel.SortStableFunc(w, s, byKey) })
	stable.against(&c, ofKey, func(w *pilfer.Worker, s []pair) { parallel.SortBy(w, s, func(p pair) uint64 { return p.key }) })
	t.Report(ofWorst, c.worst)
	t.Answer(c.agreed)
}

// A comparison sums up a round of sortShapes.
type comparison struct {
	t      *harness.Trial
	rt     *pilfer.Runtime
	worst  float64
	agreed uint64
}

// A timedSort is what a sort made of an input, and the least time that it took.
type timedSort[E comparable] struct {
	input, result []E
	took          time.Duration
}

// timeSort tries sort up to three times, while that takes less than 50 ms.
func timeSort[E comparable](input []E, sort func([]E)) timedSort[E] {
	ts := timedSort[E]{input, make([]E, len(input)), math.MaxInt64}
	for tries, spent := 0, time.Duration(0); tries < 3 && spent < 50*time.Millisecond; tries++ {
		copy(ts.result, input)
		runtime.GC()
		start := time.Now()
		sort(ts.result)
		took := time.Since(start)
		ts.took, spent = min(ts.took, took), spent+took
	}
	return ts
}

// against times a parallel sort on the peer's input, and reports their ratio as m.
func (peer timedSort[E]) against(c *comparison, m harness.Metric, sort func(*pilfer.Worker, []E)) {
	ours := timeSort(peer.input, func(s []E) { within(c.rt, func(w *pilfer.Worker) { sort(w, s) }) })
	ratio := float64(ours.took) / float64(max(peer.took, 1))
	c.t.Report(m, ratio)
	c.worst = max(c.worst, ratio)
	if slices.Equal(ours.result, peer.result) {
		c.agreed++
	}
}
