package main

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// These follow the runtime's rules for tenants, so that the page shows both alike.
const (
	tenantsToFill = 8           // so many tenants at their bounds take all the room
	tenantMemory  = time.Minute // how long a tenant's counts outlast its last upload
	listedTenants = 10
)

// countedTenants bounds the memory for counts, to about half a megabyte.
const countedTenants = 1024

// uploads bounds the uploads that are being received, and so are not yet in the
// runtime's queue. As there, each priority has its own count and each tenant an
// eighth of that, so that a flood of one shuts out no other.
type uploads struct {
	mu        sync.Mutex  // guards all below
	counts    stats.Queue // the bounds and the counters
	receiving [task.High - task.Low + 1]int
	byTenant  map[uploader]int // has no zeros, so it is no larger than the bounds
	tenants   *simplelru.LRU[string, *tenantCounts]
}

type uploader struct {
	priority task.Priority
	tenant   string
}

type tenantCounts struct {
	stats.Tenant
	seen time.Time
}

func newUploads(limit int) *uploads {
	tenants, _ := simplelru.NewLRU[string, *tenantCounts](countedTenants, nil) // It refuses only a size below one.
	return &uploads{
		counts:   stats.Queue{Name: "uploads", External: true, Size: limit, TenantSize: max(limit/tenantsToFill, 1)},
		byTenant: map[uploader]int{},
		tenants:  tenants,
	}
}

// begin takes a place for an upload, or says which bound refuses it. If it returns
// nil, end must follow.
func (u *uploads) begin(who uploader) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	n, tenant := &u.receiving[who.priority-task.Low], u.countsOf(who.tenant)
	if own := u.atItsBound(who); own || *n == u.counts.Size {
		u.counts.Rejected++
		tenant.Rejected++
		if own {
			tenant.RefusedBy = "tenant"
			return refuse(http.StatusTooManyRequests, "overloaded: the tenant is at its limit of %d for uploads at once", u.counts.TenantSize)
		}
		tenant.RefusedBy = "queue"
		return refuse(http.StatusTooManyRequests, "overloaded: the service is at its limit of %d for uploads at once", u.counts.Size)
	}
	*n++
	u.byTenant[who]++
	u.counts.Submitted++
	tenant.Submitted++
	u.counts.PeakDepth = max(u.counts.PeakDepth, *n)
	return nil
}

// end frees the place of an upload, which gave an image if err is nil.
func (u *uploads) end(who uploader, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.receiving[who.priority-task.Low]--
	if u.byTenant[who]--; u.byTenant[who] == 0 {
		delete(u.byTenant, who)
	}
	switch {
	case err == nil:
		u.counts.Completed++
	case errors.Is(err, errSlowUpload):
		u.counts.TimedOut++
	default:
		u.counts.Failed++
	}
}

// atItsBound requires mu.
func (u *uploads) atItsBound(who uploader) bool {
	return who.tenant != "" && u.byTenant[who] == u.counts.TenantSize
}

// countsOf returns the counts of a tenant that is making a request. It requires mu.
func (u *uploads) countsOf(name string) *tenantCounts {
	t, known := u.tenants.Get(name)
	if !known || time.Since(t.seen) >= tenantMemory {
		t = &tenantCounts{Tenant: stats.Tenant{Name: name, Queue: u.counts.Name}}
		u.tenants.Add(name, t)
	}
	t.seen = time.Now()
	return t
}

// stats describes the uploads as a queue, with the tenants that it has refused
// most. An upload that is being received is like a suspended task: it has started,
// holds room, and needs no worker.
func (u *uploads) stats() (q stats.Queue, refused []stats.Tenant) {
	u.mu.Lock()
	defer u.mu.Unlock()
	q = u.counts
	for _, t := range u.tenants.Values() {
		if t.Name != "" && t.Rejected > 0 && time.Since(t.seen) < tenantMemory {
			refused = append(refused, t.Tenant)
		}
	}
	slices.SortFunc(refused, func(a, b stats.Tenant) int {
		return cmp.Or(cmp.Compare(b.Rejected, a.Rejected), cmp.Compare(a.Name, b.Name))
	})
	refused = refused[:min(len(refused), listedTenants)]

	for i, n := range u.receiving {
		priority := task.Low + task.Priority(i)
		q.Levels = append(q.Levels, stats.Level{Priority: priority.String(), Suspended: n, Full: n == q.Size})
		q.Full = q.Full || n == q.Size
		for j, t := range refused {
			refused[j].Full = t.Full || u.atItsBound(uploader{priority, t.Name})
		}
	}
	return q, refused
}
