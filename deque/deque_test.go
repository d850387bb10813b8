package deque

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/prim"
)

func TestDequeBehavesLikeASliceAcrossTheWrap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := nearWrap[int](rapid.Uint64Range(0, 100).Draw(t, "until wrap"))
		var want []*int
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 70).Draw(t, "items") {
					want = append(want, new(int))
					o.Push(want[len(want)-1])
				}
			},
			"pop": func(t *rapid.T) {
				for range min(len(want), rapid.IntRange(1, 70).Draw(t, "items")) {
					require.Same(t, want[len(want)-1], o.Pop())
					want = want[:len(want)-1]
				}
			},
			"reclaim and push again": func(t *rapid.T) {
				items := want[max(0, len(want)-rapid.IntRange(1, 3).Draw(t, "items")):]
				for _, item := range slices.Backward(items) {
					require.Same(t, item, o.Reclaim())
				}
				if rapid.Bool().Draw(t, "reverse") {
					slices.Reverse(items)
				}
				for _, item := range items {
					o.Push(item)
				}
			},
			"steal": func(t *rapid.T) {
				for range min(len(want), rapid.IntRange(1, 70).Draw(t, "items")) {
					require.Same(t, want[0], o.Thief().Steal())
					want = want[1:]
				}
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(want), o.Len())
				require.Equal(t, len(want), o.Thief().Len())
				if len(want) == 0 {
					require.Nil(t, o.Pop())
					require.Nil(t, o.Thief().Steal())
				}
			},
		})
	})
}

func TestZeroDequeIsEmptyAndRefusesNil(t *testing.T) {
	var o Owner[int]
	assert.Nil(t, o.Pop())
	assert.Nil(t, o.Thief().Steal())
	assert.PanicsWithValue(t, "deque: Push of a nil pointer", func() { o.Push(nil) })
	assert.Zero(t, o.Len())
}

// StealIf's condition runs where a thief may sleep: between its reads and its claim.
func TestASleepingThiefTakesNothingStale(t *testing.T) {
	for name, tt := range map[string]struct {
		meanwhile func(o *Owner[int], items []int)
		want      int
	}{
		"the buffer grows": {func(o *Owner[int], items []int) {
			for i := 1; i < len(items); i++ {
				o.Push(&items[i])
			}
		}, 0},
		"the index wraps and the slot is reused": {func(o *Owner[int], items []int) {
			for i := 1; i <= 8; i++ {
				o.Pop()
				o.Push(&items[i])
			}
		}, 8},
		"the buffer grows and shrinks": {func(o *Owner[int], items []int) {
			for i := 1; i < len(items); i++ {
				o.Push(&items[i])
			}
			for range items {
				o.Pop()
			}
			o.Push(&items[5])
		}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			o, items := nearWrap[int](3), make([]int, 2*maxIdleSlots)
			o.Push(&items[0])
			sleep := sync.OnceFunc(func() { tt.meanwhile(o, items) })
			assert.Same(t, &items[tt.want], o.Thief().StealIf(func() bool { sleep(); return true }))
		})
	}
}

func TestStealIfLeavesWhatItRefuses(t *testing.T) {
	var o Owner[int]
	assert.Nil(t, o.Thief().StealIf(func() bool { panic("asked about an empty deque") }))
	o.Push(new(int))
	assert.Nil(t, o.Thief().StealIf(func() bool { return false }))
	assert.Equal(t, 1, o.Len())
}

func TestEachItemIsTakenOnceWhileTheBufferGrows(t *testing.T) {
	const rounds, perRound = 200, 500
	var (
		taken   = make([]int, rounds*perRound) // plain, so that the race detector checks the hand-over
		current atomic.Pointer[Owner[int]]
		thieves sync.WaitGroup
	)
	current.Store(new(Owner[int]))
	for range 3 {
		thieves.Go(func() {
			for o := current.Load(); o != nil; o = current.Load() {
				if item := o.Thief().Steal(); item != nil {
					*item++
				} else {
					runtime.Gosched()
				}
			}
		})
	}
	for round := range rounds {
		o := nearWrap[int](uint64(round))
		current.Store(o)
		for i := round * perRound; i < (round+1)*perRound; i++ {
			taken[i] = 10
			o.Push(&taken[i])
		}
		for item := o.Pop(); item != nil; item = o.Pop() {
			*item++
		}
	}
	current.Store(nil)
	thieves.Wait()
	for i, n := range taken {
		if n != 11 {
			t.Fatalf("item %d was taken %d times", i, n-10)
		}
	}
}

// A payload is too large to share an allocation with another.
type payload [64]byte

// watched returns a new payload, and a function that reports whether it is garbage.
func watched() (*payload, func() bool) {
	p := new(payload)
	w := weak.Make(p)
	return p, func() bool {
		runtime.GC()
		return w.Value() == nil
	}
}

func TestDequeLetsGoOfTakenItems(t *testing.T) {
	for name, take := range map[string]func(*Owner[payload]){
		"popped":              func(o *Owner[payload]) { o.Pop() },
		"stolen, then a pop":  func(o *Owner[payload]) { o.Thief().Steal(); o.Pop() },
		"stolen, then a push": func(o *Owner[payload]) { o.Thief().Steal(); o.Push(new(payload)) },
		"stolen from under others": func(o *Owner[payload]) {
			o.Push(new(payload))
			o.Push(new(payload))
			o.Thief().Steal()
			o.Pop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := new(Owner[payload])
			item, collected := watched()
			o.Push(item)
			require.False(t, collected())
			take(o)
			assert.True(t, collected())
			runtime.KeepAlive(o)
		})
	}
}

func TestAnEmptiedDequeDropsALargeBuffer(t *testing.T) {
	var o Owner[int]
	for range 2 * maxIdleSlots {
		o.Push(new(int))
	}
	for o.Len() > 0 {
		o.Pop()
	}
	assert.Len(t, o.slots, minSlots)
}

func TestDequeDoesNotAllocate(t *testing.T) {
	var o Owner[int]
	item := new(int)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		o.Push(item)
		o.Push(item)
		asked := 0
		o.Thief().StealIf(func() bool { asked++; return asked == 1 })
		o.Pop()
	}))
}

func TestDequeKeepsItsEndsOnSeparateLines(t *testing.T) {
	var o Owner[int]
	assert.GreaterOrEqual(t, int(unsafe.Offsetof(o.top)), prim.LineSize)
	assert.GreaterOrEqual(t, int(unsafe.Offsetof(o.bottom)-unsafe.Offsetof(o.top)), prim.LineSize+8)
	assert.GreaterOrEqual(t, int(unsafe.Sizeof(o)-unsafe.Offsetof(o.swept)), prim.LineSize+8)
}
