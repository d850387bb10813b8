package parallel_test

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

func ExampleFor() {
	squares := make([]int, 6)
	runtime.Do(func(w *runtime.Worker) {
		parallel.For(w, len(squares), func(_ *runtime.Worker, i int) { squares[i] = i * i })
	})
	fmt.Println(squares)
	// Output: [0 1 4 9 16 25]
}

func ExampleForRange() {
	x, y := []float32{1, 2, 3}, []float32{10, 20, 30}
	runtime.Do(func(w *runtime.Worker) {
		parallel.ForRange(w, len(x), func(_ *runtime.Worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				y[i] += 2 * x[i]
			}
		})
	})
	fmt.Println(y)
	// Output: [12 24 36]
}

func ExampleForErr() {
	ports := []string{"80", "443", "http"}
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.ForErr(w, len(ports), func(_ *runtime.Worker, i int) error {
			_, err := strconv.Atoi(ports[i])
			return err
		}))
	})
	// Output: strconv.Atoi: parsing "http": invalid syntax
}

func ExampleForTiles() {
	matrix := [2][3]int{{1, 2, 3}, {4, 5, 6}}
	var transposed [3][2]int
	runtime.Do(func(w *runtime.Worker) {
		parallel.ForTiles(w, 2, 3, func(_ *runtime.Worker, t parallel.Tile) {
			for r := t.RowLo; r < t.RowHi; r++ {
				for c := t.ColLo; c < t.ColHi; c++ {
					transposed[c][r] = matrix[r][c]
				}
			}
		})
	})
	fmt.Println(transposed)
	// Output: [[1 4] [2 5] [3 6]]
}

func ExampleForSeq() {
	runtime.Do(func(w *runtime.Worker) {
		parallel.ForSeq(w, strings.FieldsSeq("in any order"), func(_ *runtime.Worker, word string) {
			fmt.Println(word)
		})
	})
	// Unordered output:
	// in
	// any
	// order
}

func ExamplePipeline() {
	runtime.Do(func(w *runtime.Worker) {
		err := parallel.Pipeline(w, strings.FieldsSeq("1 22 333 x 5"), 8,
			func(_ *runtime.Worker, field string) (int, error) { return strconv.Atoi(field) },
			func(_ *runtime.Worker, n int) error {
				_, err := fmt.Println(n)
				return err
			})
		fmt.Println(err)
	})
	// Output:
	// 1
	// 22
	// 333
	// strconv.Atoi: parsing "x": invalid syntax
}

func ExampleMap() {
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.Map(w, []float64{1, 4, 9}, func(_ *runtime.Worker, x float64) float64 { return math.Sqrt(x) }))
	})
	// Output: [1 2 3]
}

func ExampleFilter() {
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.Filter(w, []int{1, 2, 3, 4, 5}, func(_ *runtime.Worker, n int) bool { return n%2 == 1 }))
	})
	// Output: [1 3 5]
}

func ExampleReduce() {
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.Reduce(w, 10,
			func(_ *runtime.Worker, i int) string { return strconv.Itoa(i) },
			func(a, b string) string { return a + b }))
	})
	// Output: 0123456789
}

func ExampleFold() {
	type histogram [256]int
	text := "abracadabra"
	runtime.Do(func(w *runtime.Worker) {
		h := parallel.Fold(w, len(text),
			func() *histogram { return new(histogram) },
			func(_ *runtime.Worker, h *histogram, lo, hi int) *histogram {
				for i := lo; i < hi; i++ {
					h[text[i]]++
				}
				return h
			},
			func(a, b *histogram) *histogram {
				for i, n := range b {
					a[i] += n
				}
				return a
			})
		fmt.Println(h['a'], h['b'])
	})
	// Output: 5 2
}

func ExampleScan() {
	s := []int{3, 1, 4, 1, 5}
	runtime.Do(func(w *runtime.Worker) { parallel.Scan(w, s, func(a, b int) int { return a + b }) })
	fmt.Println(s)
	// Output: [3 4 8 9 14]
}

func ExampleSum() {
	runtime.Do(func(w *runtime.Worker) { fmt.Println(parallel.Sum(w, []float64{0.5, 0.25, 0.125})) })
	// Output: 0.875
}

func ExampleFind() {
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.Find(w, math.MaxInt, func(_ *runtime.Worker, i int) bool { return i*i > 1000 }))
	})
	// Output: 32
}

func ExampleSort() {
	s := []float64{2.5, math.Inf(-1), math.NaN(), 1}
	runtime.Do(func(w *runtime.Worker) { parallel.Sort(w, s) })
	fmt.Println(s)
	// Output: [NaN -Inf 1 2.5]
}

func ExampleSortStableFunc() {
	words := []string{"pear", "fig", "plum", "yam"}
	runtime.Do(func(w *runtime.Worker) {
		parallel.SortStableFunc(w, words, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	})
	fmt.Println(words)
	// Output: [fig yam pear plum]
}
