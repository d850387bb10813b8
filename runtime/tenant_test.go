package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

var (
	asFlooder = task.WithTenant("flooder", 1)
	asModest  = task.WithTenant("modest", 1)
)

func TestTenantsShareTimeByWeightUnderEveryPolicy(t *testing.T) {
	for _, policy := range everyPolicy {
		for _, weights := range [][2]int{{1, 1}, {1, 4}, {1000, 250}} {
			inBubble(t, fmt.Sprint(policy, weights), func(t *testing.T) {
				rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: policy}), newContest(t)
				c.enter(rt, c.task("long", longTask), task.WithTenant("long", weights[0]))
				c.enter(rt, c.task("short", 2*shortTask), task.WithTenant("short", weights[1]))
				c.assertShares(2, map[string]float64{"long": float64(weights[0]) / float64(weights[0]+weights[1])})
			})
		}
	}
}

func TestTenantsShareThePlacesOfALimitedQueue(t *testing.T) {
	for name, blocker := range map[string]task.Option{"a tenant": asFlooder, "no tenant": {}} {
		inBubble(t, name, func(t *testing.T) {
			q := newQueue(t, newRuntime(t, runtime.Config{Workers: 2}), runtime.QueueConfig{Name: "q", MaxConcurrent: 2})
			var blocked, computed atomic.Int64
			for range 400 {
				submit(t, q, func(context.Context) error {
					runtime.Blocking(func() { time.Sleep(100 * time.Millisecond) })
					blocked.Add(100)
					return nil
				}, blocker)
				submit(t, q, func(context.Context) error {
					time.Sleep(10 * time.Millisecond)
					computed.Add(10)
					return nil
				}, asModest)
			}
			time.Sleep(3 * time.Second)
			assert.InEpsilon(t, blocked.Load(), computed.Load(), 0.15)
			q.Clear()
		})
	}
}

func TestTasksWithoutATenantCountAsOneOfWeightOne(t *testing.T) {
	for _, policy := range everyPolicy {
		inBubble(t, policy.String(), func(t *testing.T) {
			rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: policy}), newContest(t)
			c.enter(rt, c.task("nobody", longTask))
			c.enter(rt, c.task("tenant", time.Millisecond), task.WithTenant("tenant", 3))
			c.assertShares(2, map[string]float64{"nobody": 0.25})
		})
	}
}

func TestLatestWeightOfATenantHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 2}), newContest(t)
		upgrade := time.Now().Add(time.Second)
		c.enter(rt, c.task("b", time.Millisecond), task.WithTenant("b", 1))
		c.repeat(func() error {
			weight := 1
			if time.Now().After(upgrade) {
				weight = 4
			}
			return submitThenWait(rt, c.task("a", time.Millisecond), task.WithTenant("a", weight))
		})
		c.assertShares(2, map[string]float64{"a": 0.5})
		c.assertShares(2, map[string]float64{"a": 0.8})
	})
}

// spreads are the ways in which a task can have work called n times by others, and wait for that.
var spreads = map[string]func(rt *runtime.Runtime, w *runtime.Worker, n int, work func()) error{
	"Submit": func(rt *runtime.Runtime, w *runtime.Worker, n int, work func()) (err error) {
		children := make([]job, n)
		for i := range children {
			if children[i], err = trySubmit(background, rt, func(context.Context) error { work(); return nil }); err != nil {
				return err
			}
		}
		for _, f := range task.AsCompleted(w.Context(), children...) {
			err = errors.Join(err, errOf(f))
		}
		return err
	},
	"Go": func(rt *runtime.Runtime, _ *runtime.Worker, n int, work func()) (err error) {
		var wg sync.WaitGroup
		wg.Add(n)
		for range n {
			err = errors.Join(err, rt.Go(background, func() { work(); wg.Done() }))
		}
		runtime.Blocking(wg.Wait)
		return err
	},
	"Group":              spreadInGroup(-1),
	"Group with a limit": spreadInGroup(8),
	"Run": func(rt *runtime.Runtime, w *runtime.Worker, n int, work func()) (err error) {
		for range n {
			err = errors.Join(err, rt.Run(w.Context(), func(*runtime.Worker) error { work(); return nil }))
		}
		return err
	},
	"forks": func(_ *runtime.Runtime, w *runtime.Worker, n int, work func()) error {
		return spreadInScope(w, n, work)
	},
	"DoContext": func(_ *runtime.Runtime, _ *runtime.Worker, n int, work func()) error {
		return runtime.DoContext(background, func(w *runtime.Worker) error { return spreadInScope(w, n, work) })
	},
}

