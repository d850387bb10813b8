package sched

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFrequentStealsRaiseTheThresholdToABound(t *testing.T) {
	for parallel, want := range map[int]int{1: 8, 2: 8, 4: 16, 32: 68, 4096: 68} {
		var o Offering
		for range 1000 {
			o.Offered()
			o.Stole(parallel)
		}
		assert.Equal(t, want, o.Threshold(), "%d workers", parallel)
	}
}

func TestRareStealsLeaveTheThresholdAlone(t *testing.T) {
	var o Offering
	for range 1000 {
		o.Stole(128)
		require.Equal(t, Keep, o.Threshold())
		for range stealCredit {
			o.Offered()
		}
	}
}

func TestOffersBringTheThresholdBackAndReportEachChange(t *testing.T) {
	const steals = 100
	var o Offering
	for range steals {
		o.Stole(128)
	}
	require.Greater(t, o.Threshold(), Keep)
	for range steals * stealCredit {
		before, changed := o.Threshold(), o.Offered()
		require.Equal(t, o.Threshold() != before, changed)
	}
	assert.Equal(t, Keep, o.Threshold())
	assert.False(t, o.Offered())
}

// assertUniform checks that draw spreads over [0, n) within five standard deviations.
func assertUniform(t *testing.T, n int, draw func() int) {
	t.Helper()
	const each = 2500
	counts := make([]int, n)
	for range n * each {
		counts[draw()]++
	}
	for value, count := range counts {
		assert.InDelta(t, each, count, 250, "%d of %d", value, n)
	}
}

func TestVictimsAreUniform(t *testing.T) {
	for seed, n := range []int{1, 2, 3, 9, 33} {
		v := NewVictims(uint64(seed))
		assertUniform(t, n, func() int { return v.First(n) })
	}
}

func TestNeighbouringWorkersChooseIndependently(t *testing.T) {
	const n = 4
	a, b := NewVictims(1), NewVictims(2)
	assertUniform(t, n*n, func() int { return a.First(n)*n + b.First(n) })
}
