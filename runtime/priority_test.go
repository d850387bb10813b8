package runtime_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

var priorityOf = map[rune]task.Priority{'L': task.Low, 'N': task.Normal, 'H': task.High, 'I': task.Immediate}

// startOrder queues a task for each letter on one paused worker, and returns the
// letters in the order in which the tasks start. A dot lets a second pass.
func startOrder(t *testing.T, cfg runtime.Config, letters string) (order string) {
	synctest.Test(t, func(t *testing.T) {
		cfg.Workers = 1
		rt := newRuntime(t, cfg)
		rt.Pause()
		var started journal[rune]
		for _, letter := range letters {
			if letter == '.' {
				time.Sleep(time.Second)
			} else {
				submit(t, rt, started.task(letter), task.WithPriority(priorityOf[letter]))
			}
		}
		synctest.Wait()
		rt.Resume()
		synctest.Wait()
		order = string(started.all())
	})
	return order
}

func TestWeightedSharesStartsFiveToThreeToTwo(t *testing.T) {
	order := startOrder(t, runtime.Config{}, strings.Repeat("LNH", 100))
	for round := range slices.Chunk([]byte(order[:200]), 10) {
		slices.Sort(round)
		require.Equal(t, "HHHHHLLNNN", string(round), order)
	}
}

func TestImmediateGoesFirstButStarvesNobody(t *testing.T) {
	assert.Equal(t, "III", startOrder(t, runtime.Config{}, "LNHILNHILNHI")[:3])

	for _, others := range []string{"L", "N", "LNH"} {
		order := startOrder(t, runtime.Config{}, strings.Repeat(others, 20)+strings.Repeat("I", 500))
		flood := order[:strings.LastIndex(order, "I")]
		assert.NotContains(t, flood, strings.Repeat("I", 33))
		assert.Less(t, len(flood), 520)
		for _, letter := range others {
			assert.Contains(t, flood, string(letter))
		}
	}
}

func TestPoliciesOrderThePriorities(t *testing.T) {
	for _, c := range []struct {
		policy      runtime.Policy
		given, want string
	}{
		{runtime.Strict, strings.Repeat("LNHI", 3), "IIIHHHNNNLLL"},
		{runtime.Strict, "L" + strings.Repeat("N", 100), strings.Repeat("N", 100) + "L"},
		{runtime.RoundRobin, "LLLNNNHHHIII", "IHNLIHNLIHNL"},
		{runtime.RoundRobin, "LHHH", "HLHH"},
		{runtime.Ageing, "LNHI", "IHNL"},
		{runtime.Ageing, "L.NH", "HNL"},
		{runtime.Ageing, "L..NH", "HLN"},
		{runtime.Ageing, "L.....NHI", "LIHN"},
	} {
		cfg := runtime.Config{Policy: c.policy, AgeStep: runtime.Duration(1500 * time.Millisecond)}
		assert.Equal(t, c.want, startOrder(t, cfg, c.given), "%v of %s", c.policy, c.given)
	}
}

func TestQueuesShareStartsByWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		hold := occupy(t, rt, 1)
		var started journal[byte]
		for letter, to := range map[byte]executor{
			'a': rt,
			'b': newQueue(t, rt, runtime.QueueConfig{Name: "b", Weight: 2}),
			'c': newQueue(t, rt, runtime.QueueConfig{Name: "c", Weight: 4, MaxConcurrent: 1}),
		} {
			for range 40 {
				require.NoError(t, to.Go(background, started.fn(letter)))
			}
		}
		hold.open()
		synctest.Wait()
		for round := range slices.Chunk(started.all()[:70], 7) {
			slices.Sort(round)
			require.Equal(t, "abbcccc", string(round))
		}
	})
}

func TestTasksThatResubmitEachOtherStarveNobody(t *testing.T) {
	for _, policy := range []runtime.Policy{runtime.Weighted, runtime.RoundRobin, runtime.Ageing} {
		for _, hog := range []task.Priority{task.Normal, task.Immediate} {
			t.Run(policy.String()+"/"+hog.String(), func(t *testing.T) {
				rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1, Policy: policy, AgeStep: runtime.Duration(time.Microsecond)})
				var stop atomic.Bool
				defer stop.Store(true)
				var volley func(context.Context) error
				volley = func(ctx context.Context) (err error) {
					if !stop.Load() {
						_, err = trySubmit(ctx, rt, volley, task.WithPriority(hog))
					}
					return err
				}
				submit(t, rt, volley)

				ctx, cancel := context.WithTimeout(background, patience)
				defer cancel()
				for _, to := range []executor{rt, newQueue(t, rt, runtime.QueueConfig{})} {
					for p := task.Low; p <= task.Immediate; p++ {
						_, err := submitIn(ctx, t, to, succeed, task.WithPriority(p)).Wait(ctx)
						require.NoError(t, err)
					}
				}
			})
		}
	}
}

func TestBareFloodDoesNotHideAHigherPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Policy: runtime.Strict})
		rt.Pause()
		var started journal[int]
		for i := range 1000 {
			require.NoError(t, rt.Go(background, func() {
				if started.add(i); i == 500 {
					_, err := trySubmit(background, rt, started.task(-1), task.WithPriority(task.High))
					assert.NoError(t, err)
				}
			}))
		}
		rt.Resume()
		synctest.Wait()
		assert.Equal(t, 501, slices.Index(started.all(), -1))
	})
}
