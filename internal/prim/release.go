//go:build !amd64 || race || pilfer_explore

package prim

// StoreRelease stores v in *p after all the caller's earlier reads and writes.
// The caller must not count on a full fence: on amd64 its later reads may come
// first.
func StoreRelease(p *Uint64, v uint64) { p.Store(v) }
