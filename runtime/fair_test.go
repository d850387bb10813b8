package runtime_test

// Shares of time. In a bubble, a task that sleeps without lending its slot is
// charged that time, as if it had computed.

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

const (
	longTask  = 20 * time.Millisecond
	shortTask = 200 * time.Microsecond

	// shareMargin is how far a share may be from its weight.
	shareMargin = 0.05
)

var everyPolicy = []runtime.Policy{runtime.Weighted, runtime.Strict, runtime.RoundRobin, runtime.Ageing, runtime.Fair}

// A contest keeps a runtime backlogged with the work of several parties, and adds
// up the time that each gets.
type contest struct {
	t       *testing.T
	ctx     context.Context
	clients sync.WaitGroup

	mu   sync.Mutex
	used map[string]time.Duration
}

func newContest(t *testing.T) *contest {
	c := &contest{t: t, ctx: t.Context(), used: map[string]time.Duration{}}
	t.Cleanup(c.clients.Wait)
	return c
}

// spend holds the caller's slot for d, on behalf of party.
func (c *contest) spend(party string, d time.Duration) {
	if c.ctx.Err() != nil {
		return
	}
	time.Sleep(d)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used[party] += d
}

func (c *contest) task(party string, d time.Duration) func(context.Context) error {
	return func(context.Context) error { c.spend(party, d); return nil }
}

// repeat has 8 clients call request until the test ends.
func (c *contest) repeat(request func() error) {
	for range 8 {
		c.clients.Go(func() {
			for c.ctx.Err() == nil && assert.NoError(c.t, request()) { //nolint:revive // The condition does the work.
			}
		})
	}
}

// enter is repeat for a request that submits fn and waits for it.
func (c *contest) enter(to runtime.Executor, fn func(context.Context) error, opts ...task.Option) {
	c.repeat(func() error { return submitThenWait(to, fn, opts...) })
}

func submitThenWait(to runtime.Executor, fn func(context.Context) error, opts ...task.Option) error {
	f, err := trySubmit(background, to, fn, opts...)
	if err != nil {
		return err
	}
	return errOf(f)
}

// shares returns each party's part of the time that is used in the next d, and that time.
func (c *contest) shares(d time.Duration) (map[string]float64, time.Duration) {
	c.mu.Lock()
	clear(c.used)
	c.mu.Unlock()
	time.Sleep(d)
	c.mu.Lock()
	defer c.mu.Unlock()
	var total time.Duration
	for _, used := range c.used {
		total += used
	}
	shares := map[string]float64{}
	for party, used := range c.used {
		shares[party] = float64(used) / float64(total)
	}
	return shares, total
}

// assertShares checks the next second, in which the given workers must stay busy.
func (c *contest) assertShares(workers int, want map[string]float64) {
	c.t.Helper()
	got, total := c.shares(time.Second)
	for party, share := range want {
		assert.InDelta(c.t, share, got[party], shareMargin, "%s, of %v", party, got)
	}
	assert.GreaterOrEqual(c.t, total.Seconds(), 0.95*float64(workers), "workers idled")
}

func TestFairQueuesShareTimeByWeight(t *testing.T) {
	for _, weights := range [][2]int{{1, 1}, {1, 4}, {4, 1}, {1000, 250}} {
		inBubble(t, fmt.Sprint(weights), func(t *testing.T) {
			rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair}), newContest(t)
			c.enter(newQueue(t, rt, runtime.QueueConfig{Name: "long", Weight: weights[0]}), c.task("long", longTask))
			c.enter(newQueue(t, rt, runtime.QueueConfig{Name: "short", Weight: weights[1]}), c.task("short", shortTask))
			c.assertShares(2, map[string]float64{"long": float64(weights[0]) / float64(weights[0]+weights[1])})
		})
	}
}

func TestFairPrioritiesShareTimeFiveToThreeToTwo(t *testing.T) {
	for _, long := range []task.Priority{task.Low, task.Normal, task.High} {
		inBubble(t, fmt.Sprint("long tasks at ", long), func(t *testing.T) {
			rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair}), newContest(t)
			for _, p := range []task.Priority{task.Low, task.Normal, task.High} {
				length := time.Millisecond
				if p == long {
					length = longTask
				}
				c.enter(rt, c.task(p.String(), length), task.WithPriority(p))
			}
			c.assertShares(2, map[string]float64{"high": 0.5, "normal": 0.3, "low": 0.2})
		})
	}
}

func TestFairImmediateTasksStarveNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Fair}), newContest(t)
		c.enter(rt, c.task("immediate", time.Millisecond), task.WithPriority(task.Immediate))
		c.enter(rt, c.task("low", time.Millisecond), task.WithPriority(task.Low))
		shares, _ := c.shares(time.Second)
		assert.Greater(t, shares["immediate"], 0.95)
		assert.Positive(t, shares["low"])
	})
}

func TestFairChargesBareFunctionsToTheirQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair, QueueSize: 8}), newContest(t)
		named := newQueue(t, rt, runtime.QueueConfig{})
		c.repeat(func() error { return rt.Go(background, func() { c.spend("own", longTask) }) })
		c.repeat(func() error { return named.Go(background, func() { c.spend("named", shortTask) }) })
		c.assertShares(2, map[string]float64{"own": 0.5})
	})
}

func TestFairQueueSavesNothingUpWhileIdleOrPaused(t *testing.T) {
	for _, paused := range []bool{false, true} {
		inBubble(t, fmt.Sprint("paused ", paused), func(t *testing.T) {
			rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair}), newContest(t)
			late := newQueue(t, rt, runtime.QueueConfig{})
			require.NoError(t, submitThenWait(late, succeed))
			c.enter(rt, c.task("steady", longTask))
			if paused {
				late.Pause()
				c.enter(late, c.task("late", longTask))
			}
			time.Sleep(5 * time.Second)
			if late.Resume(); !paused {
				c.enter(late, c.task("late", longTask))
			}
			c.assertShares(2, map[string]float64{"late": 0.5})
		})
	}
}

