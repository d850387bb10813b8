// Package otel reports a runtime to OpenTelemetry. [Around] gives a hook that
// makes a span and two measurements of each attempt of a task, and [Observe]
// reports the counters and gauges of the runtime's snapshot.
//
// The package uses OpenTelemetry's API alone. The program sets up the SDK.
//
// A name that is not valid UTF-8, or that starts with a double quote, appears as
// a quoted Go string, so that names that differ always give attributes that differ.
package otel
