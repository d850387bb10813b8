package admit

import (
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/share"
)

// A Tenant holds one tenant's tasks in one lane. Tenants share the lane's time by
// weight, and the tasks without a tenant count as one more, of weight 1.
//
// A tenant's tasks from inside stay with the tenant and not with their slot, or
// they would start without its account being asked. They too go depth-first.
type Tenant[T any] struct {
	class    share.Class[*Tenant[T]]
	throttle throttle
	size     int // read-only

	// Guarded by the lane's lock.
	backlog    local.FIFO[T]
	children   local.Deque[T]
	inARow     int  // children taken since the last of the backlog or of the oldest
	oldestNext bool // of those two, the oldest child has the next turn
}

// childrenInARow is how many of a tenant's newest children start before one other
// task does, so that none starves. That may open a new branch of a tree, so the number
// grows with the children that wait.
const childrenInARow = 256

// InitTenant makes t a tenant of l. Its tasks beyond size take up none of l's room,
// so that what they submit keeps nobody else out. The caller bounds its outside tasks.
func (l *Lane[T]) InitTenant(t *Tenant[T], weight, size int) {
	t.size = size
	var parent *share.Account
	if l.set.policy == Fair {
		parent = &l.class.Account
	}
	l.tenants.Init(&t.class, t, weight, parent)
}

// Account returns what t's tasks are charged to.
func (t *Tenant[T]) Account() *share.Account { return &t.class.Account }

// Account returns what the tasks without a tenant are charged to.
func (l *Lane[T]) Account() *share.Account { return &l.untenanted.Account }

// popTenant takes a task of the class that is furthest behind.
func (p *Picker[T]) popTenant(l *Lane[T]) (v T, ok bool) {
	if l.paused.Load() || l.queue.atLimit() {
		return v, false
	}
	l.line.mu.Lock()
	t := l.nextTenant()
	if t != nil && p.mayStart(&t.throttle) && !l.paused.Load() && l.queue.acquire() {
		v, ok = l.takeFromTenant(t, false), true
		p.started(&t.throttle)
	}
	l.unlock(false)
	if t == nil {
		return p.popUntenanted(l)
	}
	return v, ok
}

// contender returns the account and the throttle of the class that goes next.
func (l *Lane[T]) contender() (*share.Account, *throttle) {
	if l.tenanted.Load() > 0 {
		l.line.mu.Lock()
		defer l.line.mu.Unlock()
		if t := l.nextTenant(); t != nil {
			return t.Account(), &t.throttle
		}
	}
	return l.Account(), &l.throttle
}

// The rest of the file requires the lane's lock.

func (t *Tenant[T]) len() int { return t.backlog.Len() + t.children.Len() }

// nextTenant returns nil if it is the turn of the tasks without a tenant.
func (l *Lane[T]) nextTenant() *Tenant[T] {
	l.tenants.Set(&l.untenanted, l.tenanted.Load() > 0 && l.untenantedReady())
	if c := l.tenants.Lowest(); c != nil {
		return c.Value
	}
	return nil
}

func (l *Lane[T]) putTenant(v Item[T]) {
	if t := v.Tenant; v.Parent != nil && l.UsesDeques() {
		t.children.Push(v.Parent, v.Task)
	} else {
		t.backlog.Push(v.Task)
	}
	l.addTenanted(v.Tenant, 1)
}

func (l *Lane[T]) addTenanted(t *Tenant[T], delta int) {
	if over := max(t.len()-t.size, 0) - max(t.len()-delta-t.size, 0); over != 0 {
		l.excess.Add(int64(over))
	}
	l.reservedRoom.Add(int64(delta))
	if l.tenanted.Add(int64(delta)) == 0 {
		l.tenants.Set(&l.untenanted, false)
	}
	l.tenants.Set(&t.class, t.len() > 0)
}

func (l *Lane[T]) takeFromTenant(t *Tenant[T], oldest bool) (v T) {
	waiting := t.children.Len()
	if t.inARow++; !oldest && waiting > 0 && t.inARow <= childrenInARow*waiting {
		v, _ = t.children.PopNewest()
	} else if t.inARow, t.oldestNext = 0, !t.oldestNext; t.backlog.Len() == 0 || waiting > 0 && t.oldestNext && !oldest {
		v, _ = t.children.PopOldest()
	} else {
		v = t.backlog.Pop()
	}
	l.addTenanted(t, -1)
	return v
}

// longestTenant returns the tenant with the most tasks among a few, or nil.
func (l *Lane[T]) longestTenant() (longest *Tenant[T]) {
	few := 16 // twice as many as it takes by default to fill a lane
	for c := range l.tenants.All {
		if t := c.Value; t != nil && (longest == nil || t.len() > longest.len()) {
			longest = t
		}
		if few--; few == 0 {
			break
		}
	}
	return longest
}
