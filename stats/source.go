package stats

// A Source is what the exporters read. A *runtime.Runtime is one.
type Source interface {
	// Stats returns the present state. It may be called concurrently.
	Stats() Snapshot
}
