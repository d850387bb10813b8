package parallel_test

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// anyOf is FindAny for tries without a result.
func anyOf(w *runtime.Worker, n int, try func(w *runtime.Worker, i int) bool) bool {
	_, found := parallel.FindAny(w, n, func(w *runtime.Worker, i int) (int, bool) { return i, try(w, i) })
	return found
}

// beneath calls fn in the first of two tries of so many nested searches.
func beneath(w *runtime.Worker, depth int, fn func(*runtime.Worker)) {
	if depth == 0 {
		fn(w)
		return
	}
	anyOf(w, 2, func(w *runtime.Worker, i int) bool {
		if i == 0 {
			beneath(w, depth-1, fn)
		}
		return false
	})
}

// beside calls fn in a try, and has another hit once fn has called ready.
func beside(t *testing.T, fn func(w *runtime.Worker, ready func())) {
	ready := make(chan struct{})
	newPool(t, 2).do(t, func(w *runtime.Worker) {
		got, found := parallel.FindAny(w, 2, func(w *runtime.Worker, i int) (int, bool) {
			if i == 0 {
				fn(w, func() { close(ready) })
			}
			<-ready
			return i, i == 1
		})
		assert.True(t, found)
		assert.Equal(t, 1, got)
		assert.NoError(t, w.Context().Err())
	})
}

func TestFindAnyReturnsAHitIfThereIsOne(t *testing.T) {
	checkOnPools(t, func(t *rapid.T, p pool) {
		n, depth := counts.Draw(t, "n"), rapid.IntRange(0, 2).Draw(t, "depth")
		hits, wanted := make([]bool, n), false
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, 700), 0, 4).Draw(t, "hits") {
			if i < n {
				hits[i], wanted = true, true
			}
		}
		var (
			got   int
			found bool
		)
		p.do(t, func(w *runtime.Worker) {
			beneath(w, depth, func(w *runtime.Worker) {
				got, found = parallel.FindAny(w, n, func(_ *runtime.Worker, i int) (int, bool) { return i, hits[i] })
			})
		})
		require.Equal(t, wanted, found)
		require.True(t, found && hits[got] || !found && got == 0)
	})
}

// In a game, hits come at every depth, and one that stopped the wrong search
// would change the winner.
func TestNestedFindAnySolvesGamesAsASerialSearchDoes(t *testing.T) {
	moves := func(position uint64, depth int) []uint64 {
		rng := rand.NewPCG(position, 0)
		return []uint64{rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64()}[:min(uint64(depth), position%5)]
	}
	var model func(position uint64, depth int) bool
	model = func(position uint64, depth int) (wins bool) {
		for _, next := range moves(position, depth) {
			wins = wins || !model(next, depth-1)
		}
		return wins
	}
	checkOnPools(t, func(t *rapid.T, p pool) {
		var wrong atomic.Bool
		var wins func(w *runtime.Worker, position uint64, depth int) bool
		wins = func(w *runtime.Worker, position uint64, depth int) bool {
			next := moves(position, depth)
			won := anyOf(w, len(next), func(w *runtime.Worker, i int) bool { return !wins(w, next[i], depth-1) })
			if w.Context().Err() == nil && won != model(position, depth) {
				wrong.Store(true)
			}
			return won
		}
		position := rapid.Uint64().Draw(t, "position")
		p.do(t, func(w *runtime.Worker) { wins(w, position, 10) })
		require.False(t, wrong.Load())
	})
}

func TestHitEndsTheContextOfTheOtherTries(t *testing.T) {
	for depth := range 3 {
		beside(t, func(w *runtime.Worker, ready func()) {
			beneath(w, depth, func(w *runtime.Worker) {
				child, cancel := context.WithCancel(w.Context())
				defer cancel()
				assert.NoError(t, w.Context().Err())
				ready()
				<-child.Done()
				<-w.Context().Done()
				assert.Equal(t, context.Canceled, context.Cause(w.Context()))
			})
		})
		beside(t, func(w *runtime.Worker, ready func()) {
			beneath(w, depth, func(w *runtime.Worker) {
				for ready(); w.Context().Err() == nil; {
					w.Checkpoint()
				}
				<-w.Context().Done()
			})
		})
	}
}

