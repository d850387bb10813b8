package wait_test

import (
	"context"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/wait"
)

// A node remembers the Claim that it was last told of.
type node struct {
	wait.Relay
	mu    sync.Mutex
	heard wait.Claim
	calls int
}

func (n *node) ClaimChanged() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.heard = n.Node().Claim()
	n.calls++
}

// link adds e, and returns what removes it. from may be nil.
func link(from *node, e *wait.Edge, to wait.Target) (unlink func()) {
	var source *wait.Node
	if from != nil {
		source = from.Node()
	}
	source.Link(e, to).Apply()
	return func() { source.Unlink(e).Apply() }
}

func running(level int) *wait.Edge { return &wait.Edge{Own: wait.At(level)} }

func TestClaimIsTheHighestOfThoseThatWaitNow(t *testing.T) {
	var middle, last node
	link(&middle, running(0), &last)
	assert.Equal(t, wait.At(0), last.heard)

	endHigh, endNormal, endSecondHigh := link(nil, running(2), &middle), link(nil, running(1), &middle), link(nil, running(2), &middle)
	assert.Equal(t, wait.At(2), last.heard)
	assert.Equal(t, 1, middle.calls, "only a change is announced")
	endHigh()
	assert.Equal(t, wait.At(2), last.heard)
	endSecondHigh()
	assert.Equal(t, wait.At(1), last.heard)
	endNormal()
	endNormal() // which does nothing
	assert.Equal(t, wait.At(0), last.heard)
	assert.Equal(t, -1, middle.heard.Level())
}

func TestOnlyARunningTaskMakesWorkAwaited(t *testing.T) {
	var dependent, key, holder node
	link(&dependent, new(wait.Edge), &key)
	link(&key, &wait.Edge{Own: wait.Gated}, &holder)
	assert.Equal(t, wait.Gated, holder.heard)
	assert.False(t, holder.heard.Awaited())

	link(nil, running(3), &dependent)
	assert.True(t, holder.heard.Awaited())
	assert.Equal(t, wait.At(3)|wait.Gated, holder.heard)
}

func TestTargetsAreInTheOrderOfLinking(t *testing.T) {
	var from, a, b, c node
	toA := new(wait.Edge)
	endA, endB, endC := link(&from, toA, &a), link(&from, new(wait.Edge), &b), link(&from, new(wait.Edge), &c)
	link(&from, toA, &b) // it is linked already
	assert.Equal(t, []wait.Target{&a, &b, &c}, from.Node().Targets())
	endB()
	endA()
	assert.Equal(t, []wait.Target{&c}, from.Node().Targets())
	endC()
	assert.Empty(t, from.Node().Targets())
}

func TestClaimGoesDownAChainInALoop(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	chain := make([]node, 30_000)
	for i := range chain[1:] {
		link(&chain[i], new(wait.Edge), &chain[i+1])
	}
	end := link(nil, running(3), &chain[0])
	assert.Equal(t, wait.At(3), chain[len(chain)-1].heard)
	end()
	assert.Zero(t, chain[len(chain)-1].heard)
}

func TestACrowdOfWaitersIsCountedExactly(t *testing.T) {
	var n node
	ends := make([]func(), 10_000) // more than a field holds
	for i := range ends {
		ends[i] = link(nil, &wait.Edge{Own: wait.At(1) | wait.Gated}, &n)
	}
	for _, end := range ends[1:] {
		end()
	}
	assert.Equal(t, wait.At(1)|wait.Gated, n.Node().Claim())
	assert.Equal(t, 1, n.calls, "it never changed in between")
	ends[0]()
	assert.Zero(t, n.heard)
}

