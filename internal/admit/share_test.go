package admit_test

import (
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/local"
	"github.com/pilfer/pilfer/internal/share"
)

// A load is a class that always has a task waiting.
type load struct {
	lane   *admit.Lane[int]
	tenant *admit.Tenant[int] // or nil
	task   time.Duration
}

var tenantNames atomic.Int64

func newTenant(q *admit.Queue[int], weight int) *admit.Tenant[int] {
	return q.Join(fmt.Sprint(tenantNames.Add(1)), weight)
}

func (l load) add(t *testing.T, v int) {
	require.NoError(t, l.lane.Admit(admit.Item[int]{Task: v, Tenant: l.tenant}, &forced))
}

func (l load) account() *share.Account {
	if l.tenant != nil {
		return l.tenant.Account(l.lane.Stats().Level)
	}
	return l.lane.Account()
}

// assertShares runs the loads on one slot for a second.
func (r *rig) assertShares(t *testing.T, want []float64, loads ...load) {
	t.Helper()
	for i, l := range loads {
		l.add(t, i)
		l.add(t, i)
	}
	var meter share.Meter
	got := make([]float64, len(loads))
	for end := r.now + time.Second; r.now < end; {
		i, ok := r.picker.Pop()
		require.True(t, ok)
		meter.Switch(loads[i].account(), r.now)
		r.now += loads[i].task
		meter.Switch(nil, r.now)
		got[i] += loads[i].task.Seconds()
		loads[i].add(t, i)
	}
	assert.InDeltaSlice(t, want, got, 0.01)
}

const short, long = 100 * time.Microsecond, 3 * time.Millisecond

func TestTenantsShareALanesTimeUnderEveryPolicy(t *testing.T) {
	for policy := range admit.Fair + 1 {
		r := newRig(policy)
		q := r.queue(100)
		l := q.Lane(admit.Normal)
		r.assertShares(t, []float64{0.2, 0.2, 0.6}, load{l, nil, short}, load{l, newTenant(q, 1), long}, load{l, newTenant(q, 3), short})
	}
}

func TestFairSharesTimeAmongLevelsThenQueuesThenTenants(t *testing.T) {
	r := newRig(admit.Fair)
	light, heavy := r.queue(100), r.queueWith(admit.QueueConfig{Size: 100, Weight: 4})
	high := heavy.Lane(admit.High)
	r.assertShares(t, []float64{0.2, 0.3, 0.1, 0.2, 0.2},
		load{light.Lane(admit.Low), nil, long}, load{light.Lane(admit.Normal), nil, short},
		load{light.Lane(admit.High), nil, long}, load{high, nil, short}, load{high, newTenant(heavy, 1), long})
}

func TestFairLaneThatWasIdleHasSavedNothing(t *testing.T) {
	r := newRig(admit.Fair)
	steady, late := load{r.queue(9).Lane(admit.Normal), nil, short}, load{r.queue(9).Lane(admit.Normal), nil, short}
	late.add(t, 0)
	r.drain()
	r.assertShares(t, []float64{1}, steady)
	r.drain()
	r.assertShares(t, []float64{0.5, 0.5}, steady, late)
}

func TestTenantThatIsBehindInterruptsOneThatIsAhead(t *testing.T) {
	r := newRig(admit.Weighted)
	q := r.queue(9)
	l := q.Lane(admit.Normal)
	ahead, behind := load{l, newTenant(q, 1), 0}, load{l, newTenant(q, 1), 0}
	ahead.add(t, 1)
	behind.add(t, 2)
	var meter share.Meter
	meter.Switch(ahead.account(), 0)
	meter.ChargeUpTo(time.Second)
	assert.Equal(t, math.Inf(1), r.picker.Share(admit.Normal, ahead.account()))
	assert.Equal(t, []int{2}, pop(&r.picker, 1))
	assert.Zero(t, r.picker.Share(admit.Normal, behind.account()))
}

