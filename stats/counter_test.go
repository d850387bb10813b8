package stats

import (
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/prim"
)

func TestCounterLosesNoAddition(t *testing.T) {
	// After a 4-byte field, a misaligned counter would fault on a 32-bit target.
	var s struct {
		_ uint32
		c Counter
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 1000 {
				s.c.Add(1 << 32)
			}
		})
	}
	wg.Wait()
	assert.Equal(t, uint64(4000<<32), s.c.Load())
}

func TestCounterIsAlignedAndALineFromItsNeighbours(t *testing.T) {
	var c Counter
	assert.EqualValues(t, 8, unsafe.Alignof(c))
	assert.Zero(t, unsafe.Offsetof(c.n)%8)
	assert.GreaterOrEqual(t, int(unsafe.Offsetof(c.n)), prim.LineSize)
	assert.GreaterOrEqual(t, int(unsafe.Sizeof(c)-unsafe.Offsetof(c.n)), prim.LineSize)
}
