package mpmc

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/prim"
)

// nearWrap returns an empty ring whose positions wrap after the given number of laps.
func nearWrap(capacity int, laps uint64) *Ring[int] {
	r := New[int](capacity)
	start := -laps * r.oneLap()
	r.head.Store(start)
	r.tail.Store(start)
	for i := range r.cells {
		r.cells[i].stamp.Store(start)
	}
	return r
}

func TestRingBehavesLikeASliceAcrossTheWrap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(1, 9).Draw(t, "capacity")
		r := nearWrap(capacity, rapid.Uint64Range(0, 2).Draw(t, "laps"))
		var (
			want              = []int{}
			pushShut, popShut bool
		)
		push := func(t *rapid.T, vs []int, shut bool, got int) {
			n := min(len(vs), capacity-len(want))
			if shut {
				n = 0
			}
			require.Equal(t, n, got)
			want = append(want, vs[:n]...)
		}
		pop := func(t *rapid.T, limit int, shut bool, got []int) {
			n := min(limit, len(want))
			if shut {
				n = 0
			}
			require.Equal(t, want[:n], got)
			want = want[n:]
		}
		count := map[bool]int{true: 1}
		t.Repeat(map[string]func(*rapid.T){
			"TryPush": func(t *rapid.T) {
				v := rapid.Int().Draw(t, "value")
				push(t, []int{v}, pushShut, count[r.TryPush(v)])
			},
			"ForcePush": func(t *rapid.T) {
				v := rapid.Int().Draw(t, "value")
				push(t, []int{v}, false, count[r.ForcePush(v)])
			},
			"TryPushBatch": func(t *rapid.T) {
				vs := rapid.SliceOfN(rapid.Int(), 0, 12).Draw(t, "values")
				push(t, vs, pushShut, r.TryPushBatch(vs))
			},
			"TryPop": func(t *rapid.T) {
				v, ok := r.TryPop()
				pop(t, 1, popShut, []int{v}[:count[ok]])
			},
			"ForcePop": func(t *rapid.T) {
				v, ok := r.ForcePop()
				pop(t, 1, false, []int{v}[:count[ok]])
			},
			"TryPopBatch": func(t *rapid.T) {
				buf := make([]int, rapid.IntRange(0, 12).Draw(t, "room"))
				pop(t, len(buf), popShut, buf[:r.TryPopBatch(buf)])
			},
			"ShutPush": func(*rapid.T) { r.ShutPush(); pushShut = true },
			"OpenPush": func(*rapid.T) { r.OpenPush(); pushShut = false },
			"ShutPop":  func(*rapid.T) { r.ShutPop(); popShut = true },
			"OpenPop":  func(*rapid.T) { r.OpenPop(); popShut = false },
			"": func(t *rapid.T) {
				require.Equal(t, len(want), r.Len())
				require.Equal(t, !pushShut && len(want) == capacity, r.OpenAndFull())
				require.Equal(t, !pushShut && len(want) == 0, r.OpenAndEmpty())
			},
		})
	})
}

func TestPushedCountsAcceptedPushesWhateverTheGates(t *testing.T) {
	for _, capacity := range []int{1, 3, 4, 5} {
		r := New[int](capacity)
		for i := range uint64(20) {
			r.ShutPush()
			r.TryPush(0)
			require.Equal(t, i, r.Pushed())
			r.OpenPush()
			r.TryPush(0)
			r.TryPop()
		}
	}
}

func TestEachValueArrivesOnceAndInOrderAcrossTheWrap(t *testing.T) {
	const producers, consumers, each = 3, 3, 2000
	for _, capacity := range []int{1, 5, 64} {
		r := nearWrap(capacity, uint64(each/capacity))
		var wg sync.WaitGroup
		all := make([]int, producers*each)
		for i := range all {
			all[i] = i
		}
		for p := range producers {
			wg.Go(func() {
				for rest := all[p*each:][:each]; len(rest) > 0; runtime.Gosched() {
					rest = rest[r.TryPushBatch(rest[:min(3, len(rest))]):]
					if len(rest) > 0 && r.TryPush(rest[0]) {
						rest = rest[1:]
					}
				}
			})
		}
		got := make([][]int, consumers)
		for c := range got {
			got[c] = make([]int, len(all)/consumers)
			wg.Go(func() {
				for rest := got[c]; len(rest) > 0; runtime.Gosched() {
					if v, ok := r.TryPop(); ok {
						rest[0], rest = v, rest[1:]
					}
					rest = rest[r.TryPopBatch(rest[:min(3, len(rest))]):]
				}
			})
		}
		wg.Wait()

		for _, values := range got {
			slices.SortStableFunc(values, func(a, b int) int { return a/each - b/each })
			assert.True(t, slices.IsSorted(values), "one producer's values were reordered")
		}
		assert.Equal(t, all, slices.Sorted(slices.Values(slices.Concat(got...))))
	}
}

func TestHotWordsAreOnSeparateLines(t *testing.T) {
	var r Ring[int]
	assert.GreaterOrEqual(t, int(unsafe.Offsetof(r.cells)), prim.LineSize)
	offsets := []uintptr{unsafe.Offsetof(r.gate), unsafe.Offsetof(r.tail), unsafe.Offsetof(r.head), unsafe.Sizeof(r)}
	for i := range len(offsets) - 1 {
		assert.GreaterOrEqual(t, int(offsets[i+1]-offsets[i]), prim.LineSize+8)
	}
}

func TestNewRefusesAnEmptyRing(t *testing.T) {
	assert.PanicsWithValue(t, "mpmc: capacity is below 1", func() { New[int](0) })
}

func TestTryPushBelowStopsAtItsLimitAcrossTheWrap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(1, 9).Draw(t, "capacity")
		r, pushed, popped, shut := nearWrap(capacity, 1), 0, 0, false
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for limit := rapid.IntRange(-1, capacity+1).Draw(t, "limit"); ; pushed++ {
					fits := !shut && pushed-popped < min(limit, capacity)
					if require.Equal(t, fits, r.TryPushBelow(pushed, limit)); !fits {
						return
					}
				}
			},
			"pop": func(t *rapid.T) {
				v, ok := r.TryPop()
				if require.Equal(t, popped < pushed, ok); ok {
					require.Equal(t, popped, v)
					popped++
				}
			},
			"gate": func(*rapid.T) {
				if shut = !shut; shut {
					r.ShutPush()
				} else {
					r.OpenPush()
				}
			},
		})
	})
}

func TestRacingProducersDoNotPassTheLimit(t *testing.T) {
	const producers, each, limit = 4, 2000, 3
	r := New[int](64)
	var wg sync.WaitGroup
	for range producers {
		wg.Go(func() {
			for i := range each {
				for !r.TryPushBelow(i, limit) {
					runtime.Gosched()
				}
			}
		})
	}
	sum, longest := 0, 0
	for left := producers * each; left > 0; {
		longest = max(longest, r.Len())
		if v, ok := r.TryPop(); ok {
			sum, left = sum+v, left-1
		} else {
			runtime.Gosched()
		}
	}
	wg.Wait()
	assert.LessOrEqual(t, longest, limit)
	assert.Equal(t, producers*each*(each-1)/2, sum)
}
