package admit_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/admit"
)

// A rig is a Set whose surroundings the test controls.
type rig struct {
	*admit.Set[int]
	env         admit.Env
	picker      admit.Picker[int]
	inside, own bool
	now         time.Duration
	wakes       atomic.Int32
}

func newRig(policy admit.Policy) *rig {
	r := new(rig)
	r.env = admit.Env{
		Wake:   func() { r.wakes.Add(1) },
		Inside: func() bool { return r.inside },
		Own:    func() bool { return r.own },
		Now:    func() time.Duration { return r.now },
	}
	r.Set = admit.NewSet[int](r.env, policy, time.Second)
	r.picker = r.NewPicker()
	return r
}

// offer submits v as the runtime does: through the ring if it can.
func offer(l *admit.Lane[int], v int, r admit.Request) (evicted []int, err error) {
	if ring := l.Ring(); ring != nil && ring.TryPush(v) {
		return nil, nil
	}
	old, didEvict, err := l.Admit(v, r)
	if didEvict {
		evicted = []int{old}
	}
	return evicted, err
}

func errOf(_ []int, err error) error { return err }

func (r *rig) drain() (popped []int) {
	for v, ok := r.picker.Pop(); ok; v, ok = r.picker.Pop() {
		popped = append(popped, v)
	}
	return popped
}

var (
	patient = admit.Request{Ctx: context.Background(), MaxWait: admit.Forever}
	forced  = admit.Request{Force: true}
)

// Under Ageing a lane has no ring, so the two policies cover both of its forms.
var forms = map[string]admit.Policy{"ring": admit.Weighted, "no ring": admit.Ageing}

func TestLaneMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(rapid.SampledFrom([]admit.Policy{admit.Weighted, admit.Ageing}).Draw(t, "policy"))
		size, excused := rapid.IntRange(1, 5).Draw(t, "size"), rapid.IntRange(0, 2).Draw(t, "excused")
		q := r.NewQueue(size, 1, 0)
		lane := q.Lane(admit.Normal)
		var model []int
		var admitted uint64
		next, held, paused := 0, 0, false
		full := func() bool { return len(model)+max(held-excused, 0) >= size }
		submit := func(request admit.Request) func(*rapid.T) {
			return func(t *rapid.T) {
				next++
				evicted, err := offer(lane, next, request)
				switch {
				case !full() || request.Force:
					require.Empty(t, evicted)
				case request.Evict && len(model) > 0:
					require.Equal(t, model[:1], evicted)
					model = model[1:]
				default:
					require.ErrorIs(t, err, admit.ErrFull)
					return
				}
				require.NoError(t, err)
				model, admitted = append(model, next), admitted+1
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"try":   submit(admit.Request{Try: true}),
			"force": submit(forced),
			"evict": submit(admit.Request{Evict: true}),
			"requeue": func(t *rapid.T) {
				next++
				require.True(t, lane.Requeue(next))
				model = append(model, next)
			},
			"pop": func(t *rapid.T) {
				for range rapid.IntRange(1, 3).Draw(t, "pops") {
					v, ok := r.picker.Pop()
					require.Equal(t, !paused && len(model) > 0, ok)
					if ok {
						require.Equal(t, model[0], v)
						model = model[1:]
					}
				}
			},
			"hold": func(t *rapid.T) {
				delta := rapid.IntRange(-held, 2).Draw(t, "delta")
				lane.Hold(delta, excused)
				held += delta
			},
			"pause": func(*rapid.T) {
				paused = !paused
				q.SetPaused(paused)
			},
			"clear": func(t *rapid.T) {
				require.Equal(t, append([]int(nil), model...), q.Clear())
				model = nil
			},
			"": func(t *rapid.T) {
				count, isFull := q.Stats()
				require.Equal(t, admitted, count)
				require.Equal(t, full(), isFull)
				require.Equal(t, len(model), q.Len())
				require.Equal(t, len(model) == 0, r.Empty())
				require.Equal(t, len(model) > 0 && !paused, r.Pending())
			},
		})
	})
}

func TestLongBacklogKeepsItsOrder(t *testing.T) {
	for name, policy := range forms {
		r := newRig(policy)
		lane := r.NewQueue(3, 1, 0).Lane(admit.Normal)
		var want, got []int
		for range 2 { // the second time after the backlog has let go of its buffer
			for i := range 20_000 {
				require.NoError(t, errOf(offer(lane, i, forced)))
				if want = append(want, i); i%3 == 0 {
					v, _ := r.picker.Pop()
					got = append(got, v)
				}
			}
			got = append(got, r.drain()...)
		}
		assert.Equal(t, want, got, name)
	}
}

