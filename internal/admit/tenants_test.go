package admit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/admit"
	"github.com/pilfer/pilfer/internal/share"
)

func TestTimeNeedsChargingOnlyWhileATaskHasATenant(t *testing.T) {
	r := newRig(admit.Weighted)
	q := r.queue(9)
	for range 2 { // the second time they are remembered
		a, again, b := q.Join("a", 1), q.Join("a", 1), q.Join("b", 1)
		a.Leave()
		b.Leave()
		assert.Equal(t, 1, r.tenanted)
		again.Leave()
		assert.Zero(t, r.tenanted)
	}
}

func TestNextBusiestTenantsAreListedWhenTheLeadersAreForgotten(t *testing.T) {
	r := newRig(admit.Weighted)
	q := r.queue(9)
	for i := range 100 {
		tenant := q.Join(fmt.Sprint(i), 1)
		var meter share.Meter
		meter.Switch(tenant.Account(admit.Normal), 0)
		meter.Switch(nil, time.Duration(i)*time.Second)
		if i >= 50 {
			tenant.Leave()
		}
	}
	for _, busiest := range []int{99, 49} {
		rows := admit.Overall(q.AppendLeaders(nil, "q"))
		require.Len(t, rows, 10)
		for i, row := range rows {
			assert.Equal(t, fmt.Sprint(busiest-i), row.Name)
		}
		r.now += 2 * time.Minute
	}
}

func TestTenantIsListedOnceItIsChargedWhetherOrNotItsTaskHasEnded(t *testing.T) {
	q := newRig(admit.Weighted).queue(9)
	for i := range 30 {
		tenant := q.Join(fmt.Sprint(i), 1)
		var meter share.Meter
		meter.Switch(tenant.Account(admit.Normal), 0)
		if i%2 == 0 {
			tenant.Leave()
		}
		meter.ChargeUpTo(time.Duration(i+1) * time.Second)
		assert.Equal(t, tenant.Name, admit.Overall(q.AppendLeaders(nil, "q"))[0].Name)
	}
}

func TestFairKeepsItsWeightsAmongManyQueues(t *testing.T) {
	r := newRig(admit.Fair)
	r.assertWeightsAmongMany(t, func(weight int) load {
		return load{lane: r.queueWith(admit.QueueConfig{Size: 9, Weight: weight}).Lane(admit.Normal)}
	})
}

func TestWeightsHoldAmongManyTenantsOfTwoQueues(t *testing.T) {
	r := newRig(admit.Weighted)
	queues, made := []*admit.Queue[int]{r.queue(9), r.queueWith(admit.QueueConfig{Size: 9, RingSize: 9, Weight: 20})}, 0
	r.assertWeightsAmongMany(t, func(weight int) load {
		q := queues[made/100]
		made++
		return load{lane: q.Lane(admit.Normal), tenant: newTenant(q, weight)}
	})
}

// assertWeightsAmongMany runs tiny tasks of 200 classes, of which every other has the weight 4.
func (r *rig) assertWeightsAmongMany(t *testing.T, class func(weight int) load) {
	var loads []load
	for i := range 200 {
		loads = append(loads, class(1+3*(i%2)))
		loads[i].task = time.Duration(2+i%7) * time.Microsecond
		loads[i].add(t, i)
	}
	var meter share.Meter
	var used [2]time.Duration
	for r.now < 200*time.Millisecond {
		i, _ := r.picker.Pop()
		meter.Switch(loads[i].account(), r.now)
		r.now += loads[i].task
		used[i%2] += loads[i].task
		loads[i].add(t, i)
		meter.Switch(nil, r.now)
	}
	assert.InEpsilon(t, 4*used[0], used[1], 0.05)
}

// Each Picker here takes one task, as that of a worker whose task blocks does.
func TestNewPickersLeaveNoPriorityOrQueueOut(t *testing.T) {
	r := newRig(admit.Weighted)
	for i, level := range []int{admit.Low, admit.Normal, admit.Normal, admit.High, admit.Immediate} {
		lane := r.queue(1000).Lane(level)
		for range 1000 {
			require.NoError(t, offer(lane, i, patient))
		}
	}
	started := map[int]int{}
	for range 1000 {
		p := r.NewPicker(0)
		v, _ := p.Pop()
		started[v]++
	}
	assert.Len(t, started, 5, "%v", started)
	assert.Greater(t, started[4], 950)
}
