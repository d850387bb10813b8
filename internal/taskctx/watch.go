package taskctx

import (
	"github.com/pilfer/pilfer/internal/list"
	"github.com/pilfer/pilfer/internal/prim"
)

// Watchers tells tasks that their contexts' parents have ended. Tasks of one
// parent share one registration with it: [context.AfterFunc] for each would start
// a million goroutines at once when a million delayed tasks are canceled.
// The zero value is ready.
type Watchers[T any] struct {
	mu     prim.Mutex // guards parents, and all that they and the Watches hold
	byDone map[<-chan struct{}]*parent[T]
}

type parent[T any] struct {
	done    <-chan struct{}
	watches list.List[*Watch[T]]
	stop    func() bool // nil until registered
}

// A Watch is one task's place among Watchers. It is used once.
type Watch[T any] struct {
	node    list.Node[*Watch[T]]
	task    T
	parent  *parent[T] // nil unless it is listed
	removed bool
}

// Add arranges that, once c's parent has ended, tell is called on a goroutine of
// its own with the tasks of that parent. Every call passes the same tell. Add
// does nothing after Remove.
func (ws *Watchers[T]) Add(w *Watch[T], c *Context, task T, tell func([]T)) {
	done := c.parent().Done()
	ws.mu.Lock()
	if done == nil || w.removed {
		ws.mu.Unlock()
		return
	}
	p, known := ws.byDone[done]
	if !known {
		if ws.byDone == nil {
			ws.byDone = map[<-chan struct{}]*parent[T]{}
		}
		p = &parent[T]{done: done}
		ws.byDone[done] = p
	}
	w.task, w.parent, w.node.Value = task, p, w
	p.watches.Push(&w.node)
	ws.mu.Unlock()
	if known {
		return
	}

	stop := c.AfterParent(func() { tell(ws.take(p)) })
	ws.mu.Lock()
	p.stop = stop
	abandoned := p.watches.Len() == 0
	ws.mu.Unlock()
	if abandoned {
		stop()
	}
}

// take removes p's watches, and returns their tasks.
func (ws *Watchers[T]) take(p *parent[T]) []T {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	tasks := make([]T, 0, p.watches.Len())
	for n := p.watches.Front(); n != nil; n = p.watches.Front() {
		tasks = append(tasks, n.Value.task)
		ws.unlist(n.Value)
	}
	return tasks
}

// Remove undoes Add, or forestalls it.
func (ws *Watchers[T]) Remove(w *Watch[T]) {
	var stop func() bool
	ws.mu.Lock()
	w.removed = true
	if p := w.parent; p != nil && ws.unlist(w) {
		stop = p.stop
	}
	ws.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// unlist reports whether w was its parent's last. It requires mu.
func (ws *Watchers[T]) unlist(w *Watch[T]) bool {
	p := w.parent
	w.parent = nil
	p.watches.Remove(&w.node)
	if p.watches.Len() > 0 {
		return false
	}
	delete(ws.byDone, p.done)
	return true
}
