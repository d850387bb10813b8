package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

func ExampleRuntime_Run() {
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	// Run never returns while its function runs, so the function may set these.
	var words, lines int
	text := "one fish\ntwo fish\n"
	err = rt.Run(context.Background(), func(w *runtime.Worker) error {
		runtime.JoinVoid(w,
			func(*runtime.Worker) { words = len(strings.Fields(text)) },
			func(*runtime.Worker) { lines = strings.Count(text, "\n") })
		return w.Context().Err()
	})
	fmt.Println(words, lines, err)
	// Output: 4 2 <nil>
}

// A library can work in parallel without asking its users for a Runtime.
func ExampleDo() {
	sortBoth := func(a, b []int) {
		runtime.Do(func(w *runtime.Worker) {
			runtime.JoinVoid(w,
				func(*runtime.Worker) { slices.Sort(a) },
				func(*runtime.Worker) { slices.Sort(b) })
		})
	}

	odd, even := []int{5, 1, 3}, []int{4, 6, 2}
	sortBoth(odd, even)
	fmt.Println(odd, even)
	// Output: [1 3 5] [2 4 6]
}

// A loop that returns an error starts nothing more once the context has ended.
func ExampleDoContext() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	err := runtime.DoContext(ctx, func(w *runtime.Worker) error {
		return parallel.ForErr(w, 1000, func(*runtime.Worker, int) error { return nil })
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output: true
}

// However many workers there are, at most three of the fields are parsed at once. The
// error comes out through a variable.
func ExampleWithLimit() {
	fields := []string{"1", "2", "three", "4", "5"}
	var err error
	runtime.Do(func(w *runtime.Worker) {
		runtime.WithLimit(w, 3, func(w *runtime.Worker) {
			err = parallel.ForErr(w, len(fields), func(_ *runtime.Worker, i int) error {
				_, err := strconv.Atoi(fields[i])
				return err
			})
		})
	})
	fmt.Println(err)
	// Output: strconv.Atoi: parsing "three": invalid syntax
}

// The recursion goes down to single elements, with no cut-off to tune.
func ExampleSplit() {
	var sum func(w *runtime.Worker, s []int) int
	sum = func(w *runtime.Worker, s []int) int {
		if len(s) == 1 {
			return s[0]
		}
		left, right := runtime.Split(w, sum, s[:len(s)/2], s[len(s)/2:])
		return left + right
	}

	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(sum(w, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}))
	})
	// Output: 55
}

// The halves may be different functions, with results of different types.
func ExampleJoin() {
	names := []string{"ring", "deque", "wheel"}
	runtime.Do(func(w *runtime.Worker) {
		sorted, letters := runtime.Join(w,
			func(*runtime.Worker) []string { return slices.Sorted(slices.Values(names)) },
			func(*runtime.Worker) int { return len(strings.Join(names, "")) })
		fmt.Println(sorted, letters)
	})
	// Output: [deque ring wheel] 14
}

// The error is always the leftmost, as it would be in a serial loop.
func ExampleJoinErr() {
	var check func(w *runtime.Worker, fields []string) error
	check = func(w *runtime.Worker, fields []string) error {
		if len(fields) == 1 {
			_, err := strconv.Atoi(fields[0])
			return err
		}
		mid := len(fields) / 2
		return runtime.JoinErr(w,
			func(w *runtime.Worker) error { return check(w, fields[:mid]) },
			func(w *runtime.Worker) error { return check(w, fields[mid:]) })
	}

	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(check(w, []string{"1", "two", "3", "four"}))
	})
	// Output: strconv.Atoi: parsing "two": invalid syntax
}

func ExampleWithScope() {
	pages := []string{"a b c", "d e", "f g h i"}
	words := make([]int, len(pages))
	runtime.Do(func(w *runtime.Worker) {
		runtime.WithScope(w, func(s *runtime.Scope) {
			for i, page := range pages {
				s.Spawn(w, func(*runtime.Worker) { words[i] = len(strings.Fields(page)) })
			}
		})
	})
	fmt.Println(words)
	// Output: [3 2 4]
}

// Each worker reuses its buffers, however many halves it runs.
func ExampleBorrow() {
	quote := func(w *runtime.Worker, word string) string {
		buf := runtime.Borrow[bytes.Buffer](w)
		defer runtime.Return(w, buf)
		buf.Reset() // it is as the last borrower left it
		fmt.Fprintf(buf, "%q", word)
		return buf.String()
	}

	runtime.Do(func(w *runtime.Worker) {
		fmt.Println(runtime.Split(w, quote, "left", "right"))
	})
	// Output: "left" "right"
}
