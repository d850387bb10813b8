package errgroup_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	goruntime "runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/errgroup"
	"github.com/pilfer/pilfer/stats"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

func succeed() error { return nil }

// A peak records the most that were ever under way.
type peak struct {
	mu        sync.Mutex
	now, most int
}

func (p *peak) add(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now += delta
	p.most = max(p.most, p.now)
}

func setProcs(t *testing.T, n int) {
	before := goruntime.GOMAXPROCS(n)
	t.Cleanup(func() { goruntime.GOMAXPROCS(before) })
}

func TestEveryMemberRunsAndTheFirstErrorWins(t *testing.T) {
	g, ctx := errgroup.WithContext(t.Context())
	g.Go(func() error { return errBoom })
	<-ctx.Done()
	var ran atomic.Int32
	for range 1000 {
		g.Go(func() error { ran.Add(1); return ctx.Err() })
	}
	assert.Equal(t, errBoom, g.Wait())
	assert.Equal(t, errBoom, context.Cause(ctx))
	assert.EqualValues(t, 1000, ran.Load())
}

func TestWaitCancelsTheContextAndTheGroupCanBeUsedAgain(t *testing.T) {
	g, ctx := errgroup.WithContext(t.Context())
	g.Go(succeed)
	require.NoError(t, g.Wait())
	assert.Equal(t, context.Canceled, context.Cause(ctx))
	g.Go(func() error { return errBoom })
	assert.Equal(t, errBoom, g.Wait())
}

func TestGoNeverWaitsHoweverManyAreBlocked(t *testing.T) {
	const members = 10_000 // more than the runtime's queue holds
	var g errgroup.Group
	var all sync.WaitGroup
	all.Add(members)
	for range members {
		g.Go(func() error { all.Done(); all.Wait(); return nil })
	}
	assert.NoError(t, g.Wait())
}

func TestLimitHoldsBackItsCallerInAMemberAndInATask(t *testing.T) {
	for name, host := range map[string]func(func() error) error{
		"a goroutine": func(fn func() error) error { return fn() },
		"a member":    func(fn func() error) error { var g errgroup.Group; g.Go(fn); return g.Wait() },
		"a task": func(fn func() error) error {
			return runtime.Default().Run(context.Background(), func(*runtime.Worker) error { return fn() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var chunks peak
				began := time.Now()
				assert.NoError(t, host(func() error {
					var g errgroup.Group
					g.SetLimit(20)
					for range 100 {
						chunks.add(+1)
						g.Go(func() error { time.Sleep(time.Second); chunks.add(-1); return nil })
					}
					return g.Wait()
				}))
				assert.Equal(t, 21, chunks.most)
				assert.Equal(t, 5*time.Second, time.Since(began))
			})
		})
	}
}

func TestTryGoIsFalseOnlyAtTheLimit(t *testing.T) {
	var g errgroup.Group
	g.SetLimit(0)
	assert.False(t, g.TryGo(succeed))

	g.SetLimit(1)
	release := make(chan struct{})
	assert.True(t, g.TryGo(func() error { <-release; return errBoom }))
	assert.False(t, g.TryGo(succeed))
	assert.PanicsWithError(t, "errgroup: modify limit while 1 goroutines in the group are still active", func() { g.SetLimit(2) })
	close(release)
	require.Equal(t, errBoom, g.Wait())
	assert.True(t, g.TryGo(succeed), "after an error")
	assert.Equal(t, errBoom, g.Wait())
}

func TestGoexitIsASuccessAndALockedThreadIsNotReused(t *testing.T) {
	var g errgroup.Group
	for i := range 300 {
		g.Go(func() error {
			assert.Zero(t, goroutine.Locks())
			assert.False(t, debug.SetPanicOnFault(true))
			switch i % 100 {
			case 50:
				goruntime.Goexit()
			case 70:
				goruntime.LockOSThread()
			}
			return nil
		})
	}
	assert.NoError(t, g.Wait())
}

func panickingMember() error { panic("boom") }

