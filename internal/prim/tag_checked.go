//go:build race && !pilfer_unchecked

package prim

// Checked reports whether each use of a Worker is checked for misuse.
const Checked = true