func TestHitStopsNestedSearches(t *testing.T) {
	type key struct{}
	for name, wrap := range map[string]func(context.Context) context.Context{
		"directly":      func(ctx context.Context) context.Context { return ctx },
		"under a value": func(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, 1) },
	} {
		beside(t, func(w *runtime.Worker, ready func()) {
			assert.NoError(t, runtime.DoContext(wrap(w.Context()), func(w *runtime.Worker) error {
				beneath(w, 3, func(w *runtime.Worker) {
					ready()
					assert.False(t, anyOf(w, endless, func(*runtime.Worker, int) bool { return false }), name)
					assert.Error(t, w.Context().Err(), name)
					assert.False(t, anyOf(w, 1, func(*runtime.Worker, int) bool { return true }), name)
				})
				return nil
			}))
		})
	}
}

func TestWithoutCancelShieldsANestedSearch(t *testing.T) {
	beside(t, func(w *runtime.Worker, ready func()) {
		ready()
		<-w.Context().Done()
		assert.NoError(t, runtime.DoContext(context.WithoutCancel(w.Context()), func(w *runtime.Worker) error {
			assert.True(t, anyOf(w, 100, func(_ *runtime.Worker, i int) bool { return i == 99 }))
			return nil
		}))
	})
}

func TestTriesHaveTheCallersValuesDeadlineAndCause(t *testing.T) {
	type key struct{}
	deadline := time.Now().Add(time.Hour)
	ctx, stop := context.WithDeadline(context.WithValue(t.Context(), key{}, "value"), deadline)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	require.NoError(t, runtime.DoContext(ctx, func(w *runtime.Worker) error {
		beneath(w, 3, func(w *runtime.Worker) {
			got, _ := w.Context().Deadline()
			assert.Equal(t, deadline, got)
			assert.Equal(t, "value", w.Context().Value(key{}))
			cancel(errBoom)
			assert.Same(t, errBoom, context.Cause(w.Context()))
			assert.Equal(t, "value", w.Context().Value(key{}))
		})
		return nil
	}))
}

func TestContextOfATryEndsWithItsSearch(t *testing.T) {
	newPool(t, 1).do(t, func(w *runtime.Worker) {
		var kept context.Context
		var watched <-chan struct{}
		beneath(w, 2, func(w *runtime.Worker) { kept = w.Context() })
		beneath(w, 2, func(w *runtime.Worker) { watched = w.Context().Done() })
		assert.ErrorIs(t, kept.Err(), context.Canceled)
		<-watched
	})
}

func TestPanicInATryStopsTheSearchesBesideIt(t *testing.T) {
	started := make(chan struct{})
	assert.ErrorIs(t, newPool(t, 2).try(func(w *runtime.Worker) {
		anyOf(w, 2, func(w *runtime.Worker, i int) bool {
			if i == 0 {
				<-started
				explode()
			}
			close(started)
			return anyOf(w, endless, func(*runtime.Worker, int) bool { return false })
		})
	}), errBoom)
}

func TestDoContextCancelsOneSubtree(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		p.do(t, func(w *runtime.Worker) {
			assert.NoError(t, parallel.ForErr(w, 8, func(w *runtime.Worker, _ int) error {
				ctx, cancel := context.WithCancel(w.Context())
				defer cancel()
				assert.ErrorIs(t, runtime.DoContext(ctx, func(w *runtime.Worker) error {
					return parallel.ForErr(w, endless, func(_ *runtime.Worker, i int) error {
						if i == 100 {
							cancel()
						}
						return nil
					})
				}), context.Canceled)
				return nil
			}))
		})
	})
}
