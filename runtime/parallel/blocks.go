package parallel

import (
	"fmt"
	"sync/atomic"

	"github.com/pilfer/pilfer/runtime"
)

// ForBlocks calls body once for each block of [0, n). Blocks begin at multiples
// of size, so lo/size numbers them, and only the last may be shorter. They are
// shared out as [For] does. It panics if n is negative or size is less than 1.
func ForBlocks(w *runtime.Worker, n, size int, body func(w *runtime.Worker, lo, hi int)) {
	mustBlocks("ForBlocks", n, size)
	each(w, pieces(n, size), func(w *runtime.Worker, s *span) none {
		for b := range s.singly(w) {
			lo, hi := piece(n, size, b)
			body(w, lo, hi)
		}
		return none{}
	})
}

// ReduceBlocks calls block as [ForBlocks] calls its body, and combines the
// results in index order. It returns the zero R if n is 0.
//
// The results are combined pairwise, in a tree that depends only on n and size.
// So a sum of floats has the same bits on any number of workers. Each value
// reaches combine once, so it may reuse the storage of its arguments.
func ReduceBlocks[R any](w *runtime.Worker, n, size int,
	block func(w *runtime.Worker, lo, hi int) R, combine func(R, R) R,
) R {
	mustBlocks("ReduceBlocks", n, size)
	if n == 0 {
		return *new(R)
	}
	t := &blockTree[R]{n: n, size: size, block: block, combine: combine}
	t.subtree = t.reduce
	return t.reduce(w, blockRange{0, pieces(n, size)})
}

// A blockRange is the blocks with numbers in [lo, hi).
type blockRange struct{ lo, hi int }

// A blockTree is one call of ReduceBlocks. Only abandoned ever changes.
type blockTree[R any] struct {
	n, size int
	block   func(*runtime.Worker, int, int) R
	combine func(R, R) R
	subtree func(*runtime.Worker, blockRange) R // reduce, bound once

	abandoned atomic.Bool // a callback did not return, so results have gaps
}

// reduce returns the result of some blocks, at least one.
func (t *blockTree[R]) reduce(w *runtime.Worker, blocks blockRange) (result R) {
	var lower, upper R
	mid := blocks.lo + (blocks.hi-blocks.lo)/2
	leaf := mid == blocks.lo
	if !leaf && !t.abandoned.Load() {
		lower, upper = runtime.Split(w, t.subtree, blockRange{blocks.lo, mid}, blockRange{mid, blocks.hi})
	}
	if t.abandoned.Load() {
		return result
	}
	returned := false
	defer func() {
		if !returned {
			t.abandoned.Store(true)
		}
	}()
	if leaf {
		lo, hi := piece(t.n, t.size, blocks.lo)
		result = t.block(w, lo, hi)
		w.Checkpoint()
	} else {
		result = t.combine(lower, upper)
	}
	returned = true
	return result
}

// mustBlocks refuses a count or a block size that was passed to the named function.
func mustBlocks(function string, n, size int) {
	mustCount(function, n)
	if size < 1 {
		panic(fmt.Errorf("parallel: %s: block size %d is less than 1", function, size))
	}
}
