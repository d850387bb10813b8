//go:build pilfer_nostats

package prim

// KeepsStats reports whether the hot paths keep statistics. The tag pilfer_nostats
// exists only so that the benchmark can measure what they cost.
const KeepsStats = false
