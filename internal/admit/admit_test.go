package admit_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/taskctx"
)

// A rig is a Set whose surroundings the test controls.
type rig struct {
	*admit.Set[int]
	env      admit.Env
	picker   admit.Picker[int] // of slot 0
	now      time.Duration
	readyAt  map[int]time.Duration
	slots    int
	idle     bool
	tenanted int
	wakes    atomic.Int32
}

func newRig(policy admit.Policy) *rig {
	r := &rig{readyAt: map[int]time.Duration{}}
	r.env = admit.Env{
		Wake:     func() { r.wakes.Add(1) },
		Now:      func() time.Duration { return r.now },
		Slots:    func() int { return r.slots },
		Busy:     func() bool { return !r.idle },
		Tenanted: func(delta int) { r.tenanted += delta },
	}
	r.Set = admit.NewSet(r.env, policy, time.Second, func(v int) time.Duration { return r.readyAt[v] })
	r.picker = r.NewPicker(0)
	return r
}

func (r *rig) queue(size int) *admit.Queue[int] {
	return r.queueWith(admit.QueueConfig{Size: size, RingSize: size, Weight: 1})
}

// queueWith fills in what tenants need.
func (r *rig) queueWith(c admit.QueueConfig) *admit.Queue[int] {
	c.TenantSize, c.Deferred = cmp.Or(c.TenantSize, 1<<20), new(admit.Bound)
	c.TenantLabels = func(string) *taskctx.Labels { return nil }
	c.Deferred.Init(&r.env, 1<<20, admit.ByDeferred)
	return r.NewQueue(c)
}

func placed(v int) admit.Item[int] { return admit.Item[int]{Task: v} }

// offer submits v as the runtime does: through the ring if it can.
func offer(l *admit.Lane[int], v int, r admit.Request) error {
	if l.TryPush(v) {
		return nil
	}
	r.Ctx, r.Door = cmp.Or(r.Ctx, context.Background()), door
	return l.Admit(placed(v), &r)
}

// takeAll empties l, as Clear does.
func takeAll(l *admit.Lane[int]) (taken []int) {
	l.Sweep(func(v int) (int, admit.Verdict) { taken = append(taken, v); return v, admit.Take })
	return taken
}

func neverDead(int) admit.Verdict { return admit.Take }

func (r *rig) drain() (popped []int) {
	for v, ok := r.picker.Pop(); ok; v, ok = r.picker.Pop() {
		popped = append(popped, v)
	}
	return popped
}

var (
	door      = newRig(admit.Weighted).queue(2).Door()
	patient   = admit.Request{Ctx: context.Background(), Door: door, MaxWait: admit.Forever}
	impatient = admit.Request{Ctx: context.Background(), Door: door}
	forced    = admit.Request{Ctx: context.Background(), Door: door, Force: true}
)

// Under Ageing a lane has no ring, so the two policies cover both of its forms.
var forms = map[string]admit.Policy{"ring": admit.Weighted, "no ring": admit.Ageing}

func TestLaneMatchesASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(rapid.SampledFrom([]admit.Policy{admit.Weighted, admit.Ageing}).Draw(t, "policy"))
		size := rapid.IntRange(1, 5).Draw(t, "size")
		r.slots = rapid.IntRange(0, 2).Draw(t, "slots")
		q := r.NewQueue(admit.QueueConfig{Size: size, RingSize: rapid.IntRange(1, 5).Draw(t, "ring"), Weight: 1})
		lane := q.Lane(admit.Normal)
		var model []int
		var admitted uint64
		next, suspended, paused := 0, 0, false
		full := func() bool { return len(model)+max(suspended-r.slots, 0) >= size }
		submit := func(request admit.Request) func(*rapid.T) {
			return func(t *rapid.T) {
				next++
				if err := offer(lane, next, request); full() && !request.Force {
					require.ErrorIs(t, err, admit.ErrFull)
				} else {
					require.NoError(t, err)
					model, admitted = append(model, next), admitted+1
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"try":   submit(admit.Request{Try: true}),
			"force": submit(forced),
			"replace": func(t *rapid.T) {
				next++
				oldest, removed, ok := lane.Replace(placed(next), &admit.Request{}, neverDead)
				require.Equal(t, full() && len(model) > 0, removed)
				require.Equal(t, !full() || removed, ok)
				if removed {
					require.Equal(t, model[0], oldest)
					model = model[1:]
				}
				if ok {
					model, admitted = append(model, next), admitted+1
				}
			},
			"requeue": func(t *rapid.T) {
				next++
				require.True(t, lane.Requeue(placed(next)))
				model = append(model, next)
			},
			"sweep": func(*rapid.T) {
				lane.Sweep(func(v int) (int, admit.Verdict) { return v, []admit.Verdict{admit.Keep, admit.Take}[v%2] })
				model = slices.DeleteFunc(model, func(v int) bool { return v%2 == 1 })
			},
			"tidy": func(*rapid.T) {
				r.now += time.Second
				r.Tidy(r.now)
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
			"suspend": func(t *rapid.T) {
				delta := rapid.IntRange(-suspended, 2).Draw(t, "delta")
				lane.Suspend(0, delta)
				suspended += delta
			},
			"pause": func(*rapid.T) {
				paused = !paused
				q.SetPaused(paused)
			},
			"clear": func(t *rapid.T) {
				require.Equal(t, append([]int(nil), model...), takeAll(lane))
				model = nil
			},
			"": func(t *rapid.T) {
				stats := lane.Stats()
				require.Equal(t, admitted, stats.Admitted)
				require.Equal(t, full(), stats.Full)
				require.Equal(t, len(model), q.Len(true))
				require.Equal(t, len(model) == 0, r.Empty())
				require.Equal(t, len(model) > 0 && !paused, r.Pending())
			},
		})
	})
}

