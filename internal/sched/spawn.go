package sched

import "slices"

// maxOffered is the deque length from which Spawn runs a child in place. It
// bounds the memory of a loop that spawns without end, and is still several
// children for each thief on the largest machines.
const maxOffered = 1024

// spawns are a Worker's spawned Frames that have not been joined. They share
// the deque with its forks, but are joined by the innermost Scope on the same
// Worker. A stolen Frame runs in a Scope of its own, so whatever is spawned
// beneath a Scope, on any Worker, has ended before it returns.
type spawns struct {
	frames []*Frame // oldest first
	floor  int      // frames below this belong to Scopes further out
	depth  int      // Scopes that are open
	reapAt int      // the length at which Spawn next looks for finished Frames
}

// Scope calls body, and then joins the children that were spawned on w meanwhile.
func (w *Worker) Scope(body func(*Worker)) {
	sp := &w.spawns
	outer := sp.floor
	sp.floor = len(sp.frames)
	sp.depth++
	defer func() {
		for len(sp.frames) > sp.floor { // only when unwinding
			f := sp.frames[len(sp.frames)-1]
			w.Abandon(f)
			w.unspawn(f)
		}
		sp.floor = outer
		sp.depth--
	}()

	body(w)
	for len(sp.frames) > sp.floor {
		f := sp.frames[len(sp.frames)-1]
		if w.Retract(f) {
			w.runSpawned(f) // what it spawns joins this loop, so a chain does not recurse
			w.Poll()
			continue
		}
		failure := w.Await(f)
		w.unspawn(f)
		w.Reraise(failure)
	}
}

// Beneath reports whether w may spawn into a Scope that was opened in call and is still open.
func (w *Worker) Beneath(call Call) bool {
	return w.spawns.depth > 0 && w.task == call.task && w.width.Load().root == call.root
}

// InCall calls body with the context of call, which w is Beneath.
func (w *Worker) InCall(call Call, body func()) {
	if outer := w.ctx; outer != call.ctx {
		defer func() { w.ctx = outer }()
		w.ctx = call.ctx
	}
	body()
}

// runSpawned runs f, which w has taken back, with the context that it was spawned with.
func (w *Worker) runSpawned(f *Frame) {
	w.InCall(Call{ctx: f.ctx}, func() { w.unspawn(f).Run(w) })
}

// Spawn offers body to thieves, or runs it if w already offers enough.
func (w *Worker) Spawn(body Body) {
	w.CountFork()
	if w.forks.Len() >= maxOffered {
		w.Poll()
		body.Run(w)
		return
	}
	sp := &w.spawns
	if len(sp.frames) >= sp.reapAt {
		w.reap()
	}
	f := StashOf[Frame](w).Take()
	f.Body = body
	w.endQuiet()
	w.Offer(f)
	sp.frames = append(sp.frames, f)
}

// unspawn recycles f, the newest spawned Frame, and returns its Body. A spawned
// Frame that comes off the deque is the newest: had a newer one been stolen,
// this one would have been stolen before it.
func (w *Worker) unspawn(f *Frame) Body {
	sp := &w.spawns
	last := len(sp.frames) - 1
	sp.frames[last] = nil
	sp.frames = sp.frames[:last]
	return w.recycle(f)
}

func (w *Worker) recycle(f *Frame) Body {
	body := f.Body
	f.Body, f.task = nil, nil
	StashOf[Frame](w).Put(f)
	return body
}

// reap recycles the innermost Scope's Frames that thieves have finished.
func (w *Worker) reap() {
	sp := &w.spawns
	kept := slices.DeleteFunc(sp.frames[sp.floor:], func(f *Frame) bool {
		if !f.succeeded() {
			return false
		}
		f.collect()
		w.recycle(f)
		return true
	})
	sp.frames = sp.frames[:sp.floor+len(kept)]
	sp.reapAt = 2*len(sp.frames) + maxOffered
}