func TestPanicEndsTheProgramWithTheMembersStack(t *testing.T) {
	if os.Getenv("ERRGROUP_PANIC") != "" {
		var g errgroup.Group
		g.Go(panickingMember)
		_ = g.Wait()
		os.Exit(0)
	}
	if testing.Short() {
		t.Skip("it starts a process, which an emulator may not manage")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "ERRGROUP_PANIC=1")
	output, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Equal(t, 2, cmd.ProcessState.ExitCode())
	assert.Contains(t, string(output), "panic: boom")
	assert.Contains(t, string(output), "errgroup_test.panickingMember")
}

func TestEachMemberBearsItsCallersLabels(t *testing.T) {
	var g errgroup.Group
	add := func() {
		want := goroutine.CurrentLabels()
		g.Go(func() error { assert.Equal(t, want, goroutine.CurrentLabels()); return nil })
	}
	for range 100 {
		pprof.Do(t.Context(), pprof.Labels("request", "7"), func(context.Context) { add() })
		add()
	}
	assert.NoError(t, g.Wait())
}

func TestMembersRunInTheirCallersBubble(t *testing.T) {
	var g errgroup.Group
	sleep := func(d time.Duration) time.Duration {
		began := time.Now()
		for range 50 {
			g.Go(func() error { time.Sleep(d); return nil })
		}
		require.NoError(t, g.Wait())
		return time.Since(began)
	}
	for range 2 {
		sleep(0)
		synctest.Test(t, func(t *testing.T) { assert.Equal(t, time.Hour, sleep(time.Hour)) })
	}
}

func TestTreeRunsDepthFirstOnFewGoroutines(t *testing.T) {
	setProcs(t, 2)
	var open peak
	var goroutines sync.Map
	var tree func(depth int) error
	tree = func(depth int) error {
		goroutines.Store(goroutine.ID(), true)
		if depth == 0 {
			return nil
		}
		open.add(+1)
		defer open.add(-1)
		var g errgroup.Group
		for range 6 {
			g.Go(func() error { return tree(depth - 1) })
		}
		return g.Wait()
	}
	require.NoError(t, tree(6))
	used := 0
	for range goroutines.Range {
		used++
	}
	// Some 25 are usual. A worker whose thread the system holds up is replaced, which can add over a hundred.
	assert.Less(t, open.most, 750, "of 9,331 groups")
	assert.Less(t, used, 2000, "for 55,986 members")
}

func TestSmallGroupIsNotBuriedUnderALargeOne(t *testing.T) {
	setProcs(t, 2)
	const many = 20_000
	var large, small errgroup.Group
	var ran atomic.Int32
	var smallEnded atomic.Bool
	for range many {
		large.Go(func() error {
			for began := time.Now(); !smallEnded.Load() && time.Since(began) < time.Millisecond; { //nolint:revive // It computes.
			}
			ran.Add(1)
			return nil
		})
	}
	before := ran.Load()
	for range 3 {
		small.Go(succeed)
	}
	require.NoError(t, small.Wait())
	assert.Less(t, ran.Load()-before, int32(many/4))
	smallEnded.Store(true)
	assert.NoError(t, large.Wait())
}

func TestLongMemberShowsInTheDefaultRuntimesStats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g errgroup.Group
		g.Go(func() error { time.Sleep(time.Hour); return nil })
		time.Sleep(time.Minute)
		assert.True(t, slices.ContainsFunc(runtime.Default().Stats().Running, func(task stats.Task) bool {
			return task.Queue == "errgroup" && task.Age == time.Minute
		}))
		assert.NoError(t, g.Wait())
	})
}

// A goroutine of x/sync's errgroup is no task, and so nor is a member.
func TestMemberMeetsARuntimesBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := runtime.New(runtime.Config{Workers: 1})
		require.NoError(t, err)
		var g errgroup.Group
		var running peak
		for range 5 {
			g.Go(func() error {
				return rt.Run(t.Context(), func(*runtime.Worker) error {
					running.add(+1)
					defer running.add(-1)
					time.Sleep(time.Second)
					return nil
				})
			})
		}
		assert.NoError(t, g.Wait())
		assert.NoError(t, rt.Close())
		assert.Equal(t, 1, running.most)
	})
}
