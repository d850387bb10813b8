package admit_test

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/local"
)

// submit adds the children of one parent to a slot's deque.
func submit(l *admit.Lane[int], slot int, children ...int) {
	var parent local.Parent
	for _, v := range children {
		l.PushLocal(slot, &parent, v, admit.NewChild)
	}
}

func pop(p *admit.Picker[int], n int) (popped []int) {
	for range n {
		if v, ok := p.Pop(); ok {
			popped = append(popped, v)
		}
	}
	return popped
}

// newLane returns the one lane of a rig whose slot 0 has just looked for work in vain.
func newLane(size int) (*rig, *admit.Lane[int]) {
	r := newRig(admit.Weighted)
	l := r.queue(size).Lane(admit.Normal)
	submit(l, 0, 0)
	r.drain()
	return r, l
}

func TestOwnerTakesTheNewestParentsChildrenAndAThiefHalfOfTheOldests(t *testing.T) {
	r, lane := newLane(100)
	thief := r.NewPicker(1)
	thief.Pop() // in vain, so that no detour is due
	submit(lane, 0, 1, 2, 3, 4, 5)
	submit(lane, 0, 6, 7)
	require.NoError(t, offer(lane, 8, patient))
	thief.Only = admit.Children
	assert.Empty(t, pop(&thief, 1))

	thief.Only = admit.Any
	wakes := r.wakes.Load()
	assert.Equal(t, []int{8, 1}, pop(&thief, 2), "shared tasks go before theft")
	assert.Greater(t, r.wakes.Load(), wakes, "a worker is told of the tasks that moved")
	assert.Equal(t, 6, lane.Len())
	assert.Equal(t, []int{6, 7, 4, 5}, pop(&r.picker, 4))
	assert.False(t, r.picker.HasChildren())
	assert.True(t, thief.HasChildren())
	assert.Equal(t, []int{2, 3}, r.drain())
}

func TestSiblingJoinsTheEndOfItsBatch(t *testing.T) {
	r, lane := newLane(100)
	submit(lane, 0, 1, 2)
	r.picker.Pop()
	lane.PushLocal(0, &local.Parent{From: r.picker.From}, 3, admit.Sibling)
	assert.Equal(t, []int{2, 3}, r.drain())
}

