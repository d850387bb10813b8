package admit

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newAgedSet returns a Set whose tasks are the times at which they became ready.
func newAgedSet(policy Policy) *Set[time.Duration] {
	env := Env{Wake: func() {}, Now: func() time.Duration { return 0 }, Slots: func() int { return 1 }}
	return NewSet(env, policy, time.Second, func(readyAt time.Duration) time.Duration { return readyAt })
}

func queueHolding(s *Set[time.Duration], level, limit int, tasks ...time.Duration) *Queue[time.Duration] {
	q := s.NewQueue(QueueConfig{Size: 4, RingSize: 4, Weight: 1, Limit: limit})
	for _, v := range tasks {
		q.Lane(level).Requeue(Item[time.Duration]{Task: v})
	}
	return q
}

func TestPickersDoNotLookAtLanesThatCannotStartATask(t *testing.T) {
	const queues = 1000
	type queue = Queue[time.Duration]
	for name, c := range map[string]struct {
		limit         int
		hold, release func(*queue)
	}{
		"paused":   {0, func(q *queue) { q.SetPaused(true) }, func(q *queue) { q.SetPaused(false) }},
		"at limit": {1, func(q *queue) { q.acquire() }, (*queue).Done},
	} {
		for policy := range Fair + 1 {
			s := newAgedSet(policy)
			var held []*queue
			for i := range queues {
				held = append(held, queueHolding(s, i%Levels, c.limit, 1))
				c.hold(held[i])
			}
			queueHolding(s, Normal, 0, 2)
			s.Tidy(time.Second)
			s.Tidy(2 * time.Second)
			for i, q := range held {
				q.Lane(i % Levels).Requeue(Item[time.Duration]{Task: 1})
			}
			require.Equal(t, 1, s.active.roster.Load().count, "%s, policy %d", name, policy)

			p := s.NewPicker(0)
			pops := func() (n int) {
				for _, ok := p.Pop(); ok; _, ok = p.Pop() {
					n++
				}
				return n
			}
			assert.Equal(t, 1, pops())
			assert.False(t, s.Empty())
			for _, q := range held {
				c.release(q)
			}
			assert.Equal(t, queues*(2-c.limit), pops(), "%s, policy %d", name, policy)
		}
	}
}

func TestLimitedLaneStaysActiveWhileItsTasksStart(t *testing.T) {
	s := newAgedSet(Weighted)
	queueHolding(s, Low, 0, 1)
	q := queueHolding(s, Normal, 1, 1)
	for i := range 3 {
		q.acquire()
		s.Tidy(time.Duration(i) * time.Second)
		assert.True(t, q.Lane(Normal).active.Load())
		q.Done()
	}
}

// The number of looks that it takes to find the oldest lane shows how many each look reads.
func TestAgeingReadsFewLanesAtATimeAndRemembersTheOldest(t *testing.T) {
	for _, lanes := range []int{fewLanes, 100, 1000} {
		s := newAgedSet(Ageing)
		for range lanes - 1 {
			queueHolding(s, Low, 0, time.Hour)
		}
		queueHolding(s, Low, 0, 0)
		queueHolding(s, High, 0, time.Minute)
		p := s.NewPicker(0)
		for look := 1; look <= lanes; look++ {
			level, _ := p.oldestLevel()
			require.Equal(t, look*fewLanes >= lanes, level == Low, "look %d among %d lanes", look, lanes)
		}
	}
}

func TestShareAsksFewOfManyReadyLanes(t *testing.T) {
	s := newAgedSet(Weighted)
	for range 1000 {
		queueHolding(s, Normal, 0, 1)
	}
	clear(s.active.at(Normal)[fewLanes:]) // so that a look at any other panics
	p := s.NewPicker(0)
	assert.Equal(t, 1.0, p.Share(Normal, nil))
}

// A serial queue whose task runs for some milliseconds leaves the roster, and comes back when that ends.
func TestLanesKeepTheirTurnsWhileTheyGoInactiveAndComeBack(t *testing.T) {
	for _, weights := range [][]int{{5, 1, 1}, {1, 1, 1}, {1, 2, 3, 4}} {
		s := newAgedSet(Weighted)
		var queues []*Queue[time.Duration]
		var round []int
		for i, weight := range weights {
			queues = append(queues, s.NewQueue(QueueConfig{Size: 4, Weight: weight, Limit: 1}))
			queues[i].Lane(Normal).Requeue(Item[time.Duration]{Task: time.Duration(i)})
			round = append(round, slices.Repeat([]int{i}, weight)...)
		}
		p, want, now := s.NewPicker(0), slices.Repeat(round, 4), time.Duration(0)
		var started []int
		for range want {
			i, ok := p.Pop()
			require.True(t, ok)
			started = append(started, int(i))
			lane := queues[i].Lane(Normal)
			lane.Requeue(Item[time.Duration]{Task: i})
			for range 2 {
				now += time.Second
				s.Tidy(now)
			}
			require.False(t, lane.active.Load())
			queues[i].Done()
		}
		assert.Equal(t, want, started, "weights %v", weights)
	}
}