// Goroutines add and remove Edges of one acyclic graph. At rest, each Node must have been
// told of exactly the Claim that the remaining Edges add up to.
func TestConcurrentChangesSettleOnTheRightClaims(t *testing.T) {
	type edge struct {
		from, to, level int
		unlink          func()
	}
	for seed := range uint64(20) {
		var nodes [8]node
		var left [4][]edge
		var wg sync.WaitGroup
		for g := range left {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(seed, uint64(g)))
				for range 500 {
					if len(left[g]) > rng.IntN(4) {
						left[g][0].unlink()
						left[g] = left[g][1:]
						continue
					}
					e := edge{to: 1 + rng.IntN(len(nodes)-1), level: rng.IntN(5) - 1}
					e.from = rng.IntN(e.to)
					e.unlink = link(&nodes[e.from], running(e.level), &nodes[e.to])
					left[g] = append(left[g], e)
				}
			})
		}
		wg.Wait()
		var want [len(nodes)]wait.Claim
		for i := range nodes {
			for _, edges := range left {
				for _, e := range edges {
					if e.to == i {
						want[i] = max(want[i], want[e.from], wait.At(e.level))
					}
				}
			}
			require.Equal(t, want[i], nodes[i].heard, "seed %d, node %d", seed, i)
		}
	}
}

// deadlocks has waiter begin a wait for to.
func deadlocks(until context.Context, waiter *node, to wait.Target) bool {
	e := &wait.Edge{Own: wait.At(1), Until: until}
	defer link(waiter, e, to)()
	return waiter.Node().Deadlocks(e, to)
}

func TestWhichCyclesAreDeadlocks(t *testing.T) {
	within := func(d time.Duration) context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		t.Cleanup(cancel)
		return ctx
	}
	hour := within(time.Hour)
	task := wait.At(1)
	for name, c := range map[string]struct {
		back, aside *wait.Edge // from the awaited Node: to the waiter, and to one that waits for nothing
		want        bool
	}{
		"no way back":                     {aside: new(wait.Edge)},
		"it needs the waiter":             {back: new(wait.Edge), aside: new(wait.Edge), want: true},
		"it only lends":                   {back: &wait.Edge{Kind: wait.Lends}},
		"another will do":                 {back: &wait.Edge{Kind: wait.NeedsAny}, aside: &wait.Edge{Kind: wait.NeedsAny}},
		"no other is left":                {back: &wait.Edge{Kind: wait.NeedsAny}, want: true},
		"it gives up before the waiter":   {back: &wait.Edge{Own: task, Until: within(time.Minute)}},
		"it expires without ever running": {back: &wait.Edge{Until: within(time.Minute)}, want: true},
		"it gives up with the waiter":     {back: &wait.Edge{Own: task, Until: hour}, want: true},
		"it is about to find it has gone": {back: &wait.Edge{Own: task, Until: within(0)}},
	} {
		var waiter, awaited, other node
		if c.back != nil {
			link(&awaited, c.back, &waiter)
		}
		if c.aside != nil {
			link(&awaited, c.aside, &other)
		}
		assert.Equal(t, c.want, deadlocks(hour, &waiter, &awaited), name)
	}
	var self node
	assert.True(t, deadlocks(hour, &self, &self))
}

func TestCycleThroughAGateIsFoundAtAnyLength(t *testing.T) {
	chain := make([]node, 1000)
	for i := range chain[1:] {
		link(&chain[i], new(wait.Edge), &chain[i+1])
	}
	var holder node
	link(&chain[len(chain)-1], &wait.Edge{Own: wait.Gated}, &holder)
	assert.True(t, deadlocks(t.Context(), &holder, &chain[0]))
	assert.Equal(t, wait.Gated, holder.heard, "the wait has left nothing")
}

type yielder struct {
	*node
	gaveWay atomic.Bool
}

func (y *yielder) GiveWay() { y.gaveWay.Store(true) }

func TestOptionalWaitGivesWayInsteadOfADeadlock(t *testing.T) {
	var group, member, caller, other node
	link(&group, new(wait.Edge), &member)
	y := &yielder{node: &group}
	link(&caller, &wait.Edge{Own: wait.At(1) | wait.Gated}, y)

	assert.False(t, deadlocks(t.Context(), &other, &caller))
	assert.False(t, y.gaveWay.Load(), "a stranger waits for the caller")
	assert.False(t, deadlocks(t.Context(), &member, &caller))
	assert.True(t, y.gaveWay.Load(), "a member does")
}
