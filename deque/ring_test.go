package deque

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCapacityOutOfRangeIsRefused(t *testing.T) {
	for _, capacity := range []int{0, -1, math.MinInt, math.MaxInt, maxRingBytes/16 + 1} {
		_, err := NewRing[uint64](capacity)
		assert.ErrorContains(t, err, "outside the range 1 to 67108864")
		_, err = NewQueue[uint64](capacity)
		assert.ErrorContains(t, err, "deque: capacity")
	}
	_, err := NewRing[[1 << 20]byte](1024)
	assert.EqualError(t, err, "deque: capacity 1024 is outside the range 1 to 1023")
}

func TestRingHoldsExactlyItsCapacity(t *testing.T) {
	for _, capacity := range []int{1, 2, 3, 7, 8, 9, 1000} {
		r := mustRing[struct{}](capacity)
		assert.Equal(t, capacity, r.Cap())
		assert.Equal(t, capacity, r.TryPushBatch(make([]struct{}, capacity+1)))
		assert.False(t, r.TryPush(struct{}{}))
		assert.Equal(t, capacity, r.Len())
	}
}

func TestRingLetsGoOfPoppedValues(t *testing.T) {
	for name, pop := range map[string]func(*Ring[*payload]){
		"one":   func(r *Ring[*payload]) { r.TryPop() },
		"batch": func(r *Ring[*payload]) { r.TryPopBatch(make([]*payload, 2)) },
	} {
		r := mustRing[*payload](4)
		value, collected := watched()
		r.TryPush(value)
		require.False(t, collected(), name)
		pop(r)
		assert.True(t, collected(), name)
		runtime.KeepAlive(r)
	}
}

func TestRingDoesNotAllocate(t *testing.T) {
	r := mustRing[[4]int](3)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		var buf [4][4]int
		r.TryPush(buf[0])
		r.TryPushBatch(buf[:])
		r.TryPop()
		r.TryPopBatch(buf[:])
	}))
}
