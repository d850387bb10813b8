package runtime_test

// What a snapshot says about tenants, and what it costs.

import (
	"context"
	"fmt"
	goruntime "runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

func listedTenants(rt *runtime.Runtime) map[string]stats.Tenant {
	byName := map[string]stats.Tenant{}
	for _, t := range rt.Stats().Tenants {
		byName[t.Name] = t
	}
	return byName
}

func TestSnapshotCountsEachTenantsSubmissionsRefusalsAndShedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		q := newQueue(t, rt, runtime.QueueConfig{Size: 4, TenantSize: 3, Overflow: runtime.Refuse, MaxDelay: runtime.Duration(time.Second)})
		q.Pause()
		for range 5 {
			_, _ = trySubmit(background, q, mustNotRun(t), asFlooder)
		}
		for range 2 {
			_, _ = trySubmit(background, q, mustNotRun(t), asModest)
		}
		ended, cancel := context.WithCancel(background)
		cancel()
		_, _ = trySubmit(ended, q, mustNotRun(t), asModest)
		want := map[string]stats.Tenant{
			"flooder": {Name: "flooder", Queue: "q", Weight: 1, Queued: 3, Submitted: 3, Rejected: 2, Full: true, RefusedBy: "tenant"},
			"modest":  {Name: "modest", Queue: "q", Weight: 1, Queued: 1, Submitted: 1, Rejected: 2, RefusedBy: "queue"},
		}
		assert.Equal(t, want, listedTenants(rt))

		time.Sleep(time.Minute)
		for name, row := range want {
			row.Shed, row.Canceled, row.Queued, row.Full = row.Submitted, row.Submitted, 0, false
			want[name] = row
		}
		assert.Equal(t, want, listedTenants(rt))
		time.Sleep(2 * time.Second)
		assert.Empty(t, listedTenants(rt), "a minute after their last tasks")
	})
}

func TestSnapshotNamesTheBoundThatRefused(t *testing.T) {
	for bound, c := range map[string]struct {
		maxDeferred int
		option      task.Option
	}{"key": {1000, onKey}, "deferred": {2, task.WithDelay(time.Hour)}} {
		inBubble(t, bound, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{QueueSize: 8, MaxDeferred: c.maxDeferred, Overflow: runtime.Refuse})
			rt.Pause()
			acceptedOf(t, 100, rt, succeed, c.option)
			assert.Zero(t, acceptedOf(t, 1, rt, succeed, c.option, asModest))
			assert.Equal(t, bound, listedTenants(rt)["modest"].RefusedBy)
		})
	}
}

func TestMostRefusedTenantIsListedBesideBusierOnesAndACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, QueueSize: 1, Overflow: runtime.Refuse})
		for i := range 30 {
			require.NoError(t, submitThenWait(rt, sleeping(time.Duration(i)*time.Millisecond), task.WithTenant(fmt.Sprint("busy", i), 1)))
		}
		rt.Pause()
		submit(t, rt, succeed)
		for range 100 {
			assert.Zero(t, acceptedOf(t, 1, rt, succeed, asFlooder))
		}
		for i := range 5000 {
			_, _ = trySubmit(background, rt, succeed, task.WithTenant(strconv.Itoa(i), 1))
		}
		listed := listedTenants(rt)
		assert.Len(t, listed, 20)
		assert.EqualValues(t, 100, listed["flooder"].Rejected)
		for i := 20; i < 30; i++ {
			assert.Contains(t, listed, fmt.Sprint("busy", i))
		}
	})
}

func TestOldRefusalsDoNotHideANewFlooder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1, Overflow: runtime.Refuse, QueueSize: 64})
		rt.Pause()
		acceptedOf(t, 100, rt, succeed)
		for i := range 20 {
			regular := task.WithTenant(strconv.Itoa(i), 1)
			submit(t, rt, succeed, regular, task.WithDelay(24*time.Hour))
			for range 100 {
				_, _ = trySubmit(background, rt, succeed, regular)
			}
		}
		time.Sleep(time.Hour)
		_, _ = trySubmit(background, rt, succeed, asFlooder)
		assert.Contains(t, listedTenants(rt), "flooder")
	})
}

func TestTenantsTimeNeverFallsAsItsPrioritiesEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := newRuntime(t, runtime.Config{Workers: 1})
		for i := range 40 {
			require.NoError(t, submitThenWait(rt, sleeping(time.Second), asModest, task.WithPriority(task.Low+task.Priority(i%4))))
			require.InDelta(t, i+1, listedTenants(rt)["modest"].Time.Seconds(), 0.001)
		}
	})
}

func TestSnapshotAllocatesNothingForEachTaskOrTenant(t *testing.T) {
	const n = 10_000
	for name, option := range map[string]func(int) task.Option{
		"a full queue": func(int) task.Option { return task.Option{} },
		"many tenants": func(i int) task.Option { return task.WithTenant(strconv.Itoa(i), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			rt := newRuntime(t, runtime.Config{QueueSize: n})
			rt.Pause()
			for i := range n {
				submitIn(t.Context(), t, rt, succeed, option(i))
			}
			before := mallocs()
			assert.True(t, rt.Stats().Queues[0].Full)
			assert.Less(t, mallocs()-before, uint64(n/10))
		})
	}
}

func mallocs() uint64 {
	var m goruntime.MemStats
	goruntime.ReadMemStats(&m)
	return m.Mallocs
}

func TestConfigBoundsTheTenantsOfTheRuntimesOwnQueue(t *testing.T) {
	rt := newRuntime(t, runtime.Config{TenantSize: 3, Overflow: runtime.Refuse})
	rt.Pause()
	assert.Equal(t, 3, acceptedOf(t, 10, rt, succeed, asFlooder))
}
