// Package inline is compiled by TestSplitInPlaceCallsNothingButItsHalves.
package inline

import "github.com/pilfer/pilfer/runtime"

// Fib instantiates Split as a program would.
func Fib(w *runtime.Worker, n int) int {
	if n < 2 {
		return n
	}
	a, b := runtime.Split(w, Fib, n-1, n-2)
	return a + b
}

// Hungry is the test that a loop makes before it splits its range.
func Hungry(w *runtime.Worker) bool { return w.Hungry() }
