package admit

import "github.com/pilfer/pilfer/internal/prim"

// A Bound limits tasks that wait somewhere other than in a lane, and pushes back
// on producers just as a lane does. It must not be copied after Init.
type Bound struct {
	size      int64      // read-only
	taken     prim.Int64 // anyone adds; an outside producer only under mu
	suspended prim.Int64 // see Suspend; anyone adds
	exempt    prim.Int64 // see Exempt; anyone adds
	line      line[struct{}]
}

// Init gives b room for size tasks from outside.
func (b *Bound) Init(env *Env, size int) { b.size, b.line.env, b.line.space = int64(size), env, b }

// Acquire takes a place or says why not.
func (b *Bound) Acquire(r *Request) error { return b.line.admit(struct{}{}, r) }

// TryAcquire takes a place if one is free.
func (b *Bound) TryAcquire(r *Request) (bool, error) { return b.line.tryAdmit(struct{}{}, r) }

// HasRoom reports whether a place is free.
func (b *Bound) HasRoom() bool { return b.hasRoom() }

// Force takes a place for a task that cannot be refused.
func (b *Bound) Force() { b.taken.Add(1) }

// Release gives a place back.
func (b *Bound) Release() {
	b.taken.Add(-1)
	b.serve()
}

// Suspend adds delta to the suspended tasks, which take up room as they do in a lane.
// It returns their number.
func (b *Bound) Suspend(delta int) int {
	n := b.suspended.Add(int64(delta))
	b.serve()
	return int(n)
}

// Exempt adds delta to the places that are taken but keep no producer out.
func (b *Bound) Exempt(delta int) {
	b.exempt.Add(int64(delta))
	b.serve()
}

func (b *Bound) serve() {
	if b.line.waiting.Load() > 0 {
		b.lock()
		b.unlock(false)
	}
}

// Len returns the number of places taken.
func (b *Bound) Len() int { return int(b.taken.Load()) }

// Producers returns the number of producers that wait.
func (b *Bound) Producers() int { return int(b.line.waiting.Load()) }

// Close refuses outside producers from now on, those that wait included.
func (b *Bound) Close() {
	b.lock()
	b.line.phase = draining
	b.unlock(false)
}

// RefuseClosed refuses the waiting producers whose Request.Closed has been set.
func (b *Bound) RefuseClosed() {
	var woken *waiter[struct{}]
	b.lock()
	for _, w := range b.line.waiters.Values() {
		if w.closed != nil && w.closed.Load() {
			b.line.remove(w)
			w.served, w.err, woken = true, ErrClosed, w.wakeAfter(woken)
		}
	}
	b.unlock(false)
	woken.wakeAll()
}

// The methods of a space.

func (b *Bound) lock()               { b.line.mu.Lock() }
func (b *Bound) put(struct{})        { b.Force() }
func (b *Bound) onlySuspended() bool { return b.line.env.charged(b.suspended.Load()) >= b.size }

func (b *Bound) hasRoom() bool {
	return b.taken.Load()-b.exempt.Load()+b.line.env.charged(b.suspended.Load()) < b.size
}

func (b *Bound) unlock(bool) {
	woken, _ := b.line.serve()
	b.line.mu.Unlock()
	woken.wakeAll()
}
