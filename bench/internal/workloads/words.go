package workloads

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/bench/internal/harness"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// frequentWords ranks the words of the Go source tree by how often they occur.
func frequentWords() *harness.Workload {
	contestant := func(t *harness.Trial, rank func(files []string) []wordCount) {
		files := goFiles(t.Size)
		for t.Next() {
			var ranking []wordCount
			timeAndAllocation(t, func() { ranking = rank(files) })
			t.Answer(digestRanking(ranking))
		}
	}
	withPilfer := func(count func(*pilfer.Worker, []string) ([]string, []int)) func(*harness.Trial) {
		return func(t *harness.Trial) {
			rt := newRuntime(t.Workers)
			defer rt.Close()
			contestant(t, func(files []string) []wordCount {
				return compute(rt, func(w *pilfer.Worker) []wordCount {
					words, counts := count(w, files)
					return rankWords(w, words, counts)
				})
			})
		}
	}
	return &harness.Workload{
		Name:  "count/source",
		Title: "The words of the Go tree, most frequent first",
		Note: `In ` + "`source`" + ` the files are in memory beforehand. With FlatMap, pilfer lists all words and then counts them,
which is the shortest program. Everybody else counts each word on finding it, and keeps no list.`,
		Sizes:   harness.Sizes{0, 1, 2}, // indices for goTree
		Items:   func(int) int { return 1 },
		Want:    func(size int) uint64 { return digestRanking(rankWordsWithMaps(goFiles(size), 1)) },
		Columns: []harness.Metric{harness.Time, harness.CPU, harness.Growth},
		Rounds:  harness.Few,
		Contestants: []harness.Contestant{
			{Name: "pilfer ForWith and ReduceBy", Run: withPilfer(countWordsByWorker)},
			{Name: "pilfer FlatMap and CountBy", Run: withPilfer(countListedWords)},
			{Name: bySerial, Run: func(t *harness.Trial) {
				contestant(t, func(files []string) []wordCount { return rankWordsWithMaps(files, 1) })
			}},
			{Name: "goroutines, a map each", Run: func(t *harness.Trial) {
				contestant(t, func(files []string) []wordCount { return rankWordsWithMaps(files, t.Workers) })
			}},
		},
	}
}

type wordCount struct {
	word  string
	count int
}

func countListedWords(w *pilfer.Worker, files []string) ([]string, []int) {
	all := parallel.FlatMap(w, files, func(_ *pilfer.Worker, words []string, file string) []string {
		return appendWords(words, file)
	})
	return parallel.CountBy(w, all, func(word string) string { return word })
}

func countWordsByWorker(w *pilfer.Worker, files []string) ([]string, []int) {
	counters := parallel.ForWith(w, len(files), newWordCounter, func(_ *pilfer.Worker, c *wordCounter, lo, hi int) {
		for _, file := range files[lo:hi] {
			c.add(file)
		}
	})
	partial := parallel.FlatMap(w, counters, func(_ *pilfer.Worker, out []wordCount, c *wordCounter) []wordCount {
		return c.appendTo(out)
	})
	return parallel.ReduceBy(w, partial, func(c wordCount) (string, int) { return c.word, c.count }, func(a, b int) int { return a + b })
}

// A wordCounter counts the words of one file after another.
type wordCounter struct {
	counts map[string]int
	words  []string // scratch
}

func newWordCounter() *wordCounter { return &wordCounter{counts: make(map[string]int)} }

func (c *wordCounter) add(file string) {
	c.words = appendWords(c.words[:0], file)
	for _, word := range c.words {
		c.counts[word]++
	}
}

func (c *wordCounter) appendTo(out []wordCount) []wordCount {
	out = slices.Grow(out, len(c.counts))
	for word, n := range c.counts {
		out = append(out, wordCount{word, n})
	}
	return out
}

// rankWords returns the words by falling count, and those of one count in order.
func rankWords(w *pilfer.Worker, words []string, counts []int) []wordCount {
	ranking := make([]wordCount, len(words))
	for i, word := range words {
		ranking[i] = wordCount{word, counts[i]}
	}
	parallel.SortBy(w, ranking, func(c wordCount) string { return c.word })
	parallel.SortBy(w, ranking, func(c wordCount) int { return -c.count })
	return ranking
}

// rankWordsWithMaps counts and ranks on goroutines that take one file at a time.
func rankWordsWithMaps(files []string, goroutines int) []wordCount {
	var (
		next  atomic.Int64
		mu    sync.Mutex
		total = newWordCounter()
	)
	chunks(goroutines, goroutines, func(int, int) {
		c := newWordCounter()
		for i := next.Add(1) - 1; i < int64(len(files)); i = next.Add(1) - 1 {
			c.add(files[i])
		}
		mu.Lock()
		defer mu.Unlock()
		for word, n := range total.counts {
			c.counts[word] += n
		}
		total = c
	})
	ranking := total.appendTo(nil)
	slices.SortFunc(ranking, func(a, b wordCount) int {
		if a.count != b.count {
			return cmp.Compare(b.count, a.count)
		}
		return strings.Compare(a.word, b.word)
	})
	return ranking
}

// appendWords appends the runs of ASCII letters in text.
func appendWords(words []string, text string) []string {
	isLetter := func(c byte) bool { return (c|0x20)-'a' < 26 }
	for i := 0; i < len(text); i++ {
		start := i
		for i < len(text) && isLetter(text[i]) {
			i++
		}
		if i > start {
			words = append(words, text[start:i])
		}
	}
	return words
}

func digestRanking(ranking []wordCount) (digest uint64) {
	for _, c := range ranking {
		digest = mix(digest ^ hashString(c.word) + uint64(c.count))
	}
	return digest
}

// goFiles returns the contents of the Go files in a goTree.
func goFiles(size int) (files []string) {
	check(filepath.WalkDir(goTree(size), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() && filepath.Ext(path) == ".go" {
			files = append(files, string(must(os.ReadFile(path))))
		}
		return err
	}))
	return files
}
