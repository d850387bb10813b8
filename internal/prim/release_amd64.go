//go:build !race && !pilfer_explore

package prim

// StoreRelease stores v in *p after all the caller's earlier reads and writes.
// Unlike [Uint64.Store] it is not a full fence: the caller's later reads may
// come first. On amd64 every plain store is that strong, at a fraction of the
// price of a locked one.
//
//go:noescape
func StoreRelease(p *Uint64, v uint64)
