package admit

// A Bound limits the tasks that wait somewhere other than in a lane, and pushes
// back on producers just as a lane does. It is a lane of empty tokens.
type Bound struct {
	lane *Lane[struct{}]
}

// NewBound returns a Bound with room for size tasks from outside.
func NewBound(env Env, size int) *Bound {
	env.Wake = func() {}
	set := NewSet[struct{}](env, Strict, 0)
	lane := &Lane[struct{}]{queue: set.NewQueue(size, 1, 0), env: &set.env}
	return &Bound{lane}
}

// Acquire takes a place or says why not.
func (b *Bound) Acquire(r Request) error {
	r.Evict = false
	_, _, err := b.lane.Admit(struct{}{}, r)
	return err
}

// AwaitRoom is Acquire that does not keep the place.
func (b *Bound) AwaitRoom(r Request) error {
	if b.Len() < b.lane.queue.size {
		return nil
	}
	err := b.Acquire(r)
	if err == nil {
		b.Release()
	}
	return err
}

// Force takes a place for a task that has been accepted before.
func (b *Bound) Force() { b.lane.Requeue(struct{}{}) }

// Release gives a place back.
func (b *Bound) Release() { b.lane.popLocked() }

// Len returns the number of places taken.
func (b *Bound) Len() int { return b.lane.Len() }

// Close refuses outside producers from now on, those that wait included.
func (b *Bound) Close() { b.lane.advance(draining) }
