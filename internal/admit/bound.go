package admit

import (
	"errors"
	"fmt"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Bound limits tasks that no lane's size does, and pushes back on producers just as a
// lane does. It must not be copied after Init.
type Bound struct {
	// Read-only.
	name   BoundName
	ready  bool   // its tasks are in a lane. Otherwise they cannot run yet
	parent *Bound // unless nil, holds the same tasks, but is not charged for those beyond size

	// Anyone adds to these; an outside producer to taken only under the line's lock.
	taken     prim.Int64
	children  prim.Int64 // those of taken that are ready and came from tasks
	exempt    prim.Int64 // those of taken that keep no producer out: see parent
	suspended prim.Int64 // started tasks, which take up room as they do in a lane

	excuse excuse
	line   line[struct{}]
}

// A BoundName says which bound has refused a task, as [stats.Tenant] documents.
type BoundName string

// The BoundNames.
const (
	ByQueue    BoundName = "queue"
	ByTenant   BoundName = "tenant"
	ByDeferred BoundName = "deferred"
	ByKey      BoundName = "key"
)

// A fullError is a Bound's refusal for want of room.
type fullError struct {
	err    error
	by     BoundName
	tenant string
}

func (e *fullError) Unwrap() error { return e.err }

func (e *fullError) Error() string {
	switch e.by {
	case ByTenant:
		return fmt.Sprintf("%v for tenant %q", e.err, e.tenant)
	case ByKey:
		return e.err.Error() + " for the task's key"
	default:
		return e.err.Error() + ": MaxDeferred is reached"
	}
}

// Init gives b room for size tasks that cannot run yet.
func (b *Bound) Init(env *Env, size int, name BoundName) {
	b.name, b.line.env, b.line.space, b.line.size, b.line.watchesDoor = name, env, b, size, true
}

// Acquire takes a place or says why not.
func (b *Bound) Acquire(r *Request) error { return b.acquire(r, "") }

func (b *Bound) acquire(r *Request, tenant string) error {
	ok, err := b.line.tryAdmit(struct{}{}, r)
	if !ok && err == nil {
		if err = b.line.admit(struct{}{}, r); errors.Is(err, ErrFull) {
			return &fullError{err, b.name, tenant}
		}
	}
	return err
}

// HasRoom reports whether a place is free.
func (b *Bound) HasRoom() bool { return b.hasRoom() }

// Force takes a place for a task that cannot be refused.
func (b *Bound) Force() {
	if taken := b.taken.Add(1); b.parent != nil && int(taken) > b.line.size {
		b.parent.exempt.Add(1)
	}
}

// Release gives a place back.
func (b *Bound) Release() {
	if taken := b.taken.Add(-1); b.parent != nil && int(taken) >= b.line.size {
		b.parent.exempt.Add(-1)
	}
	b.serve()
}

func (b *Bound) serve() {
	if b.line.needsServing() {
		b.lock()
		b.unlock()
	}
}

// Len returns the number of places taken.
func (b *Bound) Len() int { return int(b.taken.Load()) }

// Close refuses outside producers from now on, those that wait included.
func (b *Bound) Close() {
	b.lock()
	b.line.phase = draining
	b.unlock()
}

// The methods of a space.

func (b *Bound) lock()         { b.line.mu.Lock() }
func (b *Bound) put(struct{})  { b.Force() }
func (b *Bound) hasRoom() bool { return b.usage().taken < b.line.limit() }

func (b *Bound) usage() usage {
	if !b.ready {
		taken := int(b.taken.Load() - b.exempt.Load())
		return usage{taken: taken, held: taken}
	}
	env, children, taken := b.line.env, int(b.children.Load()), b.Len() // before suspended, as in a lane
	u := usage{held: env.charged(b.suspended.Load()), children: b.excuse.charged(children, b.line.size, env)}
	u.taken = taken - children + u.stuck()
	return u
}

func (b *Bound) unlock() {
	b.line.serve()
	b.line.unlock()
}

// A Place is one task's place in a Bound of its tenant's, or none, as the zero value is.
type Place struct {
	bound prim.Pointer[Bound] // the task's owner sets it; whoever clears it gives the place back
	child bool                // it counts among bound.children; written before bound
}

// Release gives the place back, if there is one. Anyone may call it.
func (p *Place) Release() {
	if p.bound.Load() == nil {
		return
	}
	if b := p.bound.Swap(nil); b != nil {
		if b.ready && p.child {
			b.excuse.lapse(int(b.children.Add(-1)), b.line.size)
		}
		b.Release()
	}
}
