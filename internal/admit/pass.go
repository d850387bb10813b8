package admit

import "github.com/pilfer/pilfer/internal/prim"

// A Pass lets one submission in although there is no room, once it is granted.
//
// It is for a submission that a running task is known to wait for. The rules in stall.go
// do not help that while queued tasks hold the room, and those may be paused, or stand
// behind that very task. The zero Pass has not been granted. Anyone may call its methods.
type Pass struct {
	mu      prim.Mutex // guards all below; taken before a lane's or a Bound's lock
	granted bool
	letIn   func() // nil unless the producer waits
}

// Grant ends the producer's wait for room, and any later one.
func (p *Pass) Grant() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.granted = true; p.letIn != nil {
		p.letIn()
	}
}

// setLetIn has Grant call letIn, unless that is nil. Once it has returned, the last letIn is not called again.
func (p *Pass) setLetIn(letIn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.letIn = letIn; p.granted && letIn != nil {
		letIn()
	}
}
