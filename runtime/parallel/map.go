package parallel

import (
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/internal/helpers"
	"github.com/pilfer/pilfer/runtime/internal/measure"
)

// Map returns a new slice with fn of each element of s, in order.
func Map[S ~[]E, E, R any](w *runtime.Worker, s S, fn func(w *runtime.Worker, e E) R) []R {
	defer measure.Enter().Leave()
	out := make([]R, len(s))
	each(w, len(s), func(w *runtime.Worker, sp *span) none {
		for i := range sp.batched(w) {
			out[i] = fn(w, s[i])
		}
		return none{}
	})
	return out
}

// MapErr is [Map] for a function that can fail. It stops as [ForErr] does, and
// then returns a nil slice with the error.
func MapErr[S ~[]E, E, R any](w *runtime.Worker, s S, fn func(w *runtime.Worker, e E) (R, error)) ([]R, error) {
	defer measure.Enter().Leave()
	out := make([]R, len(s))
	root := helpers.NewCause(w.Context())
	each(w, len(s), func(w *runtime.Worker, sp *span) none {
		for i := range sp.batched(w) {
			if root.Canceled() {
				sp.limit.lower(0)
				break
			}
			var err error
			if out[i], err = fn(w, s[i]); root.Failed(err) {
				sp.limit.lower(0)
			}
		}
		return none{}
	})
	if err := root.Err(); err != nil {
		return nil, err
	}
	return out, nil
}

// filterBlock is how many elements Filter packs at once: microseconds of work
// for one offset.
const filterBlock = 4096

// Filter returns a new slice with the elements of s that keep accepts, in
// order. It calls keep once for each, and needs a byte for each besides.
func Filter[S ~[]E, E any](w *runtime.Worker, s S, keep func(w *runtime.Worker, e E) bool) S {
	defer measure.Enter().Leave()
	kept := Map(w, s, keep)

	blocks := pieces(len(s), filterBlock)
	offsets := make([]int, blocks+1)
	For(w, blocks, func(_ *runtime.Worker, b int) {
		lo, hi := piece(len(s), filterBlock, b)
		count := 0
		for _, k := range kept[lo:hi] {
			count += oneIf(k)
		}
		offsets[b+1] = count
	})
	for b := range blocks {
		offsets[b+1] += offsets[b]
	}

	out := make(S, offsets[blocks])
	For(w, blocks, func(_ *runtime.Worker, b int) {
		// An element that is not kept is overwritten by the next one, which
		// is cheaper than a branch that cannot be predicted.
		for i, at := b*filterBlock, offsets[b]; at < offsets[b+1]; i++ {
			out[at] = s[i]
			at += oneIf(kept[i])
		}
	})
	return out
}

// oneIf compiles to no branch.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
