package runtime_test

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
)

// fjSkynet sums the indices of the leaves of a ten-way tree.
func fjSkynet(w *runtime.Worker, first, leaves int64) (sum int64) {
	if leaves == 1 {
		return first
	}
	var sums [10]int64
	runtime.WithScope(w, func(s *runtime.Scope) {
		for i := range int64(len(sums)) {
			s.Spawn(w, func(w *runtime.Worker) { sums[i] = fjSkynet(w, first+i*leaves/10, leaves/10) })
		}
	})
	for _, part := range sums {
		sum += part
	}
	return sum
}

// An fjBoard is a partial placement of queens, as bit sets over the next row.
type fjBoard struct{ free, left, right, untried uint32 }

// fjQueens counts the solutions whose next queen is on one of b's untried squares.
func fjQueens(w *runtime.Worker, b fjBoard) int {
	switch {
	case b.free == 0:
		return 1
	case b.untried == 0:
		return 0
	}
	queen := b.untried & -b.untried
	placed := fjBoard{free: b.free &^ queen, left: (b.left | queen) << 1, right: (b.right | queen) >> 1}
	placed.untried = placed.free &^ (placed.left | placed.right)
	b.untried &^= queen
	with, without := runtime.Split(w, fjQueens, placed, b)
	return with + without
}

func TestForkJoinGivesKnownAnswers(t *testing.T) {
	check := func(t *testing.T, host fjHost) {
		host(func(w *runtime.Worker) {
			assert.Equal(t, fjScale(196_418, 2584), fjFib(w, fjScale(27, 18)), "fib by Split")
			assert.Equal(t, fjScale(17_711, 987), fjJoinFib(w, fjScale(22, 16)), "fib by Join")

			leaves := int64(scaled(100_000))
			assert.Equal(t, leaves*(leaves-1)/2, fjSkynet(w, 0, leaves), "skynet")

			row := uint32(1)<<fjScale(10, 8) - 1
			assert.Equal(t, fjScale(724, 92), fjQueens(w, fjBoard{free: row, untried: row}), "queens")
		})
	}
	t.Run("1 worker", func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		check(t, func(fn func(*runtime.Worker)) { fjRun(t, rt, fn) })
	})
	fjEachHost(t, check)
}

// An fjJumble is a random program that mixes every way of forking and waiting.
type fjJumble struct {
	t        *testing.T
	runtimes [2]*runtime.Runtime
}

// count returns n, as the sum of n leaves beneath a tree that seed decides.
func (j fjJumble) count(w *runtime.Worker, seed uint64, n int) int {
	if n == 1 {
		return 1
	}
	random := rand.New(rand.NewPCG(seed, 0))
	cut, seedA, seedB := 1+random.IntN(n-1), random.Uint64(), random.Uint64()
	var left, right int // plain, so that the race detector checks the joins
	fork := [...]fjFork{fjSplit, fjJoin, fjJoinErr, fjScope}[random.IntN(4)]
	both := func(w *runtime.Worker) {
		fork(w,
			func(w *runtime.Worker) { left = j.count(w, seedA, cut) },
			func(w *runtime.Worker) { right = j.count(w, seedB, n-cut) })
	}
	switch random.IntN(40) {
	case 0:
		runtime.Do(both)
	case 1:
		fjRun(j.t, j.runtimes[random.IntN(2)], both)
	case 2:
		runtime.Blocking(func() { both(w) })
	case 3:
		fjStart(j.t, j.runtimes[random.IntN(2)], both)()
	case 4:
		assert.PanicsWithValue(j.t, seed, func() { fork(w, fjSomeForks, func(*runtime.Worker) { panic(seed) }) })
		both(w)
	default:
		both(w)
	}
	return left + right
}

func TestRandomMixesOfForksWaitsAndResizesLoseNothing(t *testing.T) {
	seed := rand.Uint64()
	t.Log("seed", seed)
	j := fjJumble{t, [...]*runtime.Runtime{newRuntime(t, runtime.Config{Workers: 3}), newRuntime(t, runtime.Config{Workers: 1})}}
	const leaves = 400
	var rounds atomic.Int64
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for round := rounds.Add(1); round <= int64(scaled(60)); round = rounds.Add(1) {
				assert.NoError(t, j.runtimes[0].Resize(1+int(round%5)))
				fjRun(t, j.runtimes[round%2], func(w *runtime.Worker) {
					assert.Equal(t, leaves, j.count(w, seed+uint64(round), leaves))
				})
			}
		})
	}
	callers.Wait()
	for _, rt := range j.runtimes {
		assert.NoError(t, rt.Close())
		s := rt.Stats()
		assert.Zero(t, s.Failed)
		assert.Zero(t, s.ActiveWorkers)
		assert.Zero(t, s.SuspendedWorkers)
	}
}
