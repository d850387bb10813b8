package workloads

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// pathShapes are strings that share long prefixes and part a few at a time, which
// suits a radix sort least. Each gives n of them.
var pathShapes = []struct {
	name     string
	generate func(n int) []string
}{
	{"paths, shuffled", func(n int) []string { return shuffled(walkedPaths(n)) }},
	{"paths, as a walk lists them", walkedPaths},
	{"paths of uneven depth", func(n int) []string {
		return tabulate(n, func(i uint64) string { return fmt.Sprint(strings.Repeat("subfolder/", int(mix(i)%32)), mix(mix(i))) })
	}},
	{"URLs", func(n int) []string {
		words := randomWords(1000)
		return tabulate(n, func(i uint64) string {
			site, section := mix(i)%(1+mix(i+1)%50), mix(mix(i))%20
			return fmt.Sprintf("https://www.%s.example/articles/%s/index.html?id=%d", words[site], words[50+section], mix(^i)%1e6)
		})
	}},
}

// walkedPaths returns the first n paths in copies of the Go tree.
func walkedPaths(n int) []string {
	var tree []string
	root := goTree(0)
	check(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if tree = append(tree, filepath.ToSlash(strings.TrimPrefix(path, root))); len(tree) == n {
			return fs.SkipAll
		}
		return err
	}))
	return tabulate(n, func(i uint64) string {
		return fmt.Sprintf("/home/gopher/sdk/go1.%d/src%s", 10+int(i)/len(tree), tree[int(i)%len(tree)])
	})
}

func shuffled(s []string) []string {
	slices.SortFunc(s, func(a, b string) int { return cmp.Compare(hashString(a), hashString(b)) })
	return s
}

// The columns of sortPaths.
const (
	overSortFunc harness.Metric = "Sort ÷ SortFunc"
	overStable   harness.Metric = "SortBy ÷ SortStableFunc"
	overSlices   harness.Metric = "Sort ÷ slices.Sort"
	keyCalls     harness.Metric = "calls of key ÷ n"
)

// sortPaths has a row for each shape, whose process runs every sort.
func sortPaths() *harness.Workload {
	w := &harness.Workload{
		Name:  "sort/shapes-of-paths",
		Title: "Sort %s paths and URLs by their bytes, and by comparisons",
		Note: "In `shapes-of-paths` the first two figures compare pilfer's sorts with each other. The paths are those of the\n" +
			"Go tree, in several copies. The answer is the number of results that agreed with that of slices.Sort.",
		Sizes:   harness.Sizes{130_000, 30_000, 2000},
		Want:    func(int) uint64 { return 4 },
		Columns: []harness.Metric{overSortFunc, overStable, overSlices, keyCalls},
		Rounds:  harness.Few,
	}
	var names []string
	for _, shape := range pathShapes {
		w.Contestants = append(w.Contestants, harness.Contestant{Name: shape.name, Run: func(t *harness.Trial) {
			rt, input := newRuntime(t.Workers), shape.generate(t.Size)
			defer rt.Close()
			for t.Next() {
				compareStringSorts(t, rt, input)
			}
		}})
		names = append(names, shape.name)
	}
	w.Targets = []harness.Target{harness.Highest(overSortFunc, names...).AtMost(1), harness.Highest(overStable, names...).AtMost(1.1)}
	return w
}

// compareStringSorts plays a round of sortPaths.
func compareStringSorts(t *harness.Trial, rt *pilfer.Runtime, input []string) {
	serial, agreed := timeSort(input, slices.Sort), uint64(0)
	timeOf := func(sort func(*pilfer.Worker, []string)) float64 {
		ours := timeSort(input, func(s []string) { within(rt, func(w *pilfer.Worker) { sort(w, s) }) })
		if slices.Equal(ours.result, serial.result) {
			agreed++
		}
		return float64(max(ours.took, 1))
	}
	bySort := timeOf(parallel.Sort)
	t.Report(overSlices, bySort/float64(max(serial.took, 1)))
	t.Report(overSortFunc, bySort/timeOf(func(w *pilfer.Worker, s []string) { parallel.SortFunc(w, s, strings.Compare) }))
	t.Report(overStable, timeOf(func(w *pilfer.Worker, s []string) { parallel.SortBy(w, s, func(e string) string { return e }) })/
		timeOf(func(w *pilfer.Worker, s []string) { parallel.SortStableFunc(w, s, strings.Compare) }))

	var calls atomic.Int64
	within(rt, func(w *pilfer.Worker) {
		parallel.SortBy(w, slices.Clone(input), func(e string) string { calls.Add(1); return e })
	})
	t.Report(keyCalls, float64(calls.Load())/float64(len(input)))
	t.Answer(agreed)
}
