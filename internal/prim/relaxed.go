//go:build !race && !pilfer_explore

package prim

import "unsafe"

// StoreRelaxed stores v in *p and orders nothing: the caller publishes it by a
// later atomic operation. A concurrent Load returns the old pointer or the new,
// which Go's memory model promises for any single word, and must not follow it.
func StoreRelaxed[T any](p *Pointer[T], v *T) { *(**T)(unsafe.Pointer(p)) = v }

// The conversion above needs a Pointer to be nothing but its pointer.
var _ [unsafe.Sizeof(uintptr(0))]byte = [unsafe.Sizeof(Pointer[byte]{})]byte{}
