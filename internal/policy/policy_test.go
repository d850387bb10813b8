package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWorkerIsEagerForAWhileAfterEachSteal(t *testing.T) {
	var o Offering
	assert.False(t, o.Offered())
	assert.Equal(t, Keep, o.Threshold())

	o.Stole(4)
	o.Offered()
	o.Stole(4) // starts the count again
	for range 3*EagerForks - 1 {
		require.False(t, o.Offered())
		require.Equal(t, Unlimited, o.Threshold())
	}
	assert.True(t, o.Offered(), "the change is reported")
	assert.Equal(t, Keep, o.Threshold())
	assert.False(t, o.Offered(), "and only once")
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
