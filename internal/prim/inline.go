//go:build !pilfer_explore

package prim

// inlined is never called. The compiler inlines a method of another package only
// if it has the body, and it gets that from a direct import of the package, or
// of one that has itself inlined the method. Without this function, every atomic
// operation would be a call in a package that imports prim but not sync/atomic.
//
//nolint:unused // It is there to be compiled.
func inlined(b *Bool, i32 *Int32, i64 *Int64, u32 *Uint32, u64 *Uint64, mu *Mutex) {
	mu.Lock()
	b.Store(b.CompareAndSwap(b.Load(), b.Swap(false)))
	i32.CompareAndSwap(i32.Load(), i32.Swap(i32.Add(0)))
	i32.Store(i32.And(i32.Or(0)))
	i64.CompareAndSwap(i64.Load(), i64.Swap(i64.Add(0)))
	i64.Store(i64.And(i64.Or(0)))
	u32.CompareAndSwap(u32.Load(), u32.Swap(u32.Add(0)))
	u32.Store(u32.And(u32.Or(0)))
	u64.CompareAndSwap(u64.Load(), u64.Swap(u64.Add(0)))
	u64.Store(u64.And(u64.Or(0)))
	mu.Unlock()
}
