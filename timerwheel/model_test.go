package timerwheel

import (
	"math/bits"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A twin applies each operation to a Wheel and to a sorted list, and compares them.
type twin struct {
	t       require.TestingT
	wheel   Wheel[int]
	entries [3 * blockCells]Entry[int]

	now  uint64
	list []pending // by tick, then by age
}

type pending struct {
	tick uint64
	id   int
}

func newTwin(t require.TestingT) *twin {
	tw := &twin{t: t}
	for id := range tw.entries {
		tw.entries[id].Value = id
	}
	return tw
}

func (tw *twin) forget(id int) bool {
	before := len(tw.list)
	tw.list = slices.DeleteFunc(tw.list, func(p pending) bool { return p.id == id })
	return len(tw.list) < before
}

func (tw *twin) schedule(id int, tick uint64) {
	require.Equal(tw.t, tw.forget(id), tw.wheel.Schedule(&tw.entries[id], tick), "Schedule")
	tick = max(tick, tw.now)
	i := sort.Search(len(tw.list), func(i int) bool { return tw.list[i].tick > tick })
	tw.list = slices.Insert(tw.list, i, pending{tick, id})
}

// crowd schedules entries from id onwards, enough to fill several blocks.
func (tw *twin) crowd(id int, tick uint64) {
	for ; id < len(tw.entries); id++ {
		tw.schedule(id, tick)
	}
}

func (tw *twin) cancel(id int) {
	require.Equal(tw.t, tw.forget(id), tw.wheel.Cancel(&tw.entries[id]), "Cancel")
}

func (tw *twin) pop(now uint64) bool {
	got := tw.wheel.Pop(now)
	now = max(now, tw.now)
	if len(tw.list) == 0 || tw.list[0].tick > now {
		require.Nil(tw.t, got, "early")
		tw.now = now
		if next, ok := tw.wheel.Next(); ok {
			require.Greater(tw.t, next, now, "a caller that sleeps until Next would spin")
		}
		return false
	}
	require.NotNil(tw.t, got, "late")
	require.Equal(tw.t, tw.list[0].id, got.Value, "out of order")
	tw.now, tw.list = tw.list[0].tick, tw.list[1:]
	return true
}

func (tw *twin) drain(now uint64) {
	for tw.pop(now) {
		require.Equal(tw.t, tw.now, tw.wheel.Now())
	}
}

func (tw *twin) check() {
	require.Equal(tw.t, len(tw.list), tw.wheel.Len())
	require.Equal(tw.t, tw.now, tw.wheel.Now())
	next, ok := tw.wheel.Next()
	require.Equal(tw.t, len(tw.list) > 0, ok)
	if ok {
		require.True(tw.t, tw.now <= next && next <= tw.list[0].tick,
			"Next is %d, at %d, with an entry due at %d", next, tw.now, tw.list[0].tick)
	}
}

// finish checks that every entry comes out, and that nothing stays behind.
func (tw *twin) finish() {
	tw.drain(never)
	tw.check()
	require.Zero(tw.t, tw.wheel.occupied)
	for b := tw.wheel.spare; b != nil; b = b.next {
		require.Zero(tw.t, b.cells)
	}
}

// nearBoundary returns the next multiple of 2^bit after now, moved by offset.
// It stops at the last tick.
func nearBoundary(now uint64, bit, offset int) uint64 {
	last := now | (1<<bit - 1)
	if offset < 0 {
		return last - min(last, uint64(-offset-1))
	}
	return after(last, uint64(offset)+1)
}

func after(now, delay uint64) uint64 {
	if sum, carry := bits.Add64(now, delay, 0); carry == 0 {
		return sum
	}
	return never
}

func TestWheelAgreesWithASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tw := newTwin(t)
		id := func(t *rapid.T) int { return rapid.IntRange(0, len(tw.entries)-1).Draw(t, "id") }
		tick := func(t *rapid.T) uint64 {
			from, bit := tw.now, rapid.IntRange(0, 63).Draw(t, "bit")
			switch rapid.IntRange(0, 2).Draw(t, "kind") {
			case 0:
				return after(from, rapid.Uint64Max(1<<bit).Draw(t, "delay"))
			case 1:
				if len(tw.list) > 0 {
					from, bit = rapid.SampledFrom(tw.list).Draw(t, "beside").tick, 0
				}
			}
			return nearBoundary(from, bit, rapid.IntRange(-3, 2).Draw(t, "offset"))
		}

		tw.pop(rapid.Uint64().Draw(t, "uptime"))
		t.Repeat(map[string]func(*rapid.T){
			"schedule": func(t *rapid.T) { tw.schedule(id(t), tick(t)) },
			"crowd":    func(t *rapid.T) { tw.crowd(id(t), tick(t)) },
			"cancel":   func(t *rapid.T) { tw.cancel(id(t)) },
			"pop":      func(t *rapid.T) { tw.pop(tick(t)) },
			"drain":    func(t *rapid.T) { tw.drain(tick(t)) },
			"":         func(*rapid.T) { tw.check() },
		})
		tw.finish()
	})
}

func TestDeadlineOnEveryLevelBoundaryIsOnTime(t *testing.T) {
	for bit := 2; bit < 64; bit++ {
		boundary := uint64(1) << bit
		for _, start := range []uint64{0, boundary / 2, boundary - 2} {
			tw := newTwin(t)
			tw.pop(start)
			for id, tick := range []uint64{boundary + 1, boundary, boundary - 1, 2*boundary - 1} {
				tw.schedule(id, tick)
			}
			for now := boundary - 2; now <= boundary+2; now++ {
				tw.drain(now)
				tw.check()
			}
			require.Equal(t, 1, tw.wheel.Len())
			tw.finish()
		}
	}
}

// FuzzWheel reads operations of four bytes: a kind, an entry, a bit and an offset.
func FuzzWheel(f *testing.F) {
	const (
		opSchedule = iota
		opCrowd
		opCancel
		opPop
		opDrain
		numOps
	)
	f.Add(uint64(0), []byte{opSchedule, 0, bottomBits, 0, opPop, 0, bottomBits, 0xff, opDrain, 0, 20, 1})
	f.Add(uint64(1)<<40-3, []byte{opCrowd, 0, 41, 5, opCancel, blockCells, 0, 0, opPop, 0, 41, 0, opCancel, 1, 0, 0})
	f.Add(uint64(never-9), []byte{opCrowd, 0, 63, 0})
	f.Fuzz(func(t *testing.T, uptime uint64, ops []byte) {
		tw := newTwin(t)
		tw.pop(uptime)
		for ; len(ops) >= 4; ops = ops[4:] {
			id := int(ops[1]) % len(tw.entries)
			tick := nearBoundary(tw.now, int(ops[2]%64), int(int8(ops[3])))
			switch ops[0] % numOps {
			case opSchedule:
				tw.schedule(id, tick)
			case opCrowd:
				tw.crowd(id, tick)
			case opCancel:
				tw.cancel(id)
			case opPop:
				tw.pop(tick)
			case opDrain:
				tw.drain(tick)
			}
			tw.check()
		}
		tw.finish()
	})
}
