package stats_test

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/metrics"
	"github.com/pilfer/pilfer/stats"
)

func histogramOf(ds ...time.Duration) stats.Histogram {
	var r metrics.Recorder
	for _, d := range ds {
		r.Record(d, 1)
	}
	return metrics.Sum(&r)
}

func TestQuantileInterpolatesWithinABucket(t *testing.T) {
	h := stats.Histogram{Count: 40, Buckets: []stats.Bucket{
		{Min: 100, Max: 200, Count: 10},
		{Min: 1000, Max: 1300, Count: 30},
	}}
	for _, tc := range []struct {
		q    float64
		want time.Duration
	}{
		{math.Inf(-1), 100}, {0, 100}, {0.125, 150}, {0.25, 200},
		{0.5, 1100}, {1, 1300}, {7, 1300}, {math.Inf(1), 1300}, {math.NaN(), 0},
	} {
		assert.Equal(t, tc.want, h.Quantile(tc.q), "q = %v", tc.q)
	}
}

func TestEmptyHistogramAnswersZero(t *testing.T) {
	assert.Zero(t, stats.Histogram{}.Quantile(0.5))
	assert.Zero(t, stats.Histogram{}.Mean())
}

func TestLongestDurationDoesNotOverflow(t *testing.T) {
	h := histogramOf(math.MaxInt64, math.MaxInt64)
	assert.InEpsilon(t, float64(math.MaxInt64), float64(h.Mean()), 1e-9)
	assert.Equal(t, time.Duration(math.MaxInt64), h.Quantile(1))
	assert.Positive(t, h.Quantile(math.Nextafter(1, 0)))
}

func TestSnapshotSurvivesJSON(t *testing.T) {
	want := busySnapshot()
	want.RunTime = histogramOf(0, 3, time.Millisecond, 5*time.Hour, math.MaxInt64)
	text, err := json.Marshal(want)
	require.NoError(t, err)
	var got stats.Snapshot
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Equal(t, want, got)
}
