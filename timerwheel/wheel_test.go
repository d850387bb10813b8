package timerwheel

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNextIsTheEarliestDeadline(t *testing.T) {
	var (
		w       Wheel[int]
		entries [5]Entry[int]
	)
	ticks := []uint64{3, 5000, 5001, 1<<40 + 7, never}
	for i := range entries {
		w.Schedule(&entries[i], ticks[i])
	}
	for i, want := range ticks {
		next, ok := w.Next()
		require.True(t, ok)
		require.Equal(t, want, next)
		require.Same(t, &entries[i], w.Pop(next))
	}
	_, ok := w.Next()
	assert.False(t, ok)
}

func TestCancelFindsAnEntryOnEveryLevel(t *testing.T) {
	const tick = never - 1 // has to visit each level
	for moves := range upperLevels + 1 {
		var (
			w Wheel[int]
			e Entry[int]
		)
		w.Schedule(&e, tick)
		for i := range moves {
			from, low := e.block.slot, bottomBits+(upperLevels-1-i)*upperBits
			require.Nil(t, w.Pop(uint64(tick)>>low<<low))
			require.Less(t, e.block.slot, from)
		}
		assert.True(t, w.Cancel(&e))
		assert.False(t, w.Cancel(&e))
		assert.Nil(t, w.Pop(never))
	}
}

func TestMisusedEntryPanics(t *testing.T) {
	var (
		w, other Wheel[int]
		e        Entry[int]
	)
	w.Schedule(&e, 1)
	clone := e
	assert.PanicsWithValue(t, misusedEntry, func() { other.Schedule(&e, 1) })
	assert.PanicsWithValue(t, misusedEntry, func() { other.Cancel(&e) })
	assert.PanicsWithValue(t, misusedEntry, func() { w.Cancel(&clone) })
	assert.Same(t, &e, w.Pop(1), "the wheel is unharmed")

	other.Schedule(&e, 1)
	e = Entry[int]{}
	assert.PanicsWithValue(t, misusedEntry, func() { other.Pop(1) })
}

func TestSteadyWheelDoesNotAllocate(t *testing.T) {
	var w Wheel[int]
	entries := make([]Entry[int], 10_000)
	for i := range entries {
		w.Schedule(&entries[i], uint64(i%100))
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		for range entries {
			w.Schedule(w.Pop(never), w.Now()+100)
		}
	}))
}

func TestEmptiedWheelKeepsFewBlocks(t *testing.T) {
	var w Wheel[int]
	for i := range 100 * maxSpareBlocks {
		w.Schedule(new(Entry[int]), uint64(i))
	}
	for w.Len() > 0 {
		w.Pop(never)
	}
	kept := 0
	for b := w.spare; b != nil; b = b.next {
		kept++
	}
	assert.Equal(t, maxSpareBlocks, kept)
}

func TestTimerAndBlockStayInTheirSizeClasses(t *testing.T) {
	assert.LessOrEqual(t, unsafe.Sizeof(Timer{}), uintptr(32))
	assert.LessOrEqual(t, unsafe.Sizeof(block[func()]{}), uintptr(512))
}
