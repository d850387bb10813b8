package runtime_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/parallel"
)

type scopeKey struct{}

func TestAnythingBeneathAScopeMaySpawn(t *testing.T) {
	const n = 40
	type step = func(*runtime.Worker)
	each := func(w *runtime.Worker, spawn step) { parallel.For(w, n, func(w *runtime.Worker, _ int) { spawn(w) }) }
	canceled, cancel := context.WithCancel(t.Context())
	cancel()

	for name, beneath := range map[string]func(w *runtime.Worker, spawn step){
		"Do": func(_ *runtime.Worker, spawn step) { runtime.Do(func(w *runtime.Worker) { each(w, spawn) }) },
		"DoContext": func(_ *runtime.Worker, spawn step) {
			assert.NoError(t, runtime.DoContext(canceled, func(w *runtime.Worker) error {
				each(w, spawn)
				assert.Equal(t, canceled, w.Context())
				return nil
			}))
		},
		"WithLimit": func(w *runtime.Worker, spawn step) {
			runtime.WithLimit(w, 2, func(w *runtime.Worker) { each(w, spawn) })
		},
		"FindAny": func(w *runtime.Worker, spawn step) {
			parallel.FindAny(w, n, func(w *runtime.Worker, _ int) (int, bool) { spawn(w); return 0, false })
		},
		"ForSeq": func(w *runtime.Worker, spawn step) {
			parallel.ForSeq(w, func(yield func(int) bool) {
				for range n {
					yield(0)
				}
			}, func(w *runtime.Worker, _ int) { spawn(w) })
		},
		"a graph": func(w *runtime.Worker, spawn step) {
			g, err := graph.NewIndexed("g", n, func([]int, int) []int { return nil },
				func(w *runtime.Worker, _ int) error { spawn(w); return nil })
			if assert.NoError(t, err) {
				_, err = g.Run(w, graph.KeepGoing)
				assert.NoError(t, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			fjEachHost(t, func(t *testing.T, host fjHost) {
				host(func(w *runtime.Worker) {
					var ran atomic.Int64
					ctx := context.WithValue(w.Context(), scopeKey{}, name)
					check := func(w *runtime.Worker) {
						assert.Same(t, ctx, w.Context(), "a child has its scope's context")
						ran.Add(1)
					}
					assert.NoError(t, runtime.DoContext(ctx, func(w *runtime.Worker) error {
						runtime.WithScope(w, func(s *runtime.Scope) {
							beneath(w, func(w *runtime.Worker) {
								s.Spawn(w, func(w *runtime.Worker) { check(w); s.Spawn(w, check) })
							})
						})
						return nil
					}))
					assert.EqualValues(t, 2*n, ran.Load())
				})
			})
		})
	}
}

func TestAnotherCallOfDoMayNotSpawn(t *testing.T) {
	runtime.Do(func(w *runtime.Worker) {
		runtime.WithScope(w, func(s *runtime.Scope) {
			done := make(chan struct{})
			go runtime.Do(func(w *runtime.Worker) {
				defer close(done)
				runtime.WithScope(w, func(*runtime.Scope) {
					assert.Panics(t, func() { s.Spawn(w, func(*runtime.Worker) {}) })
				})
			})
			<-done
		})
	})
}
