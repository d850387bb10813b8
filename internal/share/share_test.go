package share

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A rig is one slot that serves a Pool. A class's Value is how long its tasks take.
type rig struct {
	Pool[time.Duration]
	meter Meter
	now   time.Duration
}

type class = Class[time.Duration]

func (r *rig) add(weight int, task time.Duration) *class {
	c := new(class)
	r.Init(c, task, weight, nil)
	r.Set(c, true)
	return c
}

func (r *rig) runOne() *class { return r.run(r.Lowest()) }

func (r *rig) run(c *class) *class {
	r.meter.Switch(&c.Account, r.now)
	r.now += c.Value
	r.meter.Switch(nil, r.now)
	return c
}

func (r *rig) runFor(d time.Duration) {
	for end := r.now + d; r.now < end; {
		r.runOne()
	}
}

func TestBusyClassesShareTimeByWeightHoweverLongTheirTasks(t *testing.T) {
	const longest = time.Millisecond
	rapid.Check(t, func(t *rapid.T) {
		var r rig
		var classes []*class
		for range rapid.IntRange(2, 8).Draw(t, "classes") {
			task := time.Duration(rapid.IntRange(20, 1000).Draw(t, "µs")) * time.Microsecond
			classes = append(classes, r.add(rapid.IntRange(1, 20).Draw(t, "weight"), task))
		}
		r.runFor(200 * longest)
		perWeight := func(c *class) float64 { return float64(c.Used()) / float64(c.Weight()) }
		for _, c := range classes {
			require.InDelta(t, perWeight(classes[0]), perWeight(c), 1.02*float64(longest))
		}
	})
}

func TestIdleClassCannotSaveUp(t *testing.T) {
	for name, othersRest := range map[string]bool{"beside a busy class": false, "in an empty Pool": true} {
		var r rig
		steady, sleeper := r.add(1, time.Millisecond), r.add(1, time.Millisecond)
		r.Set(sleeper, false)
		r.runFor(time.Second)
		r.Set(steady, !othersRest)
		r.Set(sleeper, true)
		r.Set(steady, true)
		assert.Same(t, sleeper, r.Lowest(), "%s: it goes first", name)
		r.runFor(100 * time.Millisecond)
		assert.InDelta(t, 50*time.Millisecond, sleeper.Used(), float64(time.Millisecond), name)
	}
}

// The short class has one task at a time, and gets the next while the last still runs.
func TestClassWhoseTasksFollowEachOtherKeepsWhatItIsOwedButNoMore(t *testing.T) {
	var r rig
	long, short := r.add(1, 20*time.Millisecond), r.add(1, time.Millisecond)
	for r.now < time.Second {
		c := r.Lowest()
		r.Set(c, c == long)
		r.meter.Switch(&c.Account, r.now)
		r.now += c.Value
		r.Set(c, true)
		r.meter.Switch(nil, r.now)
	}
	assert.InDelta(t, long.Used(), short.Used(), float64(long.Value))

	r.Set(short, false)
	var elsewhere Meter
	elsewhere.Switch(&short.Account, 0)
	r.runFor(time.Minute)
	r.Set(short, true)
	assert.LessOrEqual(t, -Compare(&short.Account, &long.Account), int64(long.Value)+2)
}

func TestRestDoesNotClearADebt(t *testing.T) {
	var r rig
	greedy := r.add(1, 100*time.Millisecond)
	modest := r.add(1, time.Millisecond)
	for range 1000 {
		r.Set(greedy, false)
		r.Set(greedy, true)
		r.runOne()
	}
	assert.InDelta(t, modest.Used(), greedy.Used(), float64(greedy.Value))
}

func TestStreamOfNewcomersStarvesNobody(t *testing.T) {
	for _, waiting := range []int{1, 8} {
		var r rig
		steady := r.add(1, time.Millisecond)
		for r.now < time.Second {
			for r.Len() <= waiting {
				r.add(1, time.Millisecond)
			}
			c := r.Lowest()
			r.Set(c, c == steady) // a newcomer has one task
			r.run(c)
		}
		assert.InEpsilon(t, time.Second/time.Duration(waiting+1), steady.Used(), 0.4, "beside %d at a time, which win ties", waiting)
	}
}

