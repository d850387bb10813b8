package parallel

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Sort sorts s in ascending order, as [slices.Sort] does: NaNs come first, and
// zeros of either sign are equal. Every element keeps its bits.
//
// Numbers are sorted by radix, and strings as by [SortBy], with one copy of s as
// extra memory. Input that is almost in order, in either direction, or that has
// few distinct values, costs a few passes and no copy.
func Sort[S ~[]E, E cmp.Ordered](w *runtime.Worker, s S) {
	defer measure.Enter().Leave()
	if len(s) < minParallelSort {
		slices.Sort(s)
		return
	}
	switch reflect.TypeFor[E]().Kind() {
	case reflect.String:
		stringSorter().sort(w, view[string](s))
	case reflect.Int:
		integerSorter[int]().sort(w, view[int](s))
	case reflect.Int8:
		integerSorter[int8]().sort(w, view[int8](s))
	case reflect.Int16:
		integerSorter[int16]().sort(w, view[int16](s))
	case reflect.Int32:
		integerSorter[int32]().sort(w, view[int32](s))
	case reflect.Int64:
		integerSorter[int64]().sort(w, view[int64](s))
	case reflect.Uint, reflect.Uintptr:
		integerSorter[uint]().sort(w, view[uint](s))
	case reflect.Uint8:
		integerSorter[uint8]().sort(w, view[uint8](s))
	case reflect.Uint16:
		integerSorter[uint16]().sort(w, view[uint16](s))
	case reflect.Uint32:
		integerSorter[uint32]().sort(w, view[uint32](s))
	case reflect.Uint64:
		integerSorter[uint64]().sort(w, view[uint64](s))
	case reflect.Float32:
		floatSorter[float32, uint32](23).sort(w, view[float32](s))
	case reflect.Float64:
		floatSorter[float64, uint64](52).sort(w, view[float64](s))
	}
}

// SortFunc sorts s in ascending order by cmp, as [slices.SortFunc] does. It is
// not stable. It needs O(√n) extra memory, and O(n log n) calls of cmp at
// worst, which come from several goroutines at once.
//
// If cmp panics or is not a strict weak ordering, the order is unspecified,
// but s still holds each of its elements exactly once.
func SortFunc[S ~[]E, E any](w *runtime.Worker, s S, cmp func(a, b E) int) {
	defer measure.Enter().Leave()
	if len(s) < minParallelSort {
		slices.SortFunc(s, cmp)
		return
	}
	funcSorter(cmp).sort(w, s)
}

// SortStableFunc is [SortFunc], but keeps equal elements in their order, as
// [slices.SortStableFunc] does. It needs one copy of s as extra memory, unless
// s is almost sorted already.
func SortStableFunc[S ~[]E, E any](w *runtime.Worker, s S, cmp func(a, b E) int) {
	defer measure.Enter().Leave()
	if len(s) < minParallelSort {
		slices.SortStableFunc(s, cmp)
		return
	}
	merge := func(w *runtime.Worker, s []E) { sortByMerging(w, s, mergeOrder[E]{cmp: cmp}) }
	stableSorter[E]{
		comparer: newComparer(cmp), general: merge, nearlySorted: merge,
		local: func(_ *runtime.Worker, s []E) { slices.SortStableFunc(s, cmp) },
	}.sort(w, s)
}

// minParallelSort is the shortest input that is not left to package slices,
// which measured faster on almost sorted input of 300 elements.
const minParallelSort = 1024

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
