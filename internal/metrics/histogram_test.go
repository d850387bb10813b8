package metrics

import (
	"math"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/stats"
)

func TestBucketsCoverEveryDurationOnce(t *testing.T) {
	for i := range rows * columns {
		first, last := longest(i-1)+1, longest(i)
		require.LessOrEqual(t, first, last)
		require.Equal(t, i, index(first))
		require.Equal(t, i, index(last))
		require.LessOrEqual(t, last-first, max(first/4, 1), "width of bucket %d", i)
	}
	assert.Equal(t, time.Duration(math.MaxInt64), longest(rows*columns-1))
}

func TestPowersOfTwoEndTheirBuckets(t *testing.T) {
	for shift := range 63 {
		d := time.Duration(1) << shift
		assert.Equal(t, d, longest(index(d)))
	}
}

func TestQuantilesAreWithinAQuarterAtAnyScale(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Int64Range(4, int64(100*time.Hour)), 1, 200).Draw(t, "values")
		q := rapid.Float64Range(0, 1).Draw(t, "q")
		var rs [2]Recorder
		for i, v := range values {
			rs[i%2].Record(time.Duration(v), 1)
		}
		slices.Sort(values)
		exact := values[max(int(math.Ceil(q*float64(len(values))))-1, 0)]
		require.InEpsilon(t, exact, int64(Sum(&rs[0], &rs[1]).Quantile(q)), 0.25)
	})
}

func TestSumAddsWeightsAcrossRecorders(t *testing.T) {
	var a, b, empty Recorder
	a.Record(1000, 64)
	b.Record(1024, 1)
	b.Record(-5, 2)
	assert.Equal(t, stats.Histogram{Count: 67, Sum: 65024e-9, Buckets: []stats.Bucket{
		{Min: 0, Max: 1, Count: 2},
		{Min: 897, Max: 1024, Count: 65},
	}}, Sum(&a, &empty, &b))
	assert.Zero(t, Sum(&empty))
	assert.Zero(t, Sum())
}

func TestTotalOutgrowsADuration(t *testing.T) {
	var r Recorder
	r.Record(time.Hour, 1e9)
	assert.Equal(t, time.Hour, Sum(&r).Mean())
}

func TestConcurrentRecordsAreAllCounted(t *testing.T) {
	var r Recorder
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			var last stats.Histogram
			for d := range time.Duration(1000) {
				r.Record(d, 1)
				h := Sum(&r)
				assert.Greater(t, h.Count, last.Count)
				assert.GreaterOrEqual(t, h.Sum, last.Sum)
				last = h
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 4000, Sum(&r).Count)
	assert.InEpsilon(t, 4*499500e-9, Sum(&r).Sum, 1e-12)
}

func TestRecorderIsSmallAndCheap(t *testing.T) {
	var r Recorder
	assert.LessOrEqual(t, int(unsafe.Sizeof(r)), 2048)
	assert.Zero(t, testing.AllocsPerRun(10, func() { Sum(&r) }))
	assert.Zero(t, testing.AllocsPerRun(10, func() { r.Record(time.Second, 1) }))
	assert.EqualValues(t, 1, testing.AllocsPerRun(10, func() { Sum(&r, &r) }))
}

func TestAbsorbingIsRecordingAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var whole Recorder
		var parts [2]Recorder
		for _, d := range rapid.SliceOfN(rapid.Int64Range(0, 1<<40), 0, 50).Draw(t, "durations") {
			whole.Record(time.Duration(d), 3)
			parts[rapid.IntRange(0, 1).Draw(t, "part")].Record(time.Duration(d), 3)
		}
		absorbed := Sum(&parts[1])
		parts[0].Absorb(&parts[1])
		require.Equal(t, Sum(&whole), Sum(&parts[0]))
		require.Equal(t, absorbed, Sum(&parts[1]))
	})
}
