//go:build !race || pilfer_unchecked

package prim

// Checked reports whether each use of a Worker is checked for misuse, as it is
// under the race detector. The checks keep Split off its fast path, so the tag
// pilfer_unchecked drops them, to let the detector see the code that users run.
const Checked = false
