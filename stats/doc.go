// Package stats describes what a runtime is doing: how many tasks wait, run, fail or
// are refused, how long they take, and whose they are.
//
// A runtime's Stats method returns a [Snapshot], which prints as tables and marshals to
// JSON. Package web serves it as a live page and as health checks, and packages prom
// and otel export it to Prometheus and OpenTelemetry.
//
// [Counter] is a building block for a program's own statistics.
package stats