func TestFairGivesWhatALimitedQueueCannotUseToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 4, Policy: runtime.Fair}), newContest(t)
		c.enter(newQueue(t, rt, runtime.QueueConfig{Weight: 100, MaxConcurrent: 1}), c.task("serial", time.Millisecond))
		c.enter(rt, c.task("own", time.Millisecond))
		c.assertShares(4, map[string]float64{"serial": 0.25})
	})
}

func TestFairDividesByPriorityThenQueueThenTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair}), newContest(t)
		api := newQueue(t, rt, runtime.QueueConfig{Weight: 2})
		c.enter(rt, c.task("low", longTask), task.WithPriority(task.Low))
		c.enter(rt, c.task("own", time.Millisecond))
		c.enter(api, c.task("small", longTask), task.WithTenant("small", 1))
		c.enter(api, c.task("large", time.Millisecond), task.WithTenant("large", 3))
		c.assertShares(2, map[string]float64{"low": 0.4, "own": 0.2, "small": 0.1, "large": 0.3})
	})
}

func TestWeightedStillCountsStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 2}), newContest(t)
		c.enter(rt, c.task("long", longTask), task.WithTenant("a", 1)) // a tenant turns the meters on
		c.enter(newQueue(t, rt, runtime.QueueConfig{}), c.task("short", shortTask))
		c.assertShares(2, map[string]float64{"long": 0.99})
	})
}

func TestQueueTimeIsTheTimeOnWorkers(t *testing.T) {
	needsStats(t)
	for _, policy := range []runtime.Policy{runtime.Fair, runtime.Weighted} {
		inBubble(t, policy.String(), func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2, Policy: policy})
			q := newQueue(t, rt, runtime.QueueConfig{})
			done := func(err error) {
				require.NoError(t, err)
				synctest.Wait() // so that the next task wakes a worker, and all are timed
			}
			for range 10 {
				done(submitThenWait(q, sleeping(time.Second), task.WithTenant("a", 1)))
				done(submitThenWait(q, sleeping(time.Second)))
				done(submitThenWait(rt, lending(time.Second)))
			}
			queues := rt.Stats().Queues
			assert.InDelta(t, 20, queues[1].Time.Seconds(), 0.1)
			assert.InDelta(t, 0, queues[0].Time.Seconds(), 0.1, "a lent slot is not used")
		})
	}
}

// sleeping returns a task that holds its slot for d.
func sleeping(d time.Duration) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return nil }
}

// lending returns a task that is suspended for d.
func lending(d time.Duration) func(context.Context) error {
	return func(context.Context) error {
		runtime.Blocking(func() { time.Sleep(d) })
		return nil
	}
}

func TestTenantWhoseTasksStandInLineGetsItsShare(t *testing.T) {
	lined := map[string]func(*runtime.Runtime, *contest){
		"a key": func(rt *runtime.Runtime, c *contest) { c.enter(rt, c.task("lined", time.Millisecond), asModest, onKey) },
		"a key and no tenant": func(rt *runtime.Runtime, c *contest) {
			c.enter(rt, c.task("lined", time.Millisecond), onKey)
		},
		"a group's limit": func(rt *runtime.Runtime, c *contest) {
			c.clients.Go(func() {
				assert.NoError(c.t, rt.Run(background, func(w *runtime.Worker) error {
					return spreadInGroup(1)(rt, w, 2000, func() { c.spend("lined", time.Millisecond) })
				}, asModest))
			})
		},
	}
	for name, enter := range lined {
		for _, policy := range []runtime.Policy{runtime.Weighted, runtime.Fair} {
			inBubble(t, fmt.Sprint(name, ", ", policy), func(t *testing.T) {
				rt, c := newRuntime(t, runtime.Config{Workers: 1, Policy: policy}), newContest(t)
				c.enter(rt, c.task("bulk", longTask), asFlooder)
				enter(rt, c)
				c.assertShares(1, map[string]float64{"lined": 0.5})
			})
		}
	}
	inBubble(t, "a key in a queue of its own", func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Fair}), newContest(t)
		c.enter(rt, c.task("bulk", longTask))
		c.enter(newQueue(t, rt, runtime.QueueConfig{}), c.task("lined", time.Millisecond), onKey)
		c.assertShares(1, map[string]float64{"lined": 0.5})
	})
}

// This runs on the real clock, by which time slices end. It compares the time that is
// charged, since on a loaded machine the work that gets done in it varies.
func TestFairKeepsItsWeightsAmongTasksThatYield(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair})
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	rt.Pause()
	for _, weight := range []int{1, 19} {
		q := newQueue(t, rt, runtime.QueueConfig{Name: fmt.Sprint(weight), Weight: weight})
		for range 1000 {
			submitIn(ctx, t, q, func(ctx context.Context) error {
				for start := time.Now(); time.Since(start) < longTask && ctx.Err() == nil; {
					runtime.Yield()
				}
				return nil
			})
		}
	}
	rt.Resume()
	var light, heavy time.Duration
	require.Eventually(t, func() bool {
		queues := rt.Stats().Queues
		light, heavy = queues[1].Time, queues[2].Time
		return light+heavy > 2*time.Second
	}, patience, 50*time.Millisecond)
	assert.InDelta(t, 0.05, light.Seconds()/(light+heavy).Seconds(), shareMargin)
}
