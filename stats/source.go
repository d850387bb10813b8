package stats

// A Source is what the exporters and the HTTP handlers read. A *runtime.Runtime is
// one. A program can wrap it in a Source of its own to adjust what they see, for
// instance to report that it is closing before it shuts the runtime down.
type Source interface {
	// Stats returns the present state. It may be called concurrently.
	Stats() Snapshot
}
