// Package stats holds what a runtime reports about itself: the [Snapshot] that
// its Stats method returns, the [Histogram] values in it, and a [Counter] that
// is safe from false sharing.
//
// A Snapshot prints as a table and marshals to JSON. Packages prom and otel export
// it to Prometheus and OpenTelemetry, and package web serves health checks and a
// live page.
package stats
