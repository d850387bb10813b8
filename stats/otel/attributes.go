package otel

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/pilfer/pilfer/stats/internal/export"
)

// scope is the name of the tracer and of the meter.
const scope = "github.com/pilfer/pilfer/stats/otel"

// The first four are the names of pprof labels too.
const (
	keyRuntime   attribute.Key = "pilfer.runtime"
	keyQueue     attribute.Key = "pilfer.queue"
	keyTask      attribute.Key = "pilfer.task"
	keyTenant    attribute.Key = "pilfer.tenant"
	keyID        attribute.Key = "pilfer.id"
	keyPriority  attribute.Key = "pilfer.priority"
	keyAttempt   attribute.Key = "pilfer.attempt"
	keyWait      attribute.Key = "pilfer.wait" // in seconds
	keyOutcome   attribute.Key = "pilfer.outcome"
	keyErrorType attribute.Key = "error.type" // of the semantic conventions
)

// named returns an attribute for a name that a user chose.
func named(key attribute.Key, name string) attribute.KeyValue { return key.String(export.Label(name)) }
