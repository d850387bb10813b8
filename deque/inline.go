package deque

import "github.com/pilfer/pilfer/internal/prim"

// inlined is never called. This package's generic code is compiled in its users'
// packages, which may not import sync/atomic. They can inline an atomic operation
// only if this package has done so, and so passes its body on.
//
//nolint:unused // It is there to be compiled.
func inlined(word *prim.Uint64) {
	word.CompareAndSwap(word.Load(), 0)
	word.Store(word.And(word.Or(0)))
}