func spreadInGroup(limit int) func(*runtime.Runtime, *runtime.Worker, int, func()) error {
	return func(rt *runtime.Runtime, w *runtime.Worker, n int, work func()) error {
		g := rt.NewGroup(w.Context())
		g.SetLimit(limit)
		for range n {
			g.Go(func(context.Context) error { work(); return nil })
		}
		return g.Wait()
	}
}

func spreadInScope(w *runtime.Worker, n int, work func()) error {
	runtime.WithScope(w, func(s *runtime.Scope) {
		for range n {
			s.Spawn(w, func(*runtime.Worker) { work() })
		}
	})
	return nil
}

func TestTenantGainsNothingByForksOrChildren(t *testing.T) {
	for name, spread := range spreads {
		for _, policy := range []runtime.Policy{runtime.Weighted, runtime.Fair} {
			for _, p := range []task.Priority{task.Normal, task.High} {
				if name == "Go" && p != task.Normal {
					continue // nothing raises a bare function, so it does not compete with High tasks
				}
				inBubble(t, fmt.Sprint(name, ", ", policy, ", ", p), func(t *testing.T) {
					rt, c := newRuntime(t, runtime.Config{Workers: 2, Policy: policy}), newContest(t)
					c.enter(rt, c.task("modest", time.Millisecond), asModest, task.WithPriority(p))
					c.repeat(func() error {
						return rt.Run(background, func(w *runtime.Worker) error {
							return spread(rt, w, 16, func() { c.spend("flooder", time.Millisecond) })
						}, asFlooder, task.WithPriority(p))
					})
					c.assertShares(2, map[string]float64{"flooder": 0.5})
				})
			}
		}
	}
}

func TestChildrenInheritTheTenantUnlessTheyNameOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started journal[string]
		rt := newRuntime(t, runtime.Config{Workers: 1, Observer: func(e task.Event) {
			if e.Kind == task.Started {
				started.add(e.Name + ":" + e.Tenant)
			}
		}})
		q, other := newQueue(t, rt, runtime.QueueConfig{}), newRuntime(t, runtime.Config{})
		require.NoError(t, submitThenWait(rt, func(context.Context) error {
			return errors.Join(
				submitThenWait(q, func(context.Context) error { return rt.Go(background, noop) }, task.WithName("child")),
				submitThenWait(rt, succeed, task.WithName("own"), asModest),
				submitThenWait(other, succeed),
				<-async(func() error { _, err := trySubmit(background, rt, succeed, task.WithName("outside")); return err }))
		}, task.WithName("parent"), asFlooder))
		synctest.Wait()
		assert.ElementsMatch(t, []string{"parent:flooder", "child:flooder", ":flooder", "own:modest", "outside:"}, started.all())
	})
}

func TestTenantGainsNothingByLyingIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 2}), newContest(t)
		submit(t, rt, succeed, asFlooder, task.WithDelay(time.Hour)) // so that it is remembered
		c.enter(rt, c.task("modest", longTask), asModest)
		time.Sleep(10 * time.Second)
		c.enter(rt, c.task("flooder", longTask), asFlooder)
		c.assertShares(2, map[string]float64{"flooder": 0.5})
	})
}

func TestTenantLosesNothingByHavingRunAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 2}), newContest(t)
		for range 100 {
			require.NoError(t, submitThenWait(rt, sleeping(time.Second), asModest))
		}
		c.enter(rt, c.task("flooder", longTask), asFlooder)
		synctest.Wait()
		c.enter(rt, c.task("modest", longTask), asModest)
		c.assertShares(2, map[string]float64{"modest": 0.5})
	})
}

func TestTenantGainsNothingBySendingTasksOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 1}), newContest(t)
		c.enter(rt, c.task("modest", time.Millisecond), asModest)
		c.clients.Go(func() {
			for c.ctx.Err() == nil {
				assert.NoError(t, submitThenWait(rt, c.task("flooder", longTask), asFlooder))
				synctest.Wait()
			}
		})
		shares, _ := c.shares(time.Second)
		assert.Less(t, shares["flooder"], 0.5+shareMargin)
		assert.Greater(t, shares["flooder"], 0.25)
	})
}

func TestStreamOfNewTenantsStarvesNoOldOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, c := newRuntime(t, runtime.Config{Workers: 1}), newContest(t)
		c.enter(rt, c.task("modest", time.Millisecond), asModest)
		var names journal[bool]
		c.repeat(func() error {
			names.add(true)
			return submitThenWait(rt, c.task("new", time.Millisecond), task.WithTenant(strconv.Itoa(len(names.all())), 1))
		})
		c.assertShares(1, map[string]float64{"modest": 1.0 / 9}) // beside 8 others at any time
	})
}

// fanOut returns a task that submits 100 children, the first time that it runs.
func fanOut(q *runtime.Queue, child func(context.Context) error, opts ...task.Option) func(context.Context) error {
	var once sync.Once
	return func(ctx context.Context) error {
		once.Do(func() {
			for range 100 {
				_, _ = trySubmit(ctx, q, child, opts...)
			}
		})
		return nil
	}
}

func TestFloodingTenantLocksNobodyOut(t *testing.T) {
	const length = 10 * time.Millisecond
	for _, overflow := range []runtime.Overflow{runtime.Wait, runtime.Refuse, runtime.DropOldest, runtime.Unbounded} {
		for name, flood := range map[string]func(q *runtime.Queue) (func(context.Context) error, task.Option){
			"computing": func(*runtime.Queue) (func(context.Context) error, task.Option) {
				return sleeping(length), task.Option{}
			},
			"suspending": func(*runtime.Queue) (func(context.Context) error, task.Option) {
				return lending(time.Second), task.Option{}
			},
			"with children that suspend": func(q *runtime.Queue) (func(context.Context) error, task.Option) {
				return fanOut(q, lending(time.Second)), task.Option{}
			},
			"delayed": func(*runtime.Queue) (func(context.Context) error, task.Option) {
				return succeed, task.WithDelay(time.Second)
			},
			"with a key": func(*runtime.Queue) (func(context.Context) error, task.Option) {
				return sleeping(length), task.WithKey("k")
			},
			"retrying": func(*runtime.Queue) (func(context.Context) error, task.Option) {
				return failBoom, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second})
			},
			"with children": func(q *runtime.Queue) (func(context.Context) error, task.Option) {
				return fanOut(q, sleeping(length)), task.Option{}
			},
			"with delayed children": func(q *runtime.Queue) (func(context.Context) error, task.Option) {
				return fanOut(q, succeed, task.WithDelay(time.Second)), task.Option{}
			},
			"with children that retry": func(q *runtime.Queue) (func(context.Context) error, task.Option) {
				return fanOut(q, failBoom, task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Second})), task.Option{}
			},
			"with children that have a key": func(q *runtime.Queue) (func(context.Context) error, task.Option) {
				return fanOut(q, lending(time.Second), task.WithKey("k")), task.Option{}
			},
		} {
			inBubble(t, fmt.Sprint(overflow, ", ", name), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 2, MaxDeferred: 64})
				q := newQueue(t, rt, runtime.QueueConfig{Size: 64, Overflow: overflow})
				fn, option := flood(q)
				defer q.Clear()
				for range 4 {
					for range 50 {
						go func() { _, _ = trySubmit(t.Context(), q, fn, asFlooder, option) }()
						synctest.Wait()
					}
					start := time.Now()
					require.NoError(t, submitThenWait(q, succeed, asModest))
					require.NoError(t, submitThenWait(q, succeed, asModest, task.WithDelay(1)))
					require.LessOrEqual(t, time.Since(start), 2*length+time.Millisecond)
				}
			})
		}
	}
}

