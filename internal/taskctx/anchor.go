package taskctx

import (
	"context"
	"maps"
	"sync"
	"weak"

	"github.com/pilfer/pilfer/internal/prim"
)

// An anchor is the root of the nodes beneath one cancelable context of the user's.
// They share its one registration: [context.AfterFunc] for each would start a
// million goroutines when a million delayed tasks are canceled.
type anchor struct {
	node
	key  uintptr     // read-only: the address of base's Done channel
	stop func() bool // undoes the registration; guarded by node.mu
}

// anchors finds the anchor of a context. There are enough shards that the
// requests of a large server seldom meet in one.
var anchors [64]anchorShard

type anchorShard struct {
	mu sync.Mutex // guards all below; nothing is locked under it
	// An anchor starts in recent. If the user drops a context without canceling it,
	// its anchor has to go with it, so those that stay long are moved to old.
	recent map[uintptr]*anchor
	old    map[uintptr]weak.Pointer[anchor]
	pruned int // len(old) after its dead entries were last removed
}

// maxRecent bounds what dropped contexts can leave behind to a thousand anchors.
const maxRecent = 16

func shardOf(key uintptr) *anchorShard {
	const channelBits = 7 // a channel takes about 2^7 bytes
	return &anchors[key>>channelBits%uintptr(len(anchors))]
}

// anchorOf returns the node of base's anchor, which may be detached at any moment.
// base.Done must have been seen open: package context has one closed channel for all.
func anchorOf(base context.Context) *node {
	key := uintptr(addressOf(base.Done()))
	if a := shardOf(key).find(key, nil); a != nil {
		return &a.node
	}
	a := &anchor{key: key}
	a.base, a.anchor, a.finished = withoutWrappers(base), a, true
	if first := shardOf(key).find(key, a); first != a {
		return &first.node
	}
	stop := prim.AfterDone(a.base, func() {
		a.end(endingOf(a.base))
		shardOf(a.key).remove(a)
	})
	a.mu.Lock()
	a.stop = stop
	a.mu.Unlock()
	return &a.node
}

// withoutWrappers returns a context that ends as ctx does. An anchor may last as
// long as the process, and must not keep the values of the request that made it.
func withoutWrappers(ctx context.Context) context.Context {
	inner, ok := ctx.Value(causeKey).(context.Context)
	if !ok || inner.Done() != ctx.Done() {
		return ctx
	}
	return inner
}

// find returns the anchor under key, or else fresh, which it adds unless it is nil. An
// anchor keeps its channel alive, so no other channel can have the address of a live anchor's.
func (s *anchorShard) find(key uintptr, fresh *anchor) *anchor {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.recent[key]
	if a == nil {
		a = s.old[key].Value()
	}
	if a != nil || fresh == nil {
		return a
	}
	if s.recent == nil {
		s.recent, s.old = map[uintptr]*anchor{}, map[uintptr]weak.Pointer[anchor]{}
	} else if len(s.recent) == maxRecent {
		s.age()
	}
	s.recent[key] = fresh
	return fresh
}

func (s *anchorShard) age() {
	if len(s.old) >= 2*s.pruned {
		maps.DeleteFunc(s.old, func(_ uintptr, p weak.Pointer[anchor]) bool { return p.Value() == nil })
		s.pruned = len(s.old)
	}
	for key, a := range s.recent {
		s.old[key] = weak.Make(a)
	}
	clear(s.recent)
}

func (s *anchorShard) remove(a *anchor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recent[a.key] == a {
		delete(s.recent, a.key)
	} else if s.old[a.key].Value() == a {
		delete(s.old, a.key)
	}
}

// unlockAndDrop releases mu, and undoes the registration if nothing depends on it.
func (a *anchor) unlockAndDrop() {
	drop := a.listeners.Len() == 0 && a.inherited == nil && a.stop != nil
	if drop {
		a.detached.Store(true)
		shardOf(a.key).remove(a)
	}
	stop := a.stop
	a.mu.Unlock()
	if drop {
		stop()
	}
}
