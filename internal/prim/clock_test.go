package prim

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestClockCountsFromItsCreation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		c := NewClock()
		assert.Zero(t, c.Now())
		time.Sleep(time.Minute)
		assert.Equal(t, time.Minute, c.Now())
		assert.WithinDuration(t, time.Now(), c.Time(c.Now()), 0)
	})
}

func TestClockIsFakeOnlyInABubble(t *testing.T) {
	outside := NewClock()
	assert.False(t, outside.Fake())
	synctest.Test(t, func(t *testing.T) {
		inside := NewClock()
		assert.True(t, inside.Fake())
	})
}