// The model is the set of tasks. Every way in and out keeps the counts and the bound.
func TestEveryTaskIsCountedWhereverItWaits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(rapid.SampledFrom([]admit.Policy{admit.Weighted, admit.Strict, admit.RoundRobin, admit.Ageing, admit.Fair}).Draw(t, "policy"))
		size := rapid.SampledFrom([]int{2, 10, 15}).Draw(t, "size")
		q := r.queueWith(admit.QueueConfig{Size: size, RingSize: rapid.SampledFrom([]int{4, 64}).Draw(t, "ring"), Weight: 1})
		type model struct {
			*admit.Lane[int]
			tenants   [2]*admit.Tenant[int]
			tasks     map[int]bool
			suspended [3]int
			admitted  uint64
		}
		lanes := []*model{{Lane: q.Lane(admit.Low)}, {Lane: q.Lane(admit.High)}}
		for _, l := range lanes {
			l.tasks = map[int]bool{}
			l.tenants = [2]*admit.Tenant[int]{newTenant(q, 1), newTenant(q, 2)}
		}
		pickers := []admit.Picker[int]{r.NewPicker(0), r.NewPicker(1), r.NewPicker(2)}
		next, paused := 0, false
		full := func(l *model) bool { return len(l.tasks)+l.suspended[0]+l.suspended[1]+l.suspended[2] >= size }
		total := func() int { return len(lanes[0].tasks) + len(lanes[1].tasks) }
		accepted := func(l *model) { l.tasks[next], l.admitted, next = true, l.admitted+1, next+1 }
		with := func(action func(t *rapid.T, l *model, slot, n int)) func(*rapid.T) {
			return func(t *rapid.T) {
				action(t, lanes[rapid.IntRange(0, 1).Draw(t, "lane")], rapid.IntRange(0, 2).Draw(t, "slot"),
					rapid.SampledFrom([]int{1, 2, 5, 40}).Draw(t, "n"))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"outside": with(func(t *rapid.T, l *model, _, n int) {
				for range n {
					err := offer(l.Lane, next, admit.Request{Try: true})
					if require.Equal(t, full(l), err != nil); err == nil {
						accepted(l)
					}
				}
			}),
			"tenant": with(func(t *rapid.T, l *model, slot, n int) {
				for i := range n {
					v := admit.Item[int]{Task: next, Tenant: l.tenants[slot%2], Parent: []*local.Parent{nil, {}}[i%2]}
					ok, _ := l.TryAdmit(v, &admit.Request{})
					if require.Equal(t, !full(l), ok); ok {
						accepted(l)
					}
				}
			}),
			"inside": with(func(_ *rapid.T, l *model, slot, n int) {
				var parent local.Parent
				for range n {
					l.PushLocal(slot, &parent, next, admit.NewChild)
					accepted(l)
				}
			}),
			"suspend": with(func(_ *rapid.T, l *model, slot, n int) { l.Suspend(slot, n); l.suspended[slot] += n }),
			"resume":  with(func(_ *rapid.T, l *model, slot, _ int) { l.Suspend(slot, -l.suspended[slot]); l.suspended[slot] = 0 }),
			"pop": with(func(t *rapid.T, _ *model, slot, n int) {
				for range 2 * n {
					pickers[slot].Now += 100 * time.Microsecond
					before := total()
					v, ok := pickers[slot].Pop()
					if require.Equal(t, before > 0 && !paused, ok); ok {
						delete(lanes[0].tasks, v)
						delete(lanes[1].tasks, v)
						require.Equal(t, before-1, total())
					}
				}
			}),
			"sweep": with(func(t *rapid.T, l *model, _, n int) {
				before, seen := len(l.tasks), 0
				l.Sweep(func(v int) (int, admit.Verdict) {
					if seen++; v%n != 0 {
						return v, admit.Keep
					}
					delete(l.tasks, v)
					return v, admit.Take
				})
				require.Equal(t, before, seen)
			}),
			"release": with(func(_ *rapid.T, _ *model, slot, _ int) { pickers[slot].Release() }),
			"tidy":    func(*rapid.T) { r.tidy() },
			"pause":   func(*rapid.T) { paused = !paused; q.SetPaused(paused) },
			"": func(t *rapid.T) {
				for _, l := range lanes {
					stats := l.Stats()
					require.Equal(t, len(l.tasks), stats.Queued)
					require.Equal(t, l.admitted, stats.Admitted)
					require.Equal(t, full(l), stats.Full)
				}
				require.Equal(t, total() == 0, r.Empty())
				require.Equal(t, total() > 0 && !paused, r.Pending())
			},
		})
	})
}

// tidy lets the empty lanes become inactive.
func (r *rig) tidy() {
	for range 2 {
		r.now += time.Second
		r.Tidy(r.now)
	}
}

func TestNoTaskIsLostOrRepeatedAmongSlots(t *testing.T) {
	const slots, roots, depth = 4, 50, 5 // a task is the depth of the binary tree beneath it
	for _, policy := range []admit.Policy{admit.Weighted, admit.Fair} {
		r := newRig(policy)
		lanes := []*admit.Lane[int]{r.queue(50).Lane(admit.Low), r.queue(4).Lane(admit.High)}
		var left, clock atomic.Int64
		var wg sync.WaitGroup
		left.Store(roots * (2<<depth - 1))
		for slot := range slots {
			wg.Go(func() {
				for p := r.NewPicker(slot); left.Load() > 0; {
					p.Now = time.Duration(clock.Add(int64(100 * time.Microsecond)))
					r.Tidy(p.Now)
					v, ok := p.Pop()
					if !ok {
						p.Release()
						runtime.Gosched()
						continue
					}
					lanes[v%2].Suspend(slot, +1)
					if left.Add(-1); v > 0 {
						submit(lanes[v%2], slot, v-1, v-1)
					}
					lanes[v%2].Suspend(slot, -1)
				}
			})
		}
		for i := range roots {
			require.NoError(t, offer(lanes[i%2], depth, patient))
			lanes[i%2].Sweep(func(v int) (int, admit.Verdict) { return v, admit.Keep })
		}
		wg.Wait()
		assert.Zero(t, left.Load())
		assert.True(t, r.Empty())
	}
}

