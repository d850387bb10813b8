package admit

// Making room by dropping the oldest task.
//
// Only a task from outside may be dropped, since a task may depend on all that it has
// submitted. Children are safe in their deques. One that has waited for a time or a
// dependency is among the shared tasks, and goes to the back of them instead.

// maxSpared is how many such tasks one eviction passes over before it gives up, so that a
// lane full of them refuses quickly.
const maxSpared = 16

// Replace is TryAdmit that makes room by removing the oldest task that judge lets it Take,
// which it returns. It removes the dead entries that it finds on the way.
func (l *Lane[T]) Replace(v Item[T], r *Request, judge func(T) Verdict) (oldest T, removed, admitted bool) {
	l.lock()
	defer l.unlock()
	if admitted, err := l.line.enter(v, r, owner{}); admitted || err != nil {
		return oldest, false, admitted
	}
	oldest, removed = l.evict(l.victim(v.Tenant != nil), judge)
	if admitted = removed || l.hasRoom(); admitted {
		l.put(v)
	}
	return oldest, removed, admitted
}

// Evict removes the tenant's oldest task, as Replace does the lane's.
func (l *Lane[T]) Evict(t *Tenant[T], judge func(T) Verdict) (T, bool) {
	l.lock()
	defer l.unlock()
	return l.evict(t, judge)
}

// The rest of the file requires the lock. A nil *Tenant stands for the tasks without one.

// victim returns the tenant with the most tasks among a few, unless the newcomer has no
// tenant and the tasks without one are as many.
func (l *Lane[T]) victim(forTenant bool) (longest *Tenant[T]) {
	most, few := 0, 2*tenantsToFill
	if !forTenant {
		most = l.sharedLen() - int(l.tenanted.Load())
	}
	for c := range l.tenants.All {
		if t := c.Value; t != nil && t.backlog.Len() > most {
			longest, most = t.tenant, t.backlog.Len()
		}
		if few--; few == 0 {
			break
		}
	}
	return longest
}

func (l *Lane[T]) evict(t *Tenant[T], judge func(T) Verdict) (v T, ok bool) {
	for spared := 0; spared < maxSpared; {
		if v, ok = l.takeOldest(t); !ok {
			break
		}
		switch judge(v) {
		case Take:
			return v, true
		case Remove:
			l.RemoveDead(1)
		default:
			spared++
			l.repeats++
			l.put(Item[T]{Task: v, Tenant: t})
		}
	}
	return v, false
}

// takeOldest takes a shared task, paused or not.
func (l *Lane[T]) takeOldest(t *Tenant[T]) (v T, ok bool) {
	switch {
	case t != nil:
		part := t.at(l.level)
		if ok = part.backlog.Len() > 0; ok {
			v = part.backlog.Pop()
			l.addTenanted(part, -1)
		}
		return v, ok
	case l.ring != nil:
		v, ok = l.ring.ForcePop()
	}
	if !ok && l.backlog.Len() > 0 {
		return l.popBacklog(), true
	}
	return v, ok
}
