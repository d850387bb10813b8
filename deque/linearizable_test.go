package deque

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	histories = 300 // for each structure
	clients   = 3
	callsEach = 20
)

// checkHistories runs random programs on real goroutines. prepare makes a fresh
// structure, and returns its state and the calls that a client may choose from,
// given a value that no other call has. If finish is not nil, the last client
// ends with it.
func checkHistories(t *testing.T, prepare func(*rand.Rand) (initial state, menu func(client int, v byte) []call, finish call)) {
	for seed := range uint64(histories) {
		rng := rand.New(rand.NewPCG(seed, 0))
		initial, menu, finish := prepare(rng)
		var programs [clients][]call
		for i := range clients * callsEach {
			calls := menu(i%clients, '!'+byte(i))
			programs[i%clients] = append(programs[i%clients], calls[rng.IntN(len(calls))])
		}
		if finish != nil {
			programs[clients-1][callsEach-1] = finish
		}
		history := record(programs[:])
		require.True(t, linearizable(initial, history), "seed %d:%s", seed, describe(history))
	}
}

func record(programs [][]call) []porcupine.Operation {
	var (
		clock, arrived atomic.Int64
		wg             sync.WaitGroup
	)
	logs := make([][]porcupine.Operation, len(programs))
	for client, program := range programs {
		wg.Go(func() {
			// Starting a goroutine takes longer than a whole program.
			for arrived.Add(1); arrived.Load() < int64(len(programs)); {
				runtime.Gosched()
			}
			for i, call := range program {
				start := clock.Add(1)
				output := call()
				logs[client] = append(logs[client], porcupine.Operation{ClientId: client, Call: start, Output: output, Return: clock.Add(1)})
				if i%4 == client {
					runtime.Gosched()
				}
			}
		})
	}
	wg.Wait()
	return slices.Concat(logs...)
}

func TestDequeIsLinearizable(t *testing.T) {
	checkHistories(t, func(rng *rand.Rand) (state, func(int, byte) []call, call) {
		d := dequeCalls{nearWrap[byte](rng.Uint64N(8))}
		return state{capacity: math.MaxInt}, func(client int, v byte) []call {
			if client == 0 {
				return []call{d.push(v), d.push(v), d.push(v), d.pop, d.reclaim}
			}
			return []call{d.steal}
		}, nil
	})
}

func TestRingIsLinearizable(t *testing.T) {
	checkHistories(t, func(rng *rand.Rand) (state, func(int, byte) []call, call) {
		r := ringCalls{mustRing[byte](1 + rng.IntN(4))}
		gates := rng.IntN(2) == 0
		return state{capacity: r.Cap()}, func(_ int, v byte) []call {
			calls := []call{r.push(v), r.pop, r.pushBatch(string([]byte{v, '~'})), r.popBatch}
			if gates {
				calls = append(calls, r.forcePush(v), r.forcePop, r.shutPush, r.openPush, r.shutPop, r.openPop)
			}
			return calls
		}, nil
	})
}

func TestQueueIsLinearizable(t *testing.T) {
	checkHistories(t, func(rng *rand.Rand) (state, func(int, byte) []call, call) {
		q := queueCalls{smallQueue[byte](1+rng.IntN(3), rng.IntN(3) == 0), context.Background()}
		return state{capacity: q.Cap()}, func(client int, v byte) []call {
			calls := []call{q.tryPush(v), q.tryPush(v), q.tryPop, q.tryPopBatch}
			if client == clients-1 { // never waits, so that it comes to close the queue
				return append(calls, q.clear)
			}
			return append(calls, q.push(v), q.push(v), q.pop, q.pop)
		}, q.close
	})
}

func TestTheSpecificationRejectsWrongHistories(t *testing.T) {
	a, b := byte('a'), byte('b')
	for name, outcomes := range map[string][]outcome{
		"taken twice":      {pushed("a", 1, true), popped([]byte{a}, true), popped([]byte{a}, true)},
		"out of order":     {pushed("ab", 2, true), popped([]byte{b}, true)},
		"falsely empty":    {pushed("a", 1, true), took("Steal", nil, nil)},
		"falsely full":     {sent(a, ErrFull)},
		"over capacity":    {pushed("abc", 3, true)},
		"closed too early": {sent(a, nil), received(nil, ErrClosed)},
	} {
		var history []porcupine.Operation
		for i, o := range outcomes {
			history = append(history, porcupine.Operation{Call: int64(2 * i), Output: o, Return: int64(2*i + 1)})
		}
		assert.False(t, linearizable(state{capacity: 2}, history), name)
		assert.True(t, linearizable(state{capacity: 2}, history[:len(history)-1]), name)
	}
}
