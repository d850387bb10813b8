package gate_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/future"
	"github.com/pilfer/pilfer/internal/gate"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/internal/wait"
)

// An owner calls passed when it hears from its gate.
type owner struct {
	wait.Relay
	ticket gate.Ticket
	key    *gate.KeyTicket
	passed func(error)
}

func (o *owner) Passed(_ *sched.Worker, err error) future.Listeners {
	o.passed(err)
	return future.Listeners{}
}

// After every step, the Gate must agree with a counter and a slice.
func TestGateAgreesWithAModel(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 1))
		g, limit := gate.New(0), -1
		var inside, line, heard []*owner
		for range 200 {
			var told future.Listeners
			switch all := slices.Concat(inside, line); {
			case rng.IntN(10) == 0:
				limit = rng.IntN(5) - 1
				told = g.SetLimit(limit)
			case rng.IntN(2) == 0 && len(all) > 0:
				o := all[rng.IntN(len(all))]
				is := func(other *owner) bool { return other == o }
				inside, line, told = slices.DeleteFunc(inside, is), slices.DeleteFunc(line, is), g.Leave(&o.ticket)
			default:
				o := new(owner)
				o.passed = func(error) { heard = append(heard, o) }
				if line = append(line, o); g.Enter(&o.ticket, o) {
					o.passed(nil)
				}
			}
			future.Tell(nil, told)
			var want []*owner
			for len(line) > 0 && (limit < 0 || len(inside) < limit) {
				want, inside, line = append(want, line[0]), append(inside, line[0]), line[1:]
			}
			require.True(t, slices.Equal(want, heard), "seed %d", seed)
			require.Equal(t, limit < 0 || len(inside) < limit, g.HasPlace(), "seed %d", seed)
			heard = nil
		}
	}
}

func TestWithdrawKeepsAPlaceThatHasBeenGiven(t *testing.T) {
	g := gate.New(1)
	g.SetLimit(1)
	var early, late owner
	require.False(t, g.Enter(&early.ticket, &early) || g.Enter(&late.ticket, &late))
	g.Leave(nil)
	assert.True(t, g.Withdraw(&early.ticket))
	assert.False(t, g.Withdraw(&late.ticket))
	assert.False(t, g.HasPlace())
	passed := g.Leave(nil)
	assert.Zero(t, passed.Len())
	assert.True(t, g.HasPlace())
}

func newKeys() *gate.Keys {
	keys := new(gate.Keys)
	keys.Init(new(admit.Env), 10)
	return keys
}

// lineUp has n owners take one key, and returns them and what they hear.
func lineUp(keys *gate.Keys, n int) ([]*owner, *[]string) {
	owners, heard := make([]*owner, n), new([]string)
	for i := range owners {
		o := &owner{passed: func(err error) { *heard = append(*heard, fmt.Sprint(i, " ", err)) }}
		if owners[i], o.key = o, keys.Ticket("k", o); keys.TryEnter(o.key) != nil {
			keys.Enter(context.Background(), o.key, false)
		}
	}
	return owners, heard
}

func TestKeyPassesInOrderUnlessATaskIsDiscarded(t *testing.T) {
	type leaving struct {
		who int
		err error
	}
	for name, c := range map[string]struct {
		leave []leaving
		heard []string
	}{
		"one by one":              {[]leaving{{0, nil}, {1, nil}, {2, nil}, {3, nil}}, []string{"1 <nil>", "2 <nil>", "3 <nil>"}},
		"one leaves the line":     {[]leaving{{1, nil}, {0, nil}, {3, nil}, {2, nil}}, []string{"2 <nil>"}},
		"the holder is discarded": {[]leaving{{0, io.EOF}, {1, io.EOF}, {2, nil}, {3, nil}}, []string{"1 EOF", "2 EOF", "3 EOF"}},
		"one in line is":          {[]leaving{{2, io.EOF}, {3, io.EOF}, {0, nil}, {1, nil}}, []string{"3 EOF", "1 <nil>"}},
	} {
		keys := newKeys()
		owners, heard := lineUp(keys, 4)
		for _, l := range c.leave {
			future.Tell(nil, owners[l.who].key.Leave(l.err))
		}
		assert.Equal(t, c.heard, *heard, name)
		assert.Nil(t, keys.TryEnter(keys.Ticket("k", new(owner))), "%s: the key is free", name)
	}
}

func TestClaimOnOneInLineGoesToEachHolderInTurn(t *testing.T) {
	owners, _ := lineUp(newKeys(), 4)
	var nobody *wait.Node
	nobody.Link(&wait.Edge{Own: wait.At(2)}, owners[2]).Apply()
	for i, want := range []int{2, 2, 2, -1} {
		assert.Equal(t, want, owners[i].Node().Claim().Level(), "holder %d", i)
		assert.Equal(t, i < 2, owners[i].key.LineAwaited())
		owners[i].key.Leave(nil)
	}
	assert.Zero(t, owners[0].Node().Claim())
}

// More keys than shards are held at once, and the race detector checks the hand-over.
func TestEachKeyHasOneHolder(t *testing.T) {
	keys := newKeys()
	var counts [600]int
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			var held []*owner
			for i := range counts {
				passed := make(chan struct{})
				o := &owner{passed: func(error) { close(passed) }}
				if o.key = keys.Ticket(fmt.Sprint(i), o); !keys.Enter(context.Background(), o.key, false) {
					<-passed
				}
				counts[i]++
				held = append(held, o)
			}
			for _, o := range held {
				future.Tell(nil, o.key.Leave(nil))
			}
		})
	}
	wg.Wait()
	assert.Equal(t, slices.Repeat([]int{4}, len(counts)), counts[:])
}
