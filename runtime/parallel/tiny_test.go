package parallel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// After so many tiny loops their owner has stopped sharing, unless the machine is very slow.
func TestBlockedIterationHidesNothingAfterARunOfTinyLoops(t *testing.T) {
	for name, host := range hosts {
		host(t, func(w *runtime.Worker) {
			for range 5 {
				for range 10_000 {
					parallel.For(w, 2, func(*runtime.Worker, int) {})
				}
				s := newStraggler(20, 0)
				loops["For"](w, 20, s.visit)
				assert.Zero(t, s.left.Load(), name)
			}
		})
	}
}