func TestWeightsHoldWhereTheClockStandsStill(t *testing.T) {
	var r rig
	heavy, starts := r.add(4, 0), 0
	r.add(1, 0)
	for range 1000 {
		if r.runOne() == heavy {
			starts++
		}
	}
	assert.InDelta(t, 800, starts, 4)
}

func TestLowestIsTheBusyClassThatIsFurthestBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p Pool[int]
		classes, busy := make([]Class[int], 12), map[*Class[int]]bool{}
		for i := range classes {
			p.Init(&classes[i], i, 1, nil)
		}
		anyClass := func(t *rapid.T) *Class[int] { return &classes[rapid.IntRange(0, len(classes)-1).Draw(t, "class")] }
		t.Repeat(map[string]func(*rapid.T){
			"wake":   func(t *rapid.T) { c := anyClass(t); p.Set(c, true); busy[c] = true },
			"rest":   func(t *rapid.T) { c := anyClass(t); p.Set(c, false); delete(busy, c) },
			"weigh":  func(t *rapid.T) { anyClass(t).SetWeight(rapid.IntRange(1, 9).Draw(t, "weight")) },
			"charge": func(t *rapid.T) { anyClass(t).charge(time.Duration(rapid.IntRange(1, 1000).Draw(t, "ns"))) },
			"ask": func(t *rapid.T) {
				all, lowest := slices.Collect(p.All), p.Lowest()
				require.Equal(t, len(busy) > 0, busy[lowest])
				require.Len(t, all, len(busy))
				require.True(t, lowest == nil || lowest == all[0])
				for c := range busy {
					require.LessOrEqual(t, lowest.virtual.Load(), c.virtual.Load())
				}
			},
		})
		for c := range busy {
			p.Set(c, false)
		}
		require.Zero(t, p.clock.weights.Load())
	})
}

func TestPoolForgetsACrowd(t *testing.T) {
	var r rig
	for range 10_000 {
		r.add(1, 0)
	}
	for r.Len() > 0 {
		r.Set(r.Lowest(), false)
	}
	assert.LessOrEqual(t, cap(r.heap), 64)
}

func TestAccountsOfDifferentPoolsCompareByTheirParents(t *testing.T) {
	var top, left, right rig
	a, b := top.add(1, 0), top.add(1, 0)
	var inA, alsoInA, inB class
	left.Init(&inA, 0, 1, &a.Account)
	left.Init(&alsoInA, 0, 1, &a.Account)
	right.Init(&inB, 0, 1, &b.Account)
	inA.charge(time.Second)

	assert.Equal(t, time.Second, a.Used())
	assert.Negative(t, Compare(&alsoInA.Account, &inA.Account))
	assert.Positive(t, Compare(&alsoInA.Account, &inB.Account))
	assert.Zero(t, Compare(&inA.Account, &inA.Account))
	assert.Zero(t, Compare(&inA.Account, nil))
	assert.Zero(t, Compare(&a.Account, &new(rig).add(1, 0).Account), "they do not compete")
}

func TestMeterChargesEachMomentOnce(t *testing.T) {
	var r rig
	a, b := r.add(1, 0), r.add(1, 0)
	r.meter.Switch(&a.Account, time.Second)
	r.meter.ChargeUpTo(3 * time.Second)
	assert.Equal(t, 2*time.Second, a.Used(), "while it runs")
	r.meter.ChargeUpTo(2 * time.Second) // by somebody who read the clock earlier
	r.meter.Switch(&b.Account, 4*time.Second)
	r.meter.Switch(nil, 5*time.Second)
	r.meter.ChargeUpTo(time.Hour)
	assert.Equal(t, []time.Duration{3 * time.Second, time.Second}, []time.Duration{a.Used(), b.Used()})
}
