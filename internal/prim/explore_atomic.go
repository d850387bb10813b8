//go:build pilfer_explore

package prim

import "github.com/pilfer/pilfer/internal/explore"

// Bool is the explorer's atomic.Bool.
type Bool = word[bool]

// Int32 is the explorer's atomic.Int32.
type Int32 = integer[int32]

// Int64 is the explorer's atomic.Int64.
type Int64 = integer[int64]

// Uint32 is the explorer's atomic.Uint32.
type Uint32 = integer[uint32]

// Uint64 is the explorer's atomic.Uint64.
type Uint64 = integer[uint64]

// Pointer is the explorer's atomic.Pointer.
type Pointer[T any] = word[*T]

// Preset sets p, which is not shared yet.
func Preset[T any](p *Pointer[T], v *T) { p.replace(v) }

// A word is an atomic. One thread runs at a time, so each operation is a
// scheduling point followed by a plain access.
type word[T comparable] struct {
	object explore.Object
	value  T
}

func (w *word[T]) Load() T {
	explore.Step("Load")
	w.object.Read()
	return w.value
}

func (w *word[T]) Store(v T) {
	explore.Step("Store")
	w.replace(v)
}

func (w *word[T]) Swap(v T) T {
	explore.Step("Swap")
	return w.replace(v)
}

func (w *word[T]) CompareAndSwap(old, v T) bool {
	explore.Step("CompareAndSwap")
	if w.value != old {
		w.object.Read()
		return false
	}
	w.replace(v)
	return true
}

func (w *word[T]) replace(v T) (old T) {
	w.object.Write()
	old, w.value = w.value, v
	return old
}

type integer[T int32 | int64 | uint32 | uint64] struct{ word[T] }

func (i *integer[T]) Add(delta T) T {
	explore.Step("Add")
	return i.replace(i.value+delta) + delta
}

func (i *integer[T]) And(mask T) T {
	explore.Step("And")
	return i.replace(i.value & mask)
}

func (i *integer[T]) Or(mask T) T {
	explore.Step("Or")
	return i.replace(i.value | mask)
}