func TestTenantSizeFollowsTheOverflow(t *testing.T) {
	fill := func(t *testing.T, cfg runtime.QueueConfig, n int) (*runtime.Queue, []job) {
		q := newQueue(t, newRuntime(t, runtime.Config{Workers: 1}), cfg)
		q.Pause()
		queued := []job{submit(t, q, succeed, asModest)}
		for range n {
			queued = append(queued, submit(t, q, succeed, asFlooder))
		}
		return q, queued
	}
	for want, cfg := range map[int]runtime.QueueConfig{8: {Size: 64}, 1: {Size: 7}, 3: {Size: 64, TenantSize: 3}} {
		inBubble(t, fmt.Sprint("refuse at ", want), func(t *testing.T) {
			cfg.Overflow = runtime.Refuse
			q, queued := fill(t, cfg, want)
			_, err := trySubmit(background, q, mustNotRun(t), asFlooder)
			assert.ErrorIs(t, err, runtime.ErrQueueFull)
			submit(t, q, succeed, asFlooder, task.WithPriority(task.High))
			queued[1].Cancel()
			submit(t, q, succeed, asFlooder)
		})
	}
	inBubble(t, "drop the tenant's own oldest", func(t *testing.T) {
		_, queued := fill(t, runtime.QueueConfig{TenantSize: 2, Overflow: runtime.DropOldest}, 3)
		assert.ErrorIs(t, errOf(queued[1]), task.ErrDropped)
		assert.Equal(t, task.Pending, queued[0].Outcome())
		assert.Equal(t, task.Pending, queued[2].Outcome())
	})
	inBubble(t, "a full queue drops from the longest tenant", func(t *testing.T) {
		q, queued := fill(t, runtime.QueueConfig{Size: 4, TenantSize: 4, Overflow: runtime.DropOldest}, 3)
		submit(t, q, succeed, asModest)
		assert.ErrorIs(t, errOf(queued[1]), task.ErrDropped)
		assert.Equal(t, task.Pending, queued[0].Outcome())
	})
	inBubble(t, "wait", func(t *testing.T) {
		q, _ := fill(t, runtime.QueueConfig{TenantSize: 2}, 2)
		_, err := trySubmit(background, q, mustNotRun(t), asFlooder, task.WithMaxWait(time.Second))
		assert.ErrorIs(t, err, runtime.ErrQueueFull)
		producer := async(func() error { return submitThenWait(q, succeed, asFlooder) })
		assert.True(t, isStuck(producer))
		q.Resume()
		assert.NoError(t, <-producer)
	})
	inBubble(t, "tasks whose context has ended take no room", func(t *testing.T) {
		q, _ := fill(t, runtime.QueueConfig{TenantSize: 2, Overflow: runtime.Refuse}, 1)
		ctx, cancel := context.WithCancel(background)
		submitIn(ctx, t, q, mustNotRun(t), asFlooder)
		cancel()
		submit(t, q, succeed, asFlooder)
	})
}

func TestTenantsAndKeysThatCameAndWentLeaveNoMemory(t *testing.T) {
	for name, option := range map[string]func(string) task.Option{
		"tenants": func(name string) task.Option { return task.WithTenant(name, 1) },
		"keys":    task.WithKey,
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{Workers: 2, Policy: runtime.Fair})
			const atOnce = 10_000
			q := newQueue(t, rt, runtime.QueueConfig{Size: atOnce})
			before := liveHeap()
			for round := range max(scaled(scaled(1_000_000))/atOnce, 3) {
				q.Pause()
				for i := range atOnce {
					if _, err := trySubmit(background, q, succeed, option(strconv.Itoa(round*atOnce+i))); err != nil {
						require.NoError(t, err)
					}
				}
				q.Resume()
				require.NoError(t, q.Flush(background))
			}
			afterCollections(t, "the heap has grown", func() bool { return liveHeap() < before+2<<20 })
			assert.LessOrEqual(t, len(rt.Stats().Tenants), 10)
		})
	}
}