func TestTenantsChildrenGoDepthFirstButStarveNobody(t *testing.T) {
	const again, old, outside = 1, 2, 3
	r := newRig(admit.Weighted)
	q := r.queue(9)
	l := q.Lane(admit.Normal)
	tenant := newTenant(q, 1)
	child := func(v int) {
		require.NoError(t, l.Admit(admit.Item[int]{Task: v, Tenant: tenant, Parent: new(local.Parent)}, &forced))
	}
	load{l, tenant, 0}.add(t, 0)
	r.drain() // so that no detour is due
	load{l, tenant, 0}.add(t, outside)
	child(old)
	child(again)
	startedAt := map[int]int{}
	for i := range 2000 {
		r.picker.Now += 5 * time.Microsecond
		if v, _ := r.picker.Pop(); v == again {
			child(again)
		} else {
			startedAt[v] = i
		}
	}
	assert.Greater(t, startedAt[old], 100)
	assert.Greater(t, startedAt[outside], 100)
}

func TestTenantsTasksBeyondItsSizeKeepNobodyOut(t *testing.T) {
	r := newRig(admit.Weighted)
	q := r.queueWith(admit.QueueConfig{Size: 4, RingSize: 4, Weight: 1, TenantSize: 3})
	l, noisy := q.Lane(admit.Normal), newTenant(q, 1)
	for _, clearLane := range []func(){func() { r.drain() }, func() { takeAll(l) }, func() {}} {
		var places [100]admit.Place
		for v := range places {
			require.NoError(t, noisy.Admit(&places[v], admit.Normal, &forced))
			load{l, noisy, 0}.add(t, v)
		}
		fill(t, l, 1)
		assert.False(t, l.HasRoom())
		clearLane()
		for v := range places {
			places[v].Release()
		}
	}
}

func TestTenantsCanceledTasksGiveUpTheirRoomOnlyOnce(t *testing.T) {
	q := newRig(admit.Weighted).queueWith(admit.QueueConfig{Size: 4, RingSize: 4, Weight: 1, TenantSize: 1})
	l, fickle := q.Lane(admit.Normal), newTenant(q, 1)
	for v := range 10 {
		var place admit.Place
		require.NoError(t, fickle.Admit(&place, admit.Normal, &impatient))
		load{l, fickle, 0}.add(t, v)
		place.Release()
		l.AddDead(fickle)
	}
	fill(t, l, 4)
	assert.False(t, l.HasRoom())
}

func TestReplaceTakesFromTheTenantWithTheMost(t *testing.T) {
	q := newRig(admit.Weighted).queue(4)
	l := q.Lane(admit.Normal)
	quiet, noisy := newTenant(q, 1), newTenant(q, 1)
	for v, tenant := range []*admit.Tenant[int]{nil, quiet, noisy, noisy} {
		load{l, tenant, 0}.add(t, v)
	}
	oldest, _, admitted := l.Replace(admit.Item[int]{Task: 4, Tenant: quiet}, &admit.Request{}, neverDead)
	assert.True(t, admitted)
	assert.Equal(t, 2, oldest)
	oldest, _ = l.Evict(quiet, neverDead)
	assert.Equal(t, 1, oldest)
}

