//go:build !pilfer_nostats

package build

// Stats reports whether the hot paths keep statistics. The tag pilfer_nostats
// exists only so that the benchmark can measure what they cost.
const Stats = true
