package parallel_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

func ExampleSortBy() {
	type city struct {
		name     string
		altitude int
	}
	cities := []city{{"Quito", 2850}, {"Baku", -28}, {"Bern", 540}, {"Astana", 347}}
	runtime.Do(func(w *runtime.Worker) {
		parallel.SortBy(w, cities, func(c city) int { return c.altitude })
	})
	fmt.Println(cities)
	// Output: [{Baku -28} {Astana 347} {Bern 540} {Quito 2850}]
}

func ExampleCountBy() {
	words := strings.Fields("The cat saw the other cat")
	runtime.Do(func(w *runtime.Worker) {
		keys, counts := parallel.CountBy(w, words, strings.ToLower)
		for i, word := range keys {
			fmt.Println(word, counts[i])
		}
	})
	// Unordered output:
	// the 2
	// cat 2
	// saw 1
	// other 1
}

func ExampleGroupBy() {
	words := []string{"steal", "work", "tales", "least"}
	letters := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	runtime.Do(func(w *runtime.Worker) {
		_, anagrams := parallel.GroupBy(w, words, letters)
		for _, group := range anagrams {
			fmt.Println(group)
		}
	})
	// Unordered output:
	// [steal tales least]
	// [work]
}

func ExampleReduceBy() {
	type request struct {
		path  string
		bytes int
	}
	log := []request{{"/", 300}, {"/logo.png", 9000}, {"/", 320}}
	runtime.Do(func(w *runtime.Worker) {
		paths, totals := parallel.ReduceBy(w, log,
			func(r request) (string, int) { return r.path, r.bytes },
			func(a, b int) int { return a + b })
		for i, path := range paths {
			fmt.Println(path, totals[i])
		}
	})
	// Unordered output:
	// / 620
	// /logo.png 9000
}

func ExampleFlatMap() {
	lines := []string{"one two", "", "three"}
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.FlatMap(w, lines, func(_ *runtime.Worker, words []string, line string) []string {
			return slices.AppendSeq(words, strings.FieldsSeq(line))
		}))
	})
	// Output: [one two three]
}
