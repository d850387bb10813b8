package admit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/admit"
)

func fill(t *testing.T, l *admit.Lane[int], n int) {
	for i := range n {
		require.NoError(t, offer(l, i, admit.Request{Try: true}))
	}
}

func TestDeadEntriesLeaveTheirRoomAtOnceAndAreSweptWhenTheyAreMost(t *testing.T) {
	const size = 200
	for _, policy := range forms {
		r := newRig(policy)
		lane := r.queue(size).Lane(admit.Normal)
		fill(t, lane, size)
		dead := 1
		for !lane.AddDead(nil) {
			dead++
			require.True(t, lane.HasRoom())
		}
		assert.Equal(t, size/2+1, dead)
		assert.Equal(t, size-dead, lane.Len())

		lane.Sweep(func(v int) (int, admit.Verdict) {
			if v < dead {
				return v, admit.Remove
			}
			return v, admit.Keep
		})
		assert.Equal(t, size-dead, lane.Len())
		assert.Equal(t, []int{dead, dead + 1}, pop(&r.picker, 2))
	}
}

func TestEvictionPassesOverTheDeadAndTheSpared(t *testing.T) {
	lane := newRig(admit.Weighted).queue(3).Lane(admit.Normal)
	fill(t, lane, 3)
	lane.AddDead(nil)
	require.NoError(t, offer(lane, 3, patient))
	oldest, _, _ := lane.Replace(placed(4), &admit.Request{}, func(v int) admit.Verdict {
		return []admit.Verdict{admit.Remove, admit.Keep, admit.Take}[v]
	})
	assert.Equal(t, 2, oldest)
	_, removed, admitted := lane.Replace(placed(5), &admit.Request{}, func(int) admit.Verdict { return admit.Keep })
	assert.False(t, removed || admitted)
	assert.ElementsMatch(t, []int{1, 3, 4}, takeAll(lane))
	assert.EqualValues(t, 5, lane.Stats().Admitted)
}

func TestTasksWatchTheirContextsOnlyWhileRoomIsShort(t *testing.T) {
	const size = 1000
	r, lane := newLane(size)
	fill(t, lane, size)
	assert.False(t, lane.Cancelable())
	assert.True(t, lane.StartWatch(false), "the first sweeps")
	assert.True(t, lane.Cancelable())
	assert.False(t, lane.StartWatch(false), "the second need not")
	assert.False(t, lane.StartWatch(true), "a long lane is not swept again at once")
	r.now += 25 * time.Millisecond
	assert.True(t, lane.StartWatch(true))
	for range 4 {
		lane.StopWatch()
	}
	r.tidy()
	assert.True(t, lane.Cancelable(), "until the lane is half empty")
	pop(&r.picker, size/2)
	r.tidy()
	assert.False(t, lane.Cancelable())
}

func TestIdleLaneLeavesThePickersUntilItsNextTask(t *testing.T) {
	var q *admit.Queue[int]
	for name, add := range map[string]func(*admit.Lane[int]){
		"outside": func(l *admit.Lane[int]) { require.NoError(t, offer(l, 7, patient)) },
		"inside":  func(l *admit.Lane[int]) { submit(l, 1, 7) },
		"requeue": func(l *admit.Lane[int]) { l.Requeue(placed(7)) },
		"tenant":  func(l *admit.Lane[int]) { load{l, newTenant(q, 1), 0}.add(t, 7) },
	} {
		r := newRig(admit.Weighted)
		q = r.queue(100)
		lane := q.Lane(admit.Normal)
		submit(lane, 0, 0)
		r.drain()
		lane.Suspend(1, +1) // so that its reservation stays
		fill(t, r.queue(100).Lane(admit.Normal), 1)
		r.drain()
		r.tidy()
		require.False(t, lane.TryPush(7), "%s: the ring of an inactive lane is shut", name)

		add(lane)
		r.tidy()
		assert.True(t, r.Pending(), name)
		assert.Equal(t, []int{7}, r.drain(), name)
		assert.True(t, lane.TryPush(8), name)
	}
}

func TestClosedQueueDrainsAndARemovedOneRefusesAll(t *testing.T) {
	r := newRig(admit.Weighted)
	q, own := r.queue(9), admit.Request{Inside: true, Drained: true}
	fill(t, q.Lane(admit.Low), 1)
	q.Close()
	for _, level := range []int{admit.Low, admit.Normal} { // an old lane and a new one
		assert.ErrorIs(t, offer(q.Lane(level), 1, patient), admit.ErrClosed)
		assert.NoError(t, offer(q.Lane(level), 1, own))
	}
	assert.Len(t, r.drain(), 3)
	q.Remove()
	for level := range admit.Levels {
		assert.ErrorIs(t, offer(q.Lane(level), 1, own), admit.ErrClosed)
	}
	fill(t, r.queue(1).Lane(admit.Low), 1)
}
