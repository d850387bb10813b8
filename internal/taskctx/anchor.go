package taskctx

// A cancelable context of the user's tells the tree of its end through an anchor: a
// root node with one registration, shared by the nodes beneath it. [context.AfterFunc]
// for each would start a million goroutines when a million delayed tasks are canceled.
//
// Every server has one context above all its requests, and a single anchor for it would
// be a lock that all cores share. So anchors are kept in shards that are chosen by the
// goroutine, not by the context, and a context has an anchor in each shard that needs
// one. A context that keeps coming back also keeps its anchor while that is empty, since
// each registration takes the context's own lock.

import (
	"context"
	"maps"
	"sync"
	"weak"

	"github.com/pilfer/pilfer/internal/goroutine"
	"github.com/pilfer/pilfer/internal/prim"
)

type anchor struct {
	node

	// Read-only.
	shard   *anchorShard
	key     uintptr // the address of base's Done channel
	lasting bool    // it stays until base ends, or is collected with it

	stop func() bool // undoes the registration; guarded by node.mu
}

// With four shards for each of 64 workers, most have one to themselves.
var anchors [256]anchorShard

type anchorShard struct {
	_  prim.Pad
	mu sync.Mutex // guards all below; nothing is locked under it
	// The registration keeps an anchor alive. So if the user drops a context without
	// canceling it, its anchors go with it.
	byKey   map[uintptr]weak.Pointer[anchor]
	pruned  int     // len(byKey) after its dead entries were last removed
	dropped uintptr // the key of the anchor that was last dropped for being empty
	_       prim.Pad
}

func callersShard() *anchorShard {
	if prim.Exploring { // whose runs must not depend on addresses
		return &anchors[0]
	}
	return &anchors[goroutine.Hash()%uint32(len(anchors))]
}

// anchorOf returns the node of an anchor of base, which may be detached at any moment.
// base.Done must have been seen open: package context has one closed channel for all.
func anchorOf(base context.Context) *node {
	s, key := callersShard(), uintptr(addressOf(base.Done()))
	a, cameBack := s.find(key)
	if a != nil {
		return &a.node
	}
	// Any other kind of context may pay for a registration with a goroutine.
	base, standard := withoutWrappers(base)
	a = &anchor{shard: s, key: key, lasting: cameBack && standard && !prim.Exploring}
	a.base, a.anchor, a.finished = base, a, true
	if first := s.add(a); first != a {
		return &first.node
	}
	stop := prim.AfterDone(base, func() {
		a.end(endingOf(base))
		s.remove(a, 0)
	})
	a.mu.Lock()
	a.stop = stop
	a.mu.Unlock()
	return &a.node
}

// withoutWrappers returns the context of package context by which ctx ends, or else ctx
// and false. An anchor may last as long as the process, and must not keep the values of
// the request that made it.
func withoutWrappers(ctx context.Context) (_ context.Context, standard bool) {
	inner, ok := ctx.Value(causeKey).(context.Context)
	if !ok || inner.Done() != ctx.Done() {
		return ctx, false
	}
	return inner, true
}

// find returns the anchor under key, or nil, and whether the last one dropped had that key.
// An anchor keeps its channel alive, so no other channel can have the address of a live anchor's.
func (s *anchorShard) find(key uintptr) (a *anchor, cameBack bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key].Value(), s.dropped == key
}

// add returns fresh, which it adds, unless there is an anchor under its key already.
func (s *anchorShard) add(fresh *anchor) *anchor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.byKey[fresh.key].Value(); a != nil {
		return a
	}
	const few = 8 // a map's smallest size
	if s.byKey == nil {
		s.byKey = map[uintptr]weak.Pointer[anchor]{}
	} else if len(s.byKey) >= 2*s.pruned+few {
		maps.DeleteFunc(s.byKey, func(_ uintptr, p weak.Pointer[anchor]) bool { return p.Value() == nil })
		s.pruned = len(s.byKey)
	}
	s.byKey[fresh.key] = weak.Make(fresh)
	return fresh
}

func (s *anchorShard) remove(a *anchor, dropped uintptr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[a.key].Value() == a {
		delete(s.byKey, a.key)
		s.dropped = dropped
	}
}

// unlockAndDrop releases mu, and undoes the registration if nothing depends on it.
func (a *anchor) unlockAndDrop() {
	drop := !a.lasting && a.listeners.Len() == 0 && a.inherited == nil && a.stop != nil
	if drop {
		a.state.Store(detached)
		a.shard.remove(a, a.key)
	}
	stop := a.stop
	a.mu.Unlock()
	if drop {
		stop()
	}
}
