package admit

import "github.com/pilfer/pilfer/internal/prim"

// A Latch opens once, and stays open. Anyone may call its methods.
type Latch struct {
	opened prim.Bool
	done   chan struct{} // closed by whoever sets opened
}

// NewLatch returns a Latch that is shut.
func NewLatch() *Latch { return &Latch{done: make(chan struct{})} }

// Open opens l, which may be nil.
func (l *Latch) Open() {
	if l != nil && !l.opened.Swap(true) {
		close(l.done)
	}
}

// Done returns a channel that Open closes.
func (l *Latch) Done() <-chan struct{} { return l.done }

// IsOpen reports whether Open has been called.
func (l *Latch) IsOpen() bool { return l.opened.Load() }
