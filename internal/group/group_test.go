package group

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/engine"
	"github.com/pilfer/pilfer/internal/job"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/task"
)

var errBoom = errors.New("boom")

func newGroup(t *testing.T, workers int, opts ...task.Option) *Group {
	e, err := engine.New(engine.Config{
		Sched: sched.Config{Slots: workers}, MaxDeferred: 1000,
		Main: engine.QueueConfig{Size: 1000, TenantSize: 1, Weight: 1},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	spec, err := job.Options(opts)
	g := new(Group)
	g.Init(t.Context(), e.MainQueue(), spec, err)
	return g
}

// assertAtRest checks that a group with a limit of 1 has that one place free, and waits for nothing.
func assertAtRest(t *testing.T, g *Group) {
	synctest.Wait()
	g.SetLimit(1)
	require.True(t, g.limit.HasPlace(), "a place has been lost")
	g.limit.Pass()
	assert.False(t, g.limit.HasPlace(), "a place has been given back twice")
	assert.Empty(t, g.members.Node().Targets())
	assert.Zero(t, g.pending())
}

// Members add members, fail, are retried and change the limit, all at random.
func TestPlacesAddUpWhateverMembersDo(t *testing.T) {
	retry := task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Millisecond})
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 0))
				g := newGroup(t, 1+rng.IntN(4), [][]task.Option{nil, {retry}, {task.WithKey("k")}, {task.WithDelay(time.Millisecond)}}[rng.IntN(4)]...)
				if rng.IntN(2) == 0 {
					g.KeepGoing()
				}
				var limited atomic.Bool
				var member func(seed uint64, depth int) job.MemberFunc
				member = func(seed uint64, depth int) job.MemberFunc {
					return func(context.Context) error {
						rng := rand.New(rand.NewPCG(seed, 1))
						time.Sleep(time.Duration(rng.IntN(3)) * time.Millisecond)
						if rng.IntN(4) == 0 || !limited.Swap(true) {
							g.SetLimit(1 + rng.IntN(3))
						}
						for range rng.IntN(depth + 1) {
							g.Go(member(rng.Uint64(), depth-1), rng.IntN(4) == 0)
						}
						if rng.IntN(30) == 0 {
							return errBoom
						}
						return nil
					}
				}
				for range 10 {
					g.Go(member(rng.Uint64(), 3), false)
				}
				if err := g.Wait(); err != nil {
					require.ErrorIs(t, err, errBoom)
				}
				assertAtRest(t, g)
			})
		})
	}
}

// Otherwise each task that waits for a place would lend to, and search through, all of them.
func TestGroupDoesNotWaitForMembersInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGroup(t, 2, task.WithName("with a job"))
		g.SetLimit(1)
		g.Go(func(context.Context) error {
			for range 100 {
				g.Go(func(context.Context) error { return nil }, false)
			}
			assert.Len(t, g.members.Node().Targets(), 1)
			return nil
		}, false)
		require.NoError(t, g.Wait())
		assertAtRest(t, g)
	})
}

func TestWhichErrorStands(t *testing.T) {
	type ending struct {
		err         error
		provisional bool
	}
	errLater, canceled := errors.New("later"), ending{context.Canceled, true}
	for name, c := range map[string]struct {
		endings []ending
		want    error
	}{
		"the first":                   {[]ending{{errBoom, false}, {errLater, false}, canceled}, errBoom},
		"the first of members' own":   {[]ending{canceled, {errBoom, false}, {errLater, false}}, errBoom},
		"else the first cancellation": {[]ending{canceled, {context.DeadlineExceeded, true}}, context.Canceled},
	} {
		g := newGroup(t, 1)
		for _, e := range c.endings {
			g.cancel(&g.firstCtx, e.err, e.provisional)
		}
		assert.Equal(t, c.want, g.Wait(), name)
		assert.Equal(t, c.endings[0].err, context.Cause(g.Context()), name)
	}
}

// The race detector checks that passing a member on does not touch what its attempt writes.
func TestMembersWithTimeoutsPassTheLimit(t *testing.T) {
	g := newGroup(t, 4, task.WithTimeout(time.Hour))
	g.SetLimit(3)
	var ran atomic.Int32
	var member job.MemberFunc
	member = func(context.Context) error {
		if ran.Add(1) <= 2000 {
			g.Go(member, false)
		}
		return nil
	}
	for range 3 {
		g.Go(member, false)
	}
	require.NoError(t, g.Wait())
	assert.EqualValues(t, 2003, ran.Load())
}
