package parallel_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// Each stage waits in a callback for room in the next, so they could not share one place.
func TestChainOfStagesEndsUnderALimitAndAddsOneCallbackEach(t *testing.T) {
	const stages, items = 4, 12
	for _, limit := range []int{1, 2} {
		var bodies overlap
		delivered := 0
		underLimit(t, "a task", limit, func(*runtime.Worker) {
			push := func(int) error { delivered++; return nil }
			for range stages {
				next := push
				stage, err := parallel.NewStage(context.Background(), 2,
					func(_ *runtime.Worker, i int) (int, error) { bodies.nap(time.Minute); return i, nil },
					func(_ *runtime.Worker, i int) error { return next(i) })
				if !assert.NoError(t, err) {
					return
				}
				defer func() { assert.NoError(t, stage.Close()) }()
				push = stage.Push
			}
			for i := range items {
				assert.NoError(t, push(i))
			}
		})
		assert.Equal(t, items, delivered)
		assert.LessOrEqual(t, bodies.most, limit-1+stages)
	}
}
