package stats

import (
	stdatomic "sync/atomic"

	"go.uber.org/atomic"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Counter is an atomic counter that has its cache line to itself, wherever it
// is placed: adding to it never slows a CPU that uses the memory next to it. The
// price is its size, 256 bytes.
//
// The zero Counter is ready for use. It must not be copied after first use.
type Counter struct {
	// atomic.Uint64 wraps a plain uint64, which 32-bit targets align to 4 bytes
	// and then fault on. The standard type lends the struct its alignment of 8,
	// and makes go vet report copies.
	_ [0]stdatomic.Uint64
	_ prim.Pad
	n atomic.Uint64
	_ [prim.LineSize - 8]byte
}

// Add adds delta to the counter.
func (c *Counter) Add(delta uint64) { c.n.Add(delta) }

// Load returns the sum of everything added so far.
func (c *Counter) Load() uint64 { return c.n.Load() }
