package parallel

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOwnerAndThiefShareASpanExactly(t *testing.T) {
	for round := range 3000 {
		const length = 64
		lo, step := math.MaxInt-length, 1+round%5 // at the top, where a claim could overflow
		s := &span{lo: lo, hi: lo + length, limit: new(limit)}

		var thief sync.WaitGroup
		started := make(chan struct{})
		takenFrom := s.hi
		thief.Go(func() {
			close(started)
			for lo, hi := s.split(); lo < hi; lo, hi = s.split() {
				assert.Equal(t, takenFrom, hi)
				takenFrom = lo
			}
		})
		<-started
		claimedTo := lo
		for got, _ := s.claim(step); got > 0; got, _ = s.claim(step) {
			claimedTo += got
		}
		thief.Wait()
		require.Equal(t, claimedTo, takenFrom)
	}
}

func TestTilesAreSmallAndCloseToSquare(t *testing.T) {
	for grid, want := range map[[2]int][2]int{
		{10, 10}:                   {1, 1},
		{256, 256}:                 {16, 16},
		{4096, 4096}:               {32, 64},
		{3, 1 << 20}:               {3, 512},
		{1 << 20, 1}:               {2048, 1},
		{math.MaxInt, math.MaxInt}: {32, 64},
	} {
		height, width := tileShape(grid[0], grid[1])
		assert.Equal(t, want, [2]int{height, width}, grid)
	}
}
