package admit

// Which task of a lane a slot takes: its own newest parent's child, or else a shared
// task, or else a child of another slot's oldest parent. See interrupt.go for the exceptions.

import "github.com/pilfer/pilfer/internal/local"

// maxStolen bounds how many siblings a thief takes at once. A steal costs a few
// cache misses, which this many of the smallest tasks outweigh.
const maxStolen = 32

// popDepthFirst takes a task that has no tenant.
func (p *Picker[T]) popDepthFirst(l *Lane[T]) (v T, ok bool) {
	own := l.deque(p.slot)
	if own != nil && own.queued() > 0 {
		if v, ok = p.popOwn(l, own); ok {
			return v, true
		}
	}
	if p.Only == Children {
		return v, false
	}
	if len(*l.reserving.Load()) == 0 {
		return l.popShared()
	}
	own = l.dequeFor(p.slot)
	height, detour := p.height(own), &own.detours.oldest
	own.lock()
	own.detours.shared.reset(p.Now)
	detour.fellTo(height)
	due := detour.goesOn(p.Now, height)
	own.unlock()
	if due {
		if v, ok = p.stealAny(l); ok {
			return v, true
		}
		own.lock()
		detour.end(p.Now)
		own.unlock()
	}
	if v, ok = l.popShared(); ok || p.hasChildrenFrom(l.level) {
		return v, ok
	}
	return p.stealAny(l)
}

func (p *Picker[T]) popOwn(l *Lane[T], d *slotDeque[T]) (v T, ok bool) {
	d.lock()
	from, alone := newestChild, p.set.active.only() != nil
	if d.detours.matter(p.Now) {
		from = d.detours.choose(p.Now, p.height(d), p.Only != Children, l.sharedReady())
	}
	if from != newestChild || !alone {
		others := p.Only != Children && d.detours.oldest.count%2 == 0 // the holder of another slot may be blocked
		d.unlock()
		switch {
		case from == newestChild:
			l, d = p.deepest(l, d)
		case from == sharedTask:
			v, ok = l.popShared()
		case others:
			v, ok = p.stealAny(l)
		}
		if ok {
			return v, true
		}
		d.lock()
	}
	// A task submitted after a pause began was pushed under the lock, so this sees the pause.
	if d.tasks.Len() == 0 || l.paused.Load() || !l.queue.acquire() {
		d.unlock()
		return v, false
	}
	if from == oldestChild {
		d.takenOldest.Add(1)
		v, p.From = d.tasks.PopOldest()
	} else {
		v, p.From = d.tasks.PopNewest()
	}
	d.unlock()
	l.tookChild()
	return v, true
}

// height is the position of the new end of the slot's deques, of which d is one.
func (p *Picker[T]) height(d *slotDeque[T]) (height int) {
	if a := &p.set.active; a.only() != nil || a.many() { // the nearby lanes would keep changing
		return int(d.queued() + d.takenOldest.Load())
	}
	for _, l := range p.nearby {
		if d := l.deque(p.slot); d != nil {
			height += int(d.queued() + d.takenOldest.Load())
		}
	}
	return height
}

// deepest keeps a tree that spans several lanes depth-first. It gives l's turn to
// the lane, of no lower priority, that has the deepest part of the tree of d's newest tasks.
func (p *Picker[T]) deepest(l *Lane[T], d *slotDeque[T]) (*Lane[T], *slotDeque[T]) {
	var best local.Lineage
	from, known := l.level, false
	for level, other := range p.nearby {
		if od := other.deque(p.slot); level >= from && od != d && p.hasChildren(other) {
			if !known {
				best, known = d.newest(), true
			}
			if lineage := od.newest(); lineage.Beneath(best) {
				l, d, best = other, od, lineage
			}
		}
	}
	return l, d
}

func (d *slotDeque[T]) newest() (lineage local.Lineage) {
	d.lock()
	defer d.unlock()
	if d.tasks.Len() > 0 {
		lineage = d.tasks.Newest()
	}
	return lineage
}

// HasChildren reports whether one of the slot's own deques has a task that could start.
func (p *Picker[T]) HasChildren() bool {
	if l := p.set.active.only(); l != nil {
		return p.hasChildren(l)
	}
	return p.hasChildrenFrom(Low)
}

// hasChildrenFrom is HasChildren for the lanes of the given level and above, if there are several.
func (p *Picker[T]) hasChildrenFrom(level int) bool {
	for at, l := range p.nearby {
		if at >= level && p.hasChildren(l) {
			return true
		}
	}
	return false
}

func (p *Picker[T]) hasChildren(l *Lane[T]) bool {
	d := l.deque(p.slot)
	return d != nil && d.queued() > 0 && !l.held()
}

func (p *Picker[T]) stealAny(l *Lane[T]) (v T, ok bool) {
	users := *l.reserving.Load()
	for i := range users {
		if victim := users[(i+p.slot)%len(users)]; victim.slot != p.slot && victim.queued() > 0 {
			if v, ok = p.steal(l, victim); ok {
				l.tookChild()
				break
			}
		}
	}
	return v, ok
}

// steal takes half of the children of victim's oldest parent, and returns the first.
func (p *Picker[T]) steal(l *Lane[T], victim *slotDeque[T]) (v T, ok bool) {
	own := l.dequeFor(p.slot)
	if own.reserved.Load() == 0 {
		l.reserve(own) // so that whoever counts the lane's tasks finds the stolen ones
	}
	first, second := own, victim
	if victim.slot < own.slot {
		first, second = victim, own
	}
	first.lock()
	second.lock()
	more := 0
	if ok = victim.tasks.Len() > 0 && !l.paused.Load() && l.queue.acquire(); ok {
		more = min((victim.tasks.OldestLen()-1)/2, maxStolen)
		v, p.From = victim.tasks.PopOldest()
		for range more {
			sibling, _ := victim.tasks.PopOldest()
			own.tasks.PushTo(&p.From, sibling)
		}
		victim.takenOldest.Add(int64(1 + more))
	}
	own.unlock() // first, so that whoever counts the tasks misses none
	victim.unlock()
	if more > 0 {
		if own.queued()+own.suspended.Load() > own.reserved.Load() || !l.active.Load() {
			l.reserve(own)
		}
		if l.set.active.many() {
			l.set.active.noteChildren(p.slot, l)
		}
		l.set.fairness.arrived(l)
		l.line.env.Wake() // a worker that looked meanwhile may have missed them
	}
	return v, ok
}
