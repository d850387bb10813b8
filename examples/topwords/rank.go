package main

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

type wordCount struct {
	word  string
	count int
}

// countWords gives each worker a map, and returns them all.
func countWords(w *runtime.Worker, files []string) []map[string]int {
	newMap := func() map[string]int { return make(map[string]int) }
	return parallel.ForWith(w, len(files), newMap, func(_ *runtime.Worker, counts map[string]int, lo, hi int) {
		for _, file := range files[lo:hi] {
			for word := range strings.FieldsFuncSeq(file, func(r rune) bool { return !unicode.IsLetter(r) }) {
				counts[word]++
			}
		}
	})
}

// rankWithSerialMerge is the first attempt: the counting is parallel, and the rest
// looks too small to matter.
func rankWithSerialMerge(w *runtime.Worker, files []string) []wordCount {
	total := make(map[string]int)
	for _, counts := range countWords(w, files) {
		for word, n := range counts {
			total[word] += n
		}
	}
	ranking := appendCounts(w, nil, total)
	slices.SortFunc(ranking, byFrequency)
	return ranking
}

// rankInParallel merges and sorts in parallel too.
func rankInParallel(w *runtime.Worker, files []string) []wordCount {
	partial := parallel.FlatMap(w, countWords(w, files), appendCounts)
	words, counts := parallel.ReduceBy(w, partial,
		func(c wordCount) (string, int) { return c.word, c.count },
		func(a, b int) int { return a + b })
	ranking := make([]wordCount, len(words))
	parallel.For(w, len(words), func(_ *runtime.Worker, i int) { ranking[i] = wordCount{words[i], counts[i]} })
	parallel.SortFunc(w, ranking, byFrequency)
	return ranking
}

func appendCounts(_ *runtime.Worker, list []wordCount, counts map[string]int) []wordCount {
	list = slices.Grow(list, len(counts))
	for word, n := range counts {
		list = append(list, wordCount{word, n})
	}
	return list
}

func byFrequency(a, b wordCount) int {
	if a.count != b.count {
		return cmp.Compare(b.count, a.count)
	}
	return strings.Compare(a.word, b.word)
}
