package otel_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/stats/otel"
)

// observeDeltas returns two readers of src, both with delta temporality for counters.
func observeDeltas(t *testing.T, src stats.Source) (a, b *sdk) {
	deltas := sdkmetric.WithTemporalitySelector(sdkmetric.DeltaTemporalitySelector)
	a, b = &sdk{t: t, reader: sdkmetric.NewManualReader(deltas)}, &sdk{t: t, reader: sdkmetric.NewManualReader(deltas)}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(a.reader), sdkmetric.WithReader(b.reader))
	_, err := otel.Observe(otel.Config{MeterProvider: provider}, src)
	require.NoError(t, err)
	return a, b
}

func TestDeltasAddUpWhenATenantLeavesOrStartsAgain(t *testing.T) {
	const attributes = "{pilfer.queue=,pilfer.runtime=,pilfer.tenant=acme}"
	src := new(fake)
	often, seldom := observeDeltas(t, src)
	acme := func(submitted, rejected uint64) []stats.Tenant {
		return []stats.Tenant{{Name: "acme", Submitted: submitted, Rejected: rejected}}
	}
	deltas := func(s *sdk) [2]float64 {
		all := s.collect()
		return [2]float64{all["pilfer.tenant.submitted"+attributes], all["pilfer.tenant.rejected"+attributes]}
	}

	src.Tenants = acme(50, 1)
	assert.Equal(t, [2]float64{50, 1}, deltas(seldom))
	for _, step := range []struct {
		what    string
		tenants []stats.Tenant
		want    [2]float64
	}{
		{"first seen", acme(50, 1), [2]float64{50, 1}},
		{"off the list", nil, [2]float64{0, 0}},
		{"back on it", acme(60, 1), [2]float64{10, 0}},
		{"forgotten between two collections", acme(3, 4), [2]float64{3, 4}},
		{"forgotten", nil, [2]float64{0, 0}},
		{"known anew", acme(2, 0), [2]float64{2, 0}},
	} {
		src.Tenants = step.tenants
		assert.Equal(t, step.want, deltas(often), step.what)
	}
	assert.Equal(t, [2]float64{15, 4}, deltas(seldom))
}

func TestQueueMadeAnewGivesNoNegativeDelta(t *testing.T) {
	src := new(fake)
	s, _ := observeDeltas(t, src)
	for _, completed := range []uint64{900, 7} {
		src.Queues = []stats.Queue{{Name: "mail", Completed: completed}}
		assert.EqualValues(t, completed, s.collect()["pilfer.tasks.completed{pilfer.queue=mail,pilfer.runtime=}"])
	}
}

func TestNamesThatHaveGoneLeaveFewSeriesAndThenNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const countersOfATenant = 4
		src := new(fake)
		s, _ := observeDeltas(t, src)
		before := len(s.collect())
		for i := range 150 {
			src.Tenants = []stats.Tenant{{Name: fmt.Sprint(i), Time: time.Second}}
			s.collect()
			time.Sleep(time.Millisecond)
		}
		src.Tenants = nil
		left := s.collect()
		assert.Len(t, left, before+100*countersOfATenant)
		assert.Contains(t, left, "pilfer.tenant.time{pilfer.queue=,pilfer.runtime=,pilfer.tenant=50}")
		time.Sleep(5 * time.Minute)
		assert.Len(t, s.collect(), before)
	})
}
