package runtime_test

// The chaos test's queues and keys.

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/runtime"
)

// A chaosTarget is an executor with what actors need to know of it.
type chaosTarget struct {
	executor
	owner *chaosRuntime
	queue *runtime.Queue // nil for the runtime itself
	name  string
	limit int32 // its MaxConcurrent
	sheds bool  // it has a MaxDelay

	running atomic.Int32
	closing atomic.Bool // set before Close
	gone    atomic.Bool // set after the Flush that follows
}

func (rt *chaosRuntime) anyQueue(d dice) *chaosTarget {
	return rt.queues[d.IntN(len(rt.queues))].Load()
}

func (rt *chaosRuntime) addQueue(t *testing.T, d dice, i int, name string, limit int) {
	cfg := runtime.QueueConfig{
		Name: name, Size: oneOf(d, 1, 3, 32), TenantSize: oneOf(d, 0, 2), Weight: d.IntN(4),
		MaxConcurrent: limit, Overflow: randomOverflow(d), MaxDelay: randomMaxDelay(d),
	}
	q, err := rt.NewQueue(cfg)
	if err != nil {
		assert.ErrorIs(t, err, runtime.ErrClosed)
		return
	}
	rt.queues[i].Store(&chaosTarget{executor: q, owner: rt, queue: q, name: name, limit: int32(limit), sheds: cfg.MaxDelay > 0})
}

// replaceQueue closes the last queue. If it waits for that to be gone, the next has its name.
func (rt *chaosRuntime) replaceQueue(t *testing.T, d dice) {
	last := len(rt.queues) - 1
	old, name := rt.queues[last].Load(), fmt.Sprint("q", d.Uint64())
	old.closing.Store(true)
	assert.NoError(t, old.queue.Close())
	assert.ErrorIs(t, old.TryGo(noop), runtime.ErrClosed)
	if d.oneIn(3) {
		assert.NoError(t, old.queue.Flush(background))
		old.gone.Store(true)
		name = old.name
	}
	rt.addQueue(t, d, last, name, oneOf(d, 0, 0, 1, 2))
}

type chaosKeyName struct {
	to   *chaosTarget
	name string
}

// A chaosKey follows the tasks of one queue that have one key.
type chaosKey struct {
	busy     atomic.Bool
	attempts journal[*chaosProbe]
}

func (r *chaosRound) key(to *chaosTarget, name string) *chaosKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil {
		r.keys = map[chaosKeyName]*chaosKey{}
	}
	id := chaosKeyName{to, name}
	if r.keys[id] == nil {
		r.keys[id] = new(chaosKey)
	}
	return r.keys[id]
}

// submitting notes when p's submission begins. Call the result when it has returned.
func (r *chaosRound) submitting(p *chaosProbe) (returned func()) {
	if p.key == nil {
		return noop
	}
	p.entered = r.ticks.Add(1)
	return func() { p.returned = r.ticks.Add(1) }
}

func (k *chaosKey) checkOrder(t *testing.T) {
	seen, latest := map[*chaosProbe]bool{}, int64(0)
	for _, p := range slices.Compact(k.attempts.all()) {
		assert.False(t, seen[p], "a retry lost its key's turn")
		assert.Greater(t, p.returned, latest, "a task ran after a later one with its key")
		seen[p], latest = true, max(latest, p.entered)
	}
}

// allKeyless reports whether a task with a key may depend on deps. Otherwise one of
// them might wait for a later task with that key.
func allKeyless(deps []*chaosProbe) bool {
	return !slices.ContainsFunc(deps, func(p *chaosProbe) bool { return !p.keyless })
}
