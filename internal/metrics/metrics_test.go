package metrics

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTopMatchesAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 5).Draw(t, "size")
		top := NewTop[int](size)
		var all []timed[int]
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, d := range rapid.SliceOf(rapid.Int64Range(-5, 20)).Draw(t, "times") {
					top.Add(len(all), time.Duration(d))
					all = append(all, timed[int]{time.Duration(d), len(all)})
					require.LessOrEqual(t, len(top.items), size)
				}
			},
			"read": func(t *rapid.T) {
				var got []timed[int]
				for item, d := range top.All {
					got = append(got, timed[int]{d, item})
				}
				slices.SortStableFunc(all, func(a, b timed[int]) int { return cmp.Compare(b.time, a.time) })
				require.Equal(t, all[:min(size, len(all))], got)
			},
		})
	})
}

func TestStampGivesItsAgeAtAnyUptimeWithAnyTag(t *testing.T) {
	const day, wrap = 24 * time.Hour, 1 << (64 - timeShift)
	rapid.Check(t, func(t *rapid.T) {
		at := time.Duration(rapid.OneOf(rapid.Int64Range(0, math.MaxInt64/2), rapid.Int64Range(wrap-9, wrap+9)).Draw(t, "at"))
		age := time.Duration(rapid.Int64Range(int64(-time.Second), int64(100*day)).Draw(t, "age"))
		tag := Stamp(rapid.IntRange(0, 1<<TagBits-1).Draw(t, "tag"))
		plain, sample := StampAt(at)|tag, new(Queue).Sample(0, at)|tag
		require.Equal(t, age, plain.Age(at+age))
		require.Equal(t, age, sample.Age(at+age))
		require.False(t, plain.Sampled())
		require.True(t, sample.Sampled())
	})
}

func TestSamplesThinOutAndStandForTheRest(t *testing.T) {
	if !sampling {
		t.Skip("this build takes no samples")
	}
	const tasks = 100_000
	var q Queue
	var now time.Duration
	for _, gap := range []time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond} {
		var samples, weight uint64
		for position := range uint64(tasks) {
			if now += gap; q.IsSample(position) {
				samples, weight = samples+1, weight+q.Sample(position, now).weight()
			}
		}
		assert.InEpsilon(t, tasks, weight, 0.05, "%v apart", gap)
		aimedAt := min(max(float64(tasks*gap/sampleEvery), tasks>>maxSampleShift), tasks)
		assert.InEpsilon(t, aimedAt, samples, 0.5, "%v apart", gap)
	}
}

func TestSamplesStandForTheRestWhileTheirRateChanges(t *testing.T) {
	if !sampling {
		t.Skip("this build takes no samples")
	}
	const tasks = 1_000_000
	var q Queue
	var now time.Duration
	var weight uint64
	random := rand.New(rand.NewPCG(1, 2))
	for position := range uint64(tasks) {
		if now += time.Duration(random.ExpFloat64() * float64(2500*time.Nanosecond)); q.IsSample(position) {
			weight += q.Sample(position, now).weight()
		}
	}
	assert.InEpsilon(t, tasks, weight, 0.01)
}
