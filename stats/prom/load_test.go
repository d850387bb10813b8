//go:build !pilfer_nostats

package prom_test

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats/internal/exporttest"
	"github.com/pilfer/pilfer/stats/prom"
)

// Prometheus takes a fall for a restart from zero, so one fall adds the whole count to a rate.
func TestNoCounterFallsUnderLoad(t *testing.T) {
	for _, policy := range []runtime.Policy{runtime.Weighted, runtime.Fair} {
		t.Run(policy.String(), func(t *testing.T) {
			load := exporttest.New(t, policy)
			registry := prometheus.NewPedanticRegistry()
			registry.MustRegister(collector(t, prom.Config{}, load.Runtime))

			type series struct {
				name, labels string
				part         int // of a histogram
			}
			last, rose := map[series]float64{}, map[string]bool{}
			load.Run(t, func() {
				families, err := registry.Gather()
				require.NoError(t, err)
				for _, f := range families {
					for _, m := range f.GetMetric() {
						var values []float64
						if c := m.GetCounter(); c != nil {
							values = append(values, c.GetValue())
						} else if h := m.GetHistogram(); h != nil {
							values = append(values, h.GetSampleSum(), float64(h.GetSampleCount()))
							for _, b := range h.GetBucket() {
								values = append(values, float64(b.GetCumulativeCount()))
							}
						}
						labels := ""
						for _, l := range m.GetLabel() {
							labels += fmt.Sprintf("%s=%s ", l.GetName(), l.GetValue())
						}
						for part, value := range values {
							s := series{f.GetName(), labels, part}
							require.GreaterOrEqual(t, value, last[s], s)
							last[s], rose[s.name] = value, rose[s.name] || value > last[s]
						}
					}
				}
			})
			for _, name := range []string{"tasks_completed", "tasks_rejected", "tasks_panicked", "tenant_time_seconds", "tenant_tasks_submitted", "forks"} {
				assert.True(t, rose["pilfer_"+name+"_total"], "the load did not move %s", name)
			}
		})
	}
}
