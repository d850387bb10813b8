//go:build pilfer_explore

package job

// The explorer replays schedules, so the steps of making this must not be part of the first alone.
var _ = noContext()
