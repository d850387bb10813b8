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
	return &harness.Workload{
		Name:  "count/source",
		Title: "The words of the Go tree, most frequent first",
		Note: `In ` + "`source`" + ` the files are in memory beforehand. pilfer lists the words with FlatMap, counts them with
CountBy and ranks them with SortBy. The others count each word as they find it, and so keep no list.`,
		Sizes:   harness.Sizes{0, 1, 2}, // indices for goTree
		Items:   func(int) int { return 1 },
		Want:    func(size int) uint64 { return digestRanking(rankWordsWithMaps(goFiles(size), 1)) },
		Columns: []harness.Metric{harness.Time, harness.CPU, harness.Growth},
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: func(t *harness.Trial) {
				rt := newRuntime(t.Workers)
				defer rt.Close()
				contestant(t, func(files []string) []wordCount {
					return compute(rt, func(w *pilfer.Worker) []wordCount { return rankWords(w, files) })
				})
			}},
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

// rankWords returns the words by falling count, and those of one count in order.
func rankWords(w *pilfer.Worker, files []string) []wordCount {
	all := parallel.FlatMap(w, files, func(_ *pilfer.Worker, words []string, file string) []string {
		return appendWords(words, file)
	})
	words, counts := parallel.CountBy(w, all, func(word string) string { return word })
	ranking := make([]wordCount, len(words))
	for i, word := range words {
		ranking[i] = wordCount{word, counts[i]}
	}
	parallel.SortBy(w, ranking, func(c wordCount) string { return c.word })
	parallel.SortBy(w, ranking, func(c wordCount) int { return -c.count })
	return ranking
}

// rankWordsWithMaps is rankWords by goroutines that take one file at a time.
func rankWordsWithMaps(files []string, goroutines int) []wordCount {
	var (
		next  atomic.Int64
		mu    sync.Mutex
		total map[string]int
	)
	chunks(goroutines, goroutines, func(int, int) {
		counts := make(map[string]int)
		var words []string
		for i := next.Add(1) - 1; i < int64(len(files)); i = next.Add(1) - 1 {
			words = appendWords(words[:0], files[i])
			for _, word := range words {
				counts[word]++
			}
		}
		mu.Lock()
		defer mu.Unlock()
		for word, n := range total {
			counts[word] += n
		}
		total = counts
	})
	ranking := make([]wordCount, 0, len(total))
	for word, n := range total {
		ranking = append(ranking, wordCount{word, n})
	}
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
