package main

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"

	pilfer "github.com/pilfer/pilfer/runtime"
)

func TestCountAgreesWithAPrimalityTest(t *testing.T) {
	for _, s := range []span{{0, 0}, {0, 1}, {0, 2}, {0, 3}, {1, 50}, {49, 50}, {97, 98}, {maxBound - 1000, maxBound}} {
		var want int64
		for n := s.Lo; n < s.Hi; n++ {
			if big.NewInt(n).ProbablyPrime(0) { // exact below 2^64
				want++
			}
		}
		pilfer.Do(func(w *pilfer.Worker) {
			got, err := countPrimes(w, s)
			assert.NoError(t, err)
			assert.Equal(t, want, got, s)
		})
	}
}

func TestDivideLeavesNoGapAndNoEmptySpan(t *testing.T) {
	assert.Equal(t, []span{{0, 3}, {3, 6}, {6, 10}}, divide(10, 3))
	assert.Equal(t, []span{{0, 1}, {1, 2}}, divide(2, 100))
}
