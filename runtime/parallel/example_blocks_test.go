package parallel_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

func ExampleForWith() {
	text, total := "abracadabra", 0
	runtime.Do(func(w *runtime.Worker) {
		histograms := parallel.ForWith(w, len(text), func() *[256]int { return new([256]int) },
			func(_ *runtime.Worker, counts *[256]int, lo, hi int) {
				for i := lo; i < hi; i++ {
					counts[text[i]]++
				}
			})
		for _, counts := range histograms {
			total += counts['a']
		}
	})
	fmt.Println(total)
	// Output: 5
}

func ExampleForBlocks() {
	// Each block has a byte of the set to itself, so no two workers write the same one.
	text := "pack my box with jugs"
	spaces := make([]byte, (len(text)+7)/8)
	runtime.Do(func(w *runtime.Worker) {
		parallel.ForBlocks(w, len(text), 8, func(_ *runtime.Worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				if text[i] == ' ' {
					spaces[i/8] |= 0x80 >> (i % 8)
				}
			}
		})
	})
	fmt.Printf("%08b\n", spaces)
	// Output: [00001001 00010000 10000000]
}

func ExampleReduceBlocks() {
	s := []int{3, 1, 4, 1, 5, 9, 2, 6}
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.ReduceBlocks(w, len(s), 4096,
			func(_ *runtime.Worker, lo, hi int) int { return slices.Max(s[lo:hi]) },
			func(a, b int) int { return max(a, b) }))
	})
	// Output: 9
}

func ExampleForTilesOf() {
	runtime.Do(func(w *runtime.Worker) {
		parallel.ForTilesOf(w, 100, 128, 64, 64, func(_ *runtime.Worker, t parallel.Tile) { fmt.Printf("%+v\n", t) })
	})
	// Unordered output:
	// {RowLo:0 RowHi:64 ColLo:0 ColHi:64}
	// {RowLo:0 RowHi:64 ColLo:64 ColHi:128}
	// {RowLo:64 RowHi:100 ColLo:0 ColHi:64}
	// {RowLo:64 RowHi:100 ColLo:64 ColHi:128}
}

func ExamplePrefixSum() {
	sizes := []int{3, 1, 4, 1, 5}
	runtime.Do(func(w *runtime.Worker) {
		total := parallel.PrefixSum(w, sizes)
		fmt.Println(sizes, total)
	})
	// Output: [0 3 4 8 9] 14
}

func ExampleFindRange() {
	text := []byte("key=value=more")
	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(parallel.FindRange(w, len(text), func(_ *runtime.Worker, lo, hi int) int {
			if i := bytes.IndexByte(text[lo:hi], '='); i >= 0 {
				return lo + i
			}
			return -1
		}))
	})
	// Output: 3
}

// A backtracking search for coins that add up to an amount.
func ExampleFindAny() {
	var pay func(w *runtime.Worker, coins []int, amount int) ([]int, bool)
	pay = func(w *runtime.Worker, coins []int, amount int) ([]int, bool) {
		if amount <= 0 {
			return nil, amount == 0
		}
		return parallel.FindAny(w, len(coins), func(w *runtime.Worker, i int) ([]int, bool) {
			rest, ok := pay(w, coins[i+1:], amount-coins[i])
			return append(rest, coins[i]), ok
		})
	}
	runtime.Do(func(w *runtime.Worker) { fmt.Println(pay(w, []int{50, 20, 10, 5, 2, 1}, 27)) })
	// Output: [2 5 20] true
}

func ExampleStage() {
	stage, err := parallel.NewStage(context.Background(), 8,
		func(_ *runtime.Worker, word string) (string, error) { return strings.ToUpper(word), nil },
		func(_ *runtime.Worker, word string) error {
			_, err := fmt.Println(word)
			return err
		})
	if err != nil {
		log.Fatal(err)
	}
	for _, word := range []string{"in", "this", "order"} {
		if stage.Push(word) != nil {
			break // Close repeats the error.
		}
	}
	fmt.Println(stage.Close())
	// Output:
	// IN
	// THIS
	// ORDER
	// <nil>
}
