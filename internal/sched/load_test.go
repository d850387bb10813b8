//go:build !pilfer_explore

package sched

import (
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCollectorWatchRecoversFromAnExtraPause(t *testing.T) {
	var c collectorWatch
	now := time.Now()
	for i, look := range []struct {
		after   time.Duration
		surplus int
		marking bool
	}{
		{0, 0, false}, {0, 1, true}, {time.Hour, 0, false},
		{0, 1, true}, {longestMarking, 1, false}, {0, 2, true}, {0, 1, false}, // a cycle has left a pause
		{0, 2, true}, {longestMarking, 2, false}, {0, 1, false}, {0, 2, true}, // marking has taken long
		{time.Hour, 2, true}, // two looks have each met a cycle
	} {
		now = now.Add(look.after)
		assert.Equal(t, look.marking, c.marking(look.surplus, func() time.Time { return now }), "look %d", i)
	}
}

func TestGoCountsTwoPausesForACollection(t *testing.T) {
	s, marking := idleScheduler(t), 0
	for range 20 {
		// A cycle that takes an extra pause, here or in an earlier test, must not count against the next.
		pausing.Lock()
		collector = collectorWatch{normal: math.MaxInt}
		pausing.Unlock()
		s.readLoad() // takes the present surplus for normal

		runtime.GC()
		if s.readLoad().marking {
			marking++
		}
	}
	assert.Less(t, marking, 10)
}
