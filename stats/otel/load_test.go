//go:build !pilfer_nostats

package otel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/internal/exporttest"
)

func TestNoDeltaIsNegativeUnderLoad(t *testing.T) {
	load := exporttest.New(t, runtime.Fair)
	load.ReuseNames = true
	s, _ := observeDeltas(t, load.Runtime)

	sums := map[string]float64{} // of the deltas, outside the queues that come and go
	load.Run(t, func() {
		var data metricdata.ResourceMetrics
		require.NoError(t, s.reader.Collect(t.Context(), &data))
		for _, m := range data.ScopeMetrics[0].Metrics {
			if sum, ok := m.Data.(metricdata.Sum[float64]); ok && sum.IsMonotonic {
				for _, p := range sum.DataPoints {
					require.GreaterOrEqual(t, p.Value, 0.0, "%s %s", m.Name, p.Attributes.Encoded(attribute.DefaultEncoder()))
					if queue, ok := p.Attributes.Value("pilfer.queue"); !ok || queue.AsString() == "default" {
						sums[m.Name] += p.Value
					}
				}
			}
		}
	})

	// A dip in a snapshot's counter would pass for a restart, and show here as too much.
	end := load.Runtime.Stats()
	q := end.Queues[0]
	require.Positive(t, q.Completed)
	assert.EqualValues(t, q.Completed, sums["pilfer.tasks.completed"])
	assert.EqualValues(t, q.Rejected, sums["pilfer.tasks.rejected"])
	assert.EqualValues(t, end.Forks, sums["pilfer.forks"])
	assert.Positive(t, sums["pilfer.tenant.time"])
	assert.LessOrEqual(t, sums["pilfer.tenant.rejected"], float64(q.Rejected))
}
