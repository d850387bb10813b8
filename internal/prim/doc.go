// Package prim names every way in which pilfer's concurrent code synchronizes:
// atomics, locks, goroutines, parking, spinning, timers and the clock.
//
// In a normal build each name is the standard library's own, or inlines to it.
// Under the build tag pilfer_explore each is a scheduling point of the
// interleaving explorer, which so runs the production code unchanged.
//
// The other build tags are constants here, so that what a tag switches off is
// still type-checked, and costs nothing.
package prim

// LineSize is the distance kept between words that different CPUs write. It is
// two 64-byte lines, because x86 prefetches lines in pairs and Apple's arm64
// lines are 128 bytes.
const LineSize = 128

// Pad keeps the fields before it and after it off each other's cache lines.
type Pad [LineSize]byte
