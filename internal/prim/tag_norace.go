//go:build !race

package prim

// Race reports whether the race detector is on.
const Race = false