func TestLongBacklogKeepsItsOrder(t *testing.T) {
	for name, policy := range forms {
		r := newRig(policy)
		lane := r.queue(3).Lane(admit.Normal)
		var want, got []int
		for range 2 { // the second time after the backlog has let go of its buffer
			for i := range 20_000 {
				require.NoError(t, offer(lane, i, forced))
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
	closing, sealing := (*admit.Set[int]).Close, (*admit.Set[int]).Seal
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
			q := r.queue(1)
			require.NoError(t, offer(q.Lane(admit.Normal), 1, patient))
			if c.request.Inside, c.request.Drained = c.inside, c.own; c.phase != nil {
				c.phase(r.Set)
				assert.ErrorIs(t, offer(q.Lane(admit.High), 2, c.request), c.want, "%s, a new lane with %s", name, form)
			}
			assert.ErrorIs(t, offer(q.Lane(admit.Normal), 3, c.request), c.want, "%s, %s", name, form)
		}
	}
}

func TestWaitersMoveUpInOrderUntilTheSetCloses(t *testing.T) {
	for _, policy := range forms {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(policy)
			lane := r.queue(1).Lane(admit.Normal)
			results := make([]error, 6)
			for i := range results {
				request := patient
				if i == 2 {
					request.MaxWait = time.Second
				}
				go func() { results[i] = offer(lane, i, request) }()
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
			assert.True(t, lane.Requeue(placed(9)))
			r.Seal()
			assert.Equal(t, []int{4, 9}, takeAll(lane))
			assert.False(t, lane.Requeue(placed(9)))
		})
	}
}

func TestLimitSpansAQueuesLanes(t *testing.T) {
	r := newRig(admit.Strict)
	q := r.NewQueue(admit.QueueConfig{Size: 8, Weight: 1, Limit: 2})
	for level := range admit.Levels {
		require.NoError(t, offer(q.Lane(level), level, patient))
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
		assert.Zero(t, r.picker.Share(c.running, nil), "while nothing waits")
		require.NoError(t, offer(r.queue(1).Lane(c.waiting), 0, patient))
		r.now += c.waited
		assert.Equal(t, c.want, r.picker.Share(c.running, nil), "%+v", c)
	}
}

func TestBoundPushesBackAsALaneDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b admit.Bound
		r := newRig(admit.Weighted)
		r.idle = true
		b.Init(&r.env, 1, admit.ByKey)
		q := r.queue(1)
		wait := admit.Request{Ctx: t.Context(), Door: q.Door(), MaxWait: admit.Forever}
		require.True(t, b.HasRoom())
		require.NoError(t, b.Acquire(&impatient))
		assert.ErrorIs(t, b.Acquire(&impatient), admit.ErrFull)
		assert.False(t, b.HasRoom())
		b.Force()
		assert.Equal(t, 2, b.Len())

		start := time.Now()
		time.AfterFunc(time.Second, b.Release)
		time.AfterFunc(time.Minute, b.Release)
		assert.NoError(t, b.Acquire(&wait))
		assert.Equal(t, time.Minute, time.Since(start))

		time.AfterFunc(time.Second, q.Close)
		assert.ErrorIs(t, b.Acquire(&wait), admit.ErrClosed, "the producer's queue has closed")
		wait.Door = r.queue(1).Door()
		time.AfterFunc(time.Second, b.Close)
		assert.ErrorIs(t, b.Acquire(&wait), admit.ErrClosed)
		assert.Equal(t, 1, b.Len())
	})
}