func TestTasksThatOverrunPutOffTheNextLoanToTheirClass(t *testing.T) {
	r := newRig(admit.Strict)
	slow, quick := r.queue(99).Lane(admit.High), r.queue(99).Lane(admit.Low)
	for range 50 {
		require.NoError(t, offer(slow, 1, patient))
	}
	slow.Suspend(0, 40)
	p := &r.picker
	p.Only, p.SlicedPerSlot = admit.OnLoan, 100
	msToNextLoan := func() (ms int) {
		for ; p.Share(admit.High, nil) == 0; ms++ {
			require.Empty(t, pop(p, 1))
			p.Now += time.Millisecond
		}
		require.Equal(t, []int{1}, pop(p, 1))
		return ms
	}
	for _, want := range []int{0, 4, 16, 64, 256, 256} {
		assert.Equal(t, want, msToNextLoan())
		p.Overran(p.Now)
	}

	require.NoError(t, offer(quick, 2, patient))
	assert.Equal(t, []int{2}, pop(p, 2), "another class is not held up")
	p.Only = admit.Any
	assert.Equal(t, []int{1}, pop(p, 1), "nor is a slot that is not lent")
	p.Only, p.SlicedPerSlot = admit.OnLoan, 1
	assert.Equal(t, 4, msToNextLoan(), "while few tasks are sliced")
	msToNextLoan()
	p.SlicedPerSlot = 100
	assert.Zero(t, msToNextLoan(), "after a task that did not overrun")
	p.Overran(p.Now)
	slow.Suspend(0, -40)
	assert.Zero(t, msToNextLoan(), "while only other classes' tasks are sliced")
}

func TestLaneIsServedAtTheLevelThatItIsLent(t *testing.T) {
	for _, policy := range []admit.Policy{admit.Strict, admit.Weighted, admit.Ageing, admit.Fair} {
		r := newRig(policy)
		low, normal := r.queue(9).Lane(admit.Low), r.queue(9).Lane(admit.Normal)
		for i := range 3 {
			require.NoError(t, offer(normal, 10+i, patient))
			require.NoError(t, offer(low, i, patient))
		}
		low.Boost(admit.High, +1)
		assert.Equal(t, []int{0, 1}, pop(&r.picker, 2), policy)
		if low.Boost(admit.High, -1); policy != admit.Fair { // which goes by time
			assert.Equal(t, []int{10, 11}, pop(&r.picker, 2), policy)
		}
	}
}

func TestAgeingStartsWhatHasWaitedLongest(t *testing.T) {
	r := newRig(admit.Ageing)
	q := r.queue(9)
	r.readyAt = map[int]time.Duration{1: 0, 2: 3 * time.Second, 3: 1500 * time.Millisecond, 4: 2500 * time.Millisecond}
	for i, level := range []int{admit.Low, admit.Low, admit.High, admit.High} {
		require.NoError(t, offer(q.Lane(level), i+1, patient))
	}
	assert.Equal(t, []int{3, 1, 4, 2}, r.drain())
}

func TestAgeingSeesATenantsTaskOnceThoseWithoutATenantHaveGone(t *testing.T) {
	const untenanted, tenanted, young = 1, 2, 3
	for name, add := range map[string]func(*admit.Lane[int]){
		"from outside": func(l *admit.Lane[int]) { require.NoError(t, offer(l, untenanted, patient)) },
		"a child":      func(l *admit.Lane[int]) { submit(l, 0, untenanted) },
	} {
		r := newRig(admit.Ageing)
		q := r.queue(9)
		low := q.Lane(admit.Low)
		ahead := load{low, newTenant(q, 1), 0}
		ahead.add(t, tenanted)
		add(low)
		ahead.account().Owe(time.Second)
		r.readyAt[young] = time.Hour
		require.NoError(t, offer(q.Lane(admit.High), young, patient))
		assert.Equal(t, []int{untenanted, tenanted, young}, r.drain(), name)
	}
}

func TestTenantsTasksThatAreCanceledLaterGiveUpTheirRoomOnlyOnce(t *testing.T) {
	q := newRig(admit.Weighted).queueWith(admit.QueueConfig{Size: 4, RingSize: 4, Weight: 1, TenantSize: 1})
	l, fickle := q.Lane(admit.Normal), newTenant(q, 1)
	var places [20]admit.Place
	for v := range places {
		require.NoError(t, fickle.Admit(&places[v], admit.Normal, &forced))
		load{l, fickle, 0}.add(t, v)
	}
	for v := range 9 {
		places[v].Release()
		l.AddDead(fickle)
	}
	fill(t, l, 3)
	assert.False(t, l.HasRoom())
}