func TestProducerGetsTheRoomThatLocalTasksLeave(t *testing.T) {
	for name, makeRoom := range map[string]func(*rig, *admit.Lane[int]){
		"pop":    func(r *rig, _ *admit.Lane[int]) { r.picker.Pop() },
		"steal":  func(r *rig, _ *admit.Lane[int]) { thief := r.NewPicker(1); thief.Pop() },
		"resume": func(_ *rig, l *admit.Lane[int]) { l.Suspend(0, -1) },
		"cancel": func(_ *rig, l *admit.Lane[int]) { l.AddDead(nil) },
		"clear":  func(_ *rig, l *admit.Lane[int]) { takeAll(l) },
	} {
		synctest.Test(t, func(t *testing.T) {
			r, lane := newLane(3)
			submit(lane, 0, 1, 2)
			lane.Suspend(0, +1)
			time.AfterFunc(time.Millisecond, func() { makeRoom(r, lane) })
			start := time.Now()
			assert.NoError(t, offer(lane, 3, admit.Request{Ctx: t.Context(), MaxWait: time.Minute}), name)
			assert.Equal(t, time.Millisecond, time.Since(start), name)
		})
	}
}

func TestIdleSlotGivesBackItsReservation(t *testing.T) {
	r, lane := newLane(100)
	assert.Nil(t, lane.FreeRing())
	r.picker.Release()
	assert.NotNil(t, lane.FreeRing())
}

func TestSealedLaneRefusesEverySlot(t *testing.T) {
	r, lane := newLane(1)
	r.Close()
	assert.True(t, lane.PushLocal(0, new(local.Parent), 1, admit.NewChild))
	r.Seal()
	for slot := range 2 {
		assert.False(t, lane.PushLocal(slot, new(local.Parent), 2, admit.NewChild))
	}
}

func TestTaskThatKeepsSubmittingStarvesNobody(t *testing.T) {
	const again, old, outside = 1, 2, 3
	r, lane := newLane(100)
	submit(lane, 0, old)
	require.NoError(t, offer(lane, outside, patient))
	var others []int
	for submit(lane, 0, again); r.picker.Now < 2*time.Millisecond; r.picker.Now += 10 * time.Microsecond {
		if v, _ := r.picker.Pop(); v == again {
			submit(lane, 0, again)
		} else {
			others = append(others, v)
		}
	}
	slices.Sort(others)
	assert.Equal(t, []int{old, outside}, others)
}

func TestDetoursOpenFewBranchesOfALongTree(t *testing.T) {
	const depth, roots = 40, 1000 // a task is the depth of the binary tree beneath it
	r, lane := newLane(roots)
	for range roots {
		require.NoError(t, offer(lane, depth, patient))
	}
	peak := 0
	for ; r.picker.Now < 3*time.Second; r.picker.Now += 20 * time.Microsecond {
		if v, _ := r.picker.Pop(); v > 0 {
			submit(lane, 0, v-1, v-1)
		}
		peak = max(peak, lane.Len()-roots)
	}
	assert.Less(t, peak, 20*depth, "a detour each millisecond would open thousands")
}

func TestFloodFromOutsideDoesNotStarveTheChildrenOfABlockedSlot(t *testing.T) {
	const outside, child = 1, 2
	r, lane := newLane(100)
	submit(lane, 1, child)
	var started []int
	for ; r.picker.Now < 2*time.Millisecond; r.picker.Now += 10 * time.Microsecond {
		require.NoError(t, offer(lane, outside, patient))
		started = append(started, pop(&r.picker, 1)...)
	}
	assert.Positive(t, slices.Index(started, child))
}

func TestTreeThatSpansQueuesStaysAsSmallAsItsDepth(t *testing.T) {
	const depth = 12 // a task is the depth of the binary tree beneath it
	for i := range 2 * (admit.Fair + 1) {
		policy := i / 2
		r := newRig(policy)
		for range 100 * (i % 2) { // so many active lanes that a slot does not look through them
			other := r.queue(1)
			fill(t, other.Lane(admit.Normal), 1)
			other.SetPaused(true)
		}
		lanes := []*admit.Lane[int]{r.queue(9).Lane(admit.Normal), r.queue(9).Lane(admit.Normal), r.queue(9).Lane(admit.Normal)}
		submit(lanes[0], 0, depth)
		tasks, peak := 0, 0
		for v, ok := r.picker.Pop(); ok; v, ok = r.picker.Pop() {
			parent := local.Parent{From: r.picker.From}
			for range 2 * min(v, 1) {
				lanes[v%len(lanes)].PushLocal(0, &parent, v-1, admit.NewChild)
			}
			tasks, peak = tasks+1, max(peak, lanes[0].Len()+lanes[1].Len()+lanes[2].Len())
		}
		assert.Equal(t, 2<<depth-1, tasks, policy)
		assert.LessOrEqual(t, peak, 4*depth, policy)
	}
}