func TestRefusedTenantsAndKeysLeaveNoMemory(t *testing.T) {
	rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1, Overflow: runtime.Refuse})
	rt.Pause()
	submit(t, rt, succeed)
	before := liveHeap()
	for i := range scaled(200_000) {
		name := strconv.Itoa(i)
		if _, err := trySubmit(background, rt, succeed, task.WithTenant(name, 1), task.WithKey(name)); !errors.Is(err, runtime.ErrQueueFull) {
			require.ErrorIs(t, err, runtime.ErrQueueFull)
		}
	}
	assert.Less(t, liveHeap(), before+2<<20)
}

func TestBadTenantOrKeyNamesTheCause(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	for want, opts := range map[string][]task.Option{
		"WithTenant: .*name.* empty":   {task.WithTenant("", 1)},
		"WithTenant: .*257.*256":       {task.WithTenant(strings.Repeat("x", 257), 1)},
		"WithTenant: weight 0 .*1000":  {task.WithTenant("a", 0)},
		"WithTenant: weight -1 ":       {task.WithTenant("a", -1)},
		"WithTenant: weight 1001 ":     {task.WithTenant("a", 1001)},
		"WithKey: .*key.* empty":       {task.WithKey("")},
		"WithKey: .*1025.*1024":        {task.WithKey(strings.Repeat("x", 1025))},
		"WithKey.*(WithPeriod|period)": {task.WithKey("k"), task.WithPeriod(time.Second)},
	} {
		_, err := trySubmit(background, rt, mustNotRun(t), opts...)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
		assert.NotContains(t, err.Error(), "xxx", "a client's text is not repeated")
		g := rt.NewGroup(background, opts...)
		g.Go(mustNotRun(t))
		assert.EqualError(t, g.Wait(), err.Error())
	}
	assert.NoError(t, submitThenWait(rt, succeed, task.WithTenant(strings.Repeat("x", 256), 1000), task.WithKey(strings.Repeat("x", 1024))))
}

func TestTenantNamesStayTextInLogsAndTables(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		rt := newRuntime(t, runtime.Config{Observer: task.LogEvents(slog.New(slog.NewTextHandler(&log, nil)))})
		hold := newGate(t)
		f := submit(t, rt, func(context.Context) error { hold.wait(); return errBoom }, task.WithTenant("acme\nforged\x1b[2J\xff", 1))
		synctest.Wait()
		table := rt.Stats().String()
		hold.open()
		require.ErrorIs(t, errOf(f), errBoom)
		for _, text := range []string{log.String(), table} {
			assert.Contains(t, text, "acme")
			assert.NotContains(t, text, "\nforged")
			assert.NotContains(t, text, "\x1b")
		}
	})
}

// A task that waits keeps its place but uses next to no time, so no limit on time would end a run of them.
func TestTenantAmongManyHasNoRunUnderMaxConcurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tenants = 70
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{Name: "q", MaxConcurrent: 1})
		var started journal[int]
		rt.Pause()
		for i := range 3 * tenants {
			submit(t, q, func(context.Context) error {
				started.fn(i % tenants)()
				runtime.Blocking(func() { time.Sleep(100 * time.Millisecond) })
				return nil
			}, task.WithTenant(fmt.Sprint(i%tenants), 1))
		}
		require.NoError(t, rt.Close())
		firstRound := slices.Sorted(slices.Values(started.all()[:tenants]))
		assert.Len(t, slices.Compact(firstRound), tenants)
	})
}
