package parallel

import (
	"slices"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// FlatMap returns a new slice with what add appends for each element of s, in
// order. add is given a slice that may hold the results of earlier elements. It
// must only append to that, return it, and not keep it.
//
// The elements are shared out as in [ForRange]. The results are copied once, so
// it needs about their size again as extra memory.
func FlatMap[S ~[]E, E, R any](w *runtime.Worker, s S, add func(w *runtime.Worker, out []R, e E) []R) []R {
	defer measure.Enter().Leave()
	// The last part is the one being filled.
	return flatten(w, foldWide(w, len(s),
		func() [][]R { return make([][]R, 1) },
		func(w *runtime.Worker, parts [][]R, lo, hi int) [][]R {
			out := parts[len(parts)-1]
			for _, e := range s[lo:hi] {
				if len(out) >= minFlatPart && cap(out)-len(out) < cap(out)/8 {
					parts[len(parts)-1] = out
					out = make([]R, 0, min(2*len(out), maxFlatPart))
					parts = append(parts, out)
				}
				out = add(w, out, e)
			}
			parts[len(parts)-1] = out
			return parts
		},
		concat))
}

// FlatMap starts a new slice of results when one is nearly full, since one that
// kept growing would copy each result four times more. They double in size from
// minFlatPart, up to a size that one element's results seldom overflow.
const (
	minFlatPart = 1 << 10
	maxFlatPart = 1 << 18
)

// flatten is [slices.Concat], in parallel.
func flatten[E any](w *runtime.Worker, parts [][]E) []E {
	ends, n := endsOf(parts)
	if n < minParallelPass {
		return slices.Concat(parts...)
	}
	all := make([]E, n)
	For(w, len(parts), func(w *runtime.Worker, i int) {
		lo, hi := bounds(ends, i)
		copyAll(w, all[lo:hi], parts[i])
	})
	return all
}
