package parallel

import (
	"slices"
	"unsafe"

	"github.com/pilfer/pilfer/runtime"
)

// minParallelPass is the shortest slice for which a single pass is shared
// out: tens of microseconds, against a few to wake a worker.
const minParallelPass = 1 << 16

// forRangeIfLong calls body for ranges that cover [0, n), in parallel if n is large.
func forRangeIfLong(w *runtime.Worker, n int, body func(w *runtime.Worker, lo, hi int)) {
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

func reverse[E any](w *runtime.Worker, s []E) {
	if len(s) < minParallelPass {
		slices.Reverse(s)
		return
	}
	ForRange(w, len(s)/2, func(_ *runtime.Worker, lo, hi int) {
		front, back := s[lo:hi], s[len(s)-hi:len(s)-lo]
		for i, j := 0, len(back)-1; i < len(front) && j >= 0; i, j = i+1, j-1 {
			front[i], back[j] = back[j], front[i]
		}
	})
}

// rotate moves the first n elements of s to its end.
func rotate[E any](w *runtime.Worker, s []E, n int) {
	switch {
	case n == 0 || n == len(s):
	case 2*n == len(s):
		swapEndsInParallel(w, s, n)
	default:
		reverse(w, s[:n])
		reverse(w, s[n:])
		reverse(w, s)
	}
}

// swapEnds exchanges the first n elements of s with the last n.
func swapEnds[E any](s []E, n int) { swapAll(s[:n], s[len(s)-n:]) }

func swapEndsInParallel[E any](w *runtime.Worker, s []E, n int) {
	if n < minParallelPass {
		swapEnds(s, n)
		return
	}
	ForRange(w, n, func(_ *runtime.Worker, lo, hi int) { swapAll(s[lo:hi], s[len(s)-n+lo:]) })
}

func swapAll[E any](a, b []E) {
	b = b[:len(a)]
	for i := range a {
		a[i], b[i] = b[i], a[i]
	}
}

// view returns s as a slice of T, which must have the layout of E.
func view[T any, S ~[]E, E any](s S) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// orNew returns buf, or n new elements if it is nil.
func orNew[E any](buf []E, n int) []E {
	if buf == nil {
		return make([]E, n)
	}
	return buf
}

// resize returns n elements of any value, in buf if it has the room.
func resize[S ~[]E, E any](buf S, n int) S { return slices.Grow(buf[:0], n)[:n] }
