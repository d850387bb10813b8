package parallel

import (
	"cmp"
	"math/bits"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/pilfer/pilfer/runtime"
)

// Sort sorts s in ascending order, as [slices.Sort] does: NaNs come first, and
// zeros of either sign are equal. Every element keeps its bits.
//
// Numbers are sorted by radix, in linear time and with one copy of s as extra
// memory. Strings are sorted as by [SortFunc]. Input that is reversed, sorted
// or almost sorted costs a pass or two and no copy.
func Sort[S ~[]E, E cmp.Ordered](w *runtime.Worker, s S) {
	if len(s) < minParallelSort {
		slices.Sort(s)
		return
	}
	kind := reflect.TypeFor[E]().Kind()
	if kind == reflect.String {
		SortFunc(w, view[string](s), strings.Compare)
		return
	}
	if cmp.Less(s[len(s)-1], s[0]) && inOrder(w, s, isFalling) {
		reverse(w, s)
		return
	}
	if mend(w, s, cmp.Compare, rise) {
		return
	}
	switch kind {
	case reflect.Int:
		radixSort(w, view[int](s))
	case reflect.Int8:
		radixSort(w, view[int8](s))
	case reflect.Int16:
		radixSort(w, view[int16](s))
	case reflect.Int32:
		radixSort(w, view[int32](s))
	case reflect.Int64:
		radixSort(w, view[int64](s))
	case reflect.Uint, reflect.Uintptr:
		radixSort(w, view[uint](s))
	case reflect.Uint8:
		radixSort(w, view[uint8](s))
	case reflect.Uint16:
		radixSort(w, view[uint16](s))
	case reflect.Uint32:
		radixSort(w, view[uint32](s))
	case reflect.Uint64:
		radixSort(w, view[uint64](s))
	case reflect.Float32:
		sortFloats(w, view[uint32](s), 23)
	case reflect.Float64:
		sortFloats(w, view[uint64](s), 52)
	}
}

// SortFunc sorts s in ascending order by cmp, as [slices.SortFunc] does. It is
// not stable. It needs O(√n) extra memory, and O(n log n) calls of cmp at
// worst, which come from several goroutines at once.
//
// If cmp panics or is not a strict weak ordering, the order is unspecified,
// but s still holds each of its elements exactly once.
func SortFunc[S ~[]E, E any](w *runtime.Worker, s S, cmp func(a, b E) int) {
	if len(s) < minParallelSort {
		slices.SortFunc(s, cmp)
		return
	}
	if mendFunc(w, s, cmp) {
		return
	}
	quicksort(w, unsorted[E]{sorting: &sorting[E]{newOrder(cmp), s}, hi: len(s), budget: 3 * bits.Len(uint(len(s)))})
}

// SortStableFunc is [SortFunc], but keeps equal elements in their order, as
// [slices.SortStableFunc] does. It needs one copy of s as extra memory, unless
// s is almost sorted already.
func SortStableFunc[S ~[]E, E any](w *runtime.Worker, s S, cmp func(a, b E) int) {
	if len(s) < minParallelSort {
		slices.SortStableFunc(s, cmp)
		return
	}
	if mendFunc(w, s, cmp) {
		return
	}
	buf := make([]E, len(s))
	if mergesort(w, mergeable[E]{s, buf, cmp}) {
		copyAll(w, s, buf)
	}
}

const (
	// minParallelSort is the shortest input that is not left to package slices,
	// which measured faster on almost sorted input of 300 elements.
	minParallelSort = 1024

	// minParallelPass is the shortest slice for which a single pass is shared
	// out: tens of microseconds, against a few to wake a worker.
	minParallelPass = 1 << 16
)

// view returns s as a slice of T, which must have the layout of E.
func view[T any, S ~[]E, E any](s S) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// pass calls body for ranges that cover [0, n), in parallel if n is large.
func pass(w *runtime.Worker, n int, body func(w *runtime.Worker, lo, hi int)) {
	if n < minParallelPass {
		body(w, 0, n)
		return
	}
	ForRange(w, n, body)
}

func copyAll[E any](w *runtime.Worker, dst, src []E) {
	if len(src) < minParallelPass {
		copy(dst, src)
		return
	}
	ForRange(w, len(src), func(_ *runtime.Worker, lo, hi int) { copy(dst[lo:hi], src[lo:hi]) })
}

// inOrder reports whether s is sorted, given the serial test for a part of it.
func inOrder[E any](w *runtime.Worker, s []E, sorted func([]E) bool) bool {
	if len(s) < minParallelPass {
		return sorted(s)
	}
	var disorder atomic.Bool
	each(w, len(s)-1, func(w *runtime.Worker, sp *span) none {
		for lo, hi := range sp.chunks(w) {
			if !sorted(s[lo : hi+1]) {
				disorder.Store(true)
				sp.limit.lower(0)
			}
		}
		return none{}
	})
	return !disorder.Load()
}

func inOrderFunc[E any](w *runtime.Worker, s []E, cmp func(a, b E) int) bool {
	if len(s) < minParallelPass {
		return slices.IsSortedFunc(s, cmp)
	}
	return inOrder(w, s, func(s []E) bool { return slices.IsSortedFunc(s, cmp) })
}

// rise returns the length of the sorted run at the start of s, which is not empty.
func rise[E cmp.Ordered](s []E) int {
	for i := 1; i < len(s); i++ {
		if cmp.Less(s[i], s[i-1]) {
			return i
		}
	}
	return len(s)
}

// isFalling reports whether s is sorted in reverse.
func isFalling[E cmp.Ordered](s []E) bool {
	for i := 1; i < len(s); i++ {
		if cmp.Less(s[i-1], s[i]) {
			return false
		}
	}
	return true
}

// insertionSort sorts a short slice stably. It finds an element's place before
// it moves anything, so a panic in cmp loses nothing.
func insertionSort[E any](s []E, cmp func(a, b E) int) {
	for i := 1; i < len(s); i++ {
		e, at := s[i], i
		for at > 0 && cmp(e, s[at-1]) < 0 {
			at--
			s[at], s[at+1] = e, s[at]
		}
	}
}
