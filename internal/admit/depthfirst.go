package admit

// Which task of a lane a slot takes: its own newest parent's child, or else a shared
// task, or else a child of another slot's oldest parent. See detour.go for the exceptions.

import "github.com/pilfer/pilfer/internal/local"

// maxStolen bounds how many siblings a thief takes at once. A steal costs a few
// cache misses, which this many of the smallest tasks outweigh.
const maxStolen = 32

// popDepthFirst takes a task that has no tenant.
func (p *Picker[T]) popDepthFirst(l *Lane[T]) (v T, ok bool) {
	own := l.deque(p.slot)
	if own != nil && own.queued.Load() > 0 {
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
	height := p.height(own)
	own.sharedDetour.reset(p.Now)
	if own.oldestDetour.fellTo(height); own.oldestDetour.goesOn(p.Now, height) {
		if v, ok = p.stealAny(l); ok {
			return v, true
		}
		own.oldestDetour.end(p.Now)
	}
	if v, ok = l.popShared(); ok || p.hasChildrenFrom(l.level) {
		return v, ok
	}
	return p.stealAny(l)
}

func (p *Picker[T]) popOwn(l *Lane[T], d *slotDeque[T]) (v T, ok bool) {
	oldest := false
	if d.sharedDetour.matters(p.Now) || d.oldestDetour.matters(p.Now) {
		if v, ok, oldest = p.takeDetour(l, d); ok {
			return v, true
		}
	}
	if !oldest && p.set.active.only.Load() == nil {
		l, d = p.deepest(l, d)
	}
	d.mu.Lock()
	// A task submitted after a pause began was pushed under mu, so this sees the pause.
	if d.tasks.Len() == 0 || l.paused.Load() {
		d.mu.Unlock()
		return v, false
	}
	if d.queued.Add(-1); oldest {
		d.takenOldest.Add(1)
		v, p.From = d.tasks.PopOldest()
	} else {
		v, p.From = d.tasks.PopNewest()
	}
	d.mu.Unlock()
	l.madeRoom()
	return v, true
}

// takeDetour returns a shared task or another slot's, if a detour for that is due.
// Otherwise it reports whether one for the slot's own oldest is.
func (p *Picker[T]) takeDetour(l *Lane[T], d *slotDeque[T]) (v T, ok, oldest bool) {
	height := p.height(d)
	if p.Only != Children && d.sharedDetour.goesOn(p.Now, height) {
		if v, ok = l.popShared(); ok {
			return v, true, false
		}
		d.sharedDetour.end(p.Now)
	}
	if d.oldestDetour.goesOn(p.Now, height) {
		if p.Only != Children && d.oldestDetour.count%2 == 0 { // the holder of that slot may be blocked
			v, ok = p.stealAny(l)
		}
		return v, ok, true
	}
	d.sharedDetour.fellTo(height - 1)
	d.oldestDetour.fellTo(height - 1)
	return v, false, false
}

// height is the position of the new end of the slot's deques, of which d is one. Tasks
// that leave at the old end do not change it.
func (p *Picker[T]) height(d *slotDeque[T]) (height int) {
	if p.set.active.only.Load() != nil {
		return int(d.queued.Load() + d.takenOldest.Load())
	}
	for _, l := range p.set.active.all {
		if d := l.deque(p.slot); d != nil {
			height += int(d.queued.Load() + d.takenOldest.Load())
		}
	}
	return height
}

// deepest keeps a tree that spans several lanes depth-first. It gives l's turn to
// the lane, of no lower priority, that has the deepest part of the tree of d's newest tasks.
func (p *Picker[T]) deepest(l *Lane[T], d *slotDeque[T]) (*Lane[T], *slotDeque[T]) {
	var best local.Lineage
	from, known := l.level, false
	for level, other := range p.set.active.all {
		if level < from {
			break
		}
		if od := other.deque(p.slot); od != d && p.hasChildren(other) {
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
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tasks.Len() > 0 {
		lineage = d.tasks.Newest()
	}
	return lineage
}

// HasChildren reports whether one of the slot's own deques has a task that could start.
func (p *Picker[T]) HasChildren() bool {
	if l := p.set.active.only.Load(); l != nil {
		return p.hasChildren(l)
	}
	return p.hasChildrenFrom(Low)
}

// hasChildrenFrom is HasChildren for the lanes of the given level and above, if there are several.
func (p *Picker[T]) hasChildrenFrom(level int) bool {
	for at, l := range p.set.active.all {
		if at >= level && p.hasChildren(l) {
			return true
		}
	}
	return false
}

func (p *Picker[T]) hasChildren(l *Lane[T]) bool {
	d := l.deque(p.slot)
	return d != nil && d.queued.Load() > 0 && !l.paused.Load()
}

func (p *Picker[T]) stealAny(l *Lane[T]) (v T, ok bool) {
	users := *l.reserving.Load()
	for i := range users {
		if victim := users[(i+p.slot)%len(users)]; victim.slot != p.slot && victim.queued.Load() > 0 {
			if v, ok = p.steal(l, victim); ok {
				l.madeRoom()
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
		l.reserve(own, false) // so that whoever counts the lane's tasks finds the stolen ones
	}
	first, second := own, victim
	if victim.slot < own.slot {
		first, second = victim, own
	}
	first.mu.Lock()
	second.mu.Lock()
	more := 0
	if ok = victim.tasks.Len() > 0 && !l.paused.Load(); ok {
		more = min((victim.tasks.OldestLen()-1)/2, maxStolen)
		v, p.From = victim.tasks.PopOldest()
		for range more {
			sibling, _ := victim.tasks.PopOldest()
			own.tasks.PushTo(&p.From, sibling)
		}
		own.queued.Add(int64(more))
		victim.queued.Add(int64(-1 - more))
		victim.takenOldest.Add(int64(1 + more))
	}
	second.mu.Unlock()
	first.mu.Unlock()
	if more > 0 {
		if own.queued.Load()+own.suspended.Load() > own.reserved.Load() || !l.active.Load() {
			l.reserve(own, true)
		}
		l.line.env.Wake() // a worker that looked meanwhile may have missed them
	}
	return v, ok
}
