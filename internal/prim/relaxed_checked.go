//go:build race || pilfer_explore

package prim

// StoreRelaxed stores v in *p, and the caller publishes it by a later atomic
// operation. Neither the race detector nor the explorer has a notion of a
// relaxed store, so for them it is an ordinary atomic one.
func StoreRelaxed[T any](p *Pointer[T], v *T) { p.Store(v) }