func TestWhoGetsIntoAFullLane(t *testing.T) {
	closing, sealing := (*admit.Set[int]).Close, func(s *admit.Set[int]) { s.Seal() }
	for name, c := range map[string]struct {
		phase       func(*admit.Set[int])
		inside, own bool
		request     admit.Request
		want        error
	}{
		"outside":                {want: admit.ErrFull},
		"a task":                 {inside: true},
		"a task that only tries": {inside: true, request: admit.Request{Try: true}, want: admit.ErrFull},
		"draining, outside":      {phase: closing, request: forced, want: admit.ErrClosed},
		"draining, foreign task": {phase: closing, inside: true, want: admit.ErrClosed},
		"draining, own task":     {phase: closing, inside: true, own: true},
		"sealed, own task":       {phase: sealing, inside: true, own: true, want: admit.ErrClosed},
	} {
		for form, policy := range forms {
			r := newRig(policy)
			q := r.NewQueue(1, 1, 0)
			require.NoError(t, errOf(offer(q.Lane(admit.Normal), 1, patient)))
			if r.inside, r.own = c.inside, c.own; c.phase != nil {
				c.phase(r.Set)
				assert.ErrorIs(t, errOf(offer(q.Lane(admit.High), 2, c.request)), c.want, "%s, a new lane with %s", name, form)
			}
			assert.ErrorIs(t, errOf(offer(q.Lane(admit.Normal), 3, c.request)), c.want, "%s, %s", name, form)
		}
	}
}

func TestWaitersMoveUpInOrderUntilTheSetCloses(t *testing.T) {
	for _, policy := range forms {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(policy)
			lane := r.NewQueue(1, 1, 0).Lane(admit.Normal)
			results := make([]error, 6)
			for i := range results {
				request := patient
				if i == 2 {
					request.MaxWait = time.Second
				}
				go func() { results[i] = errOf(offer(lane, i, request)) }()
				synctest.Wait()
			}
			time.Sleep(time.Minute)
			for _, want := range []int{0, 1, 3} {
				wakes := r.wakes.Load()
				v, _ := r.picker.Pop()
				assert.Equal(t, want, v)
				assert.Greater(t, r.wakes.Load(), wakes, "a worker is told of the task that moved up")
			}
			r.Close()
			synctest.Wait()
			for i, want := range []error{nil, nil, admit.ErrFull, nil, nil, admit.ErrClosed} {
				assert.ErrorIs(t, results[i], want, i)
			}
			assert.True(t, lane.Requeue(9))
			assert.Equal(t, []int{4, 9}, r.Seal())
			assert.False(t, lane.Requeue(9))
		})
	}
}

func TestLimitSpansAQueuesLanes(t *testing.T) {
	r := newRig(admit.Strict)
	q := r.NewQueue(8, 1, 2)
	for level := range admit.Levels {
		require.NoError(t, errOf(offer(q.Lane(level), level, patient)))
	}
	assert.Equal(t, []int{admit.Immediate, admit.High}, r.drain())
	assert.False(t, r.Pending())

	wakes := r.wakes.Load()
	q.Done()
	assert.Greater(t, r.wakes.Load(), wakes)
	assert.Equal(t, []int{admit.Normal}, r.drain())
}

func TestShareOfWaitingTasksAgainstARunningOne(t *testing.T) {
	for _, c := range []struct {
		policy           admit.Policy
		waiting, running int
		waited           time.Duration
		want             float64
	}{
		{admit.Weighted, admit.High, admit.Low, 0, 2.5},
		{admit.Weighted, admit.Low, admit.High, 0, 0.4},
		{admit.RoundRobin, admit.Low, admit.Immediate, 0, 1},
		{admit.Strict, admit.High, admit.Normal, 0, math.Inf(1)},
		{admit.Strict, admit.Normal, admit.Normal, 0, 1},
		{admit.Strict, admit.Low, admit.Normal, time.Hour, 0},
		{admit.Ageing, admit.Low, admit.High, 2*time.Second - 1, 0},
		{admit.Ageing, admit.Low, admit.High, 2 * time.Second, 1},
	} {
		r := newRig(c.policy)
		assert.Zero(t, r.Share(c.running), "while nothing waits")
		require.NoError(t, errOf(offer(r.NewQueue(1, 1, 0).Lane(c.waiting), 0, patient)))
		r.now += c.waited
		assert.Equal(t, c.want, r.Share(c.running), "%+v", c)
	}
}

func TestBoundPushesBackAsALaneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := admit.NewBound(newRig(admit.Weighted).env, 1)
		require.NoError(t, b.AwaitRoom(admit.Request{}))
		require.NoError(t, b.Acquire(admit.Request{}))
		assert.ErrorIs(t, b.Acquire(admit.Request{Evict: true}), admit.ErrFull, "a place cannot be taken away")
		assert.ErrorIs(t, b.AwaitRoom(admit.Request{}), admit.ErrFull)
		b.Force()
		assert.Equal(t, 2, b.Len())

		start := time.Now()
		time.AfterFunc(time.Second, b.Release)
		time.AfterFunc(time.Minute, b.Release)
		assert.NoError(t, b.Acquire(patient))
		assert.Equal(t, time.Minute, time.Since(start))

		time.AfterFunc(time.Second, b.Close)
		assert.ErrorIs(t, b.Acquire(patient), admit.ErrClosed)
		assert.Equal(t, 1, b.Len())
	})
}
