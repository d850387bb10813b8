//go:build race && !pilfer_unchecked

package parallel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

func TestRaceBuildCatchesABodyThatUsesTheOuterWorker(t *testing.T) {
	onPools(t, func(t *testing.T, p pool) {
		for _, n := range []int{1, 100} {
			err := p.try(func(outer *runtime.Worker) {
				parallel.For(outer, n, func(*runtime.Worker, int) { outer.Checkpoint() })
			})
			assert.ErrorContains(t, err, "not the outer w", "%d items", n)
		}
	})
}
