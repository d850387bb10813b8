package goroutine

import (
	"context"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// If this fails, Go's runtime has changed. The answers are still right, but slow.
func TestEveryFieldIsFound(t *testing.T) {
	if descriptor() == nil {
		t.Skip("built without the assembly")
	}
	assert.NotZero(t, fields.id)
	assert.NotZero(t, fields.bubble)
	if runtime.GOARCH != "wasm" {
		assert.NotZero(t, fields.lockedThread)
		assert.NotZero(t, fields.lockCount)
	}
	assert.Equal(t, fields, findFields(), "a second search")
}

// eachSource runs test on the fields that were found, and then on tracebacks alone.
func eachSource(t *testing.T, test func(*testing.T)) {
	t.Run("as found", test)
	defer func(found offsets) { fields = found }(fields)
	fields = offsets{}
	t.Run("by traceback", test)
}

// misleading has the words of a traceback's header, for GODEBUG=tracebacklabels=1.
var misleading = pprof.WithLabels(context.Background(), pprof.Labels("k", ", locked to thread, synctest bubble 9]"))

func TestLocksAreCounted(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("no threads")
	}
	eachSource(t, func(t *testing.T) {
		pprof.SetGoroutineLabels(misleading)
		check := func(want int) {
			if fields.lockCount == 0 {
				want = min(want, 1)
			}
			probe := NewLockProbe()
			runtime.Gosched()
			assert.Equal(t, want, probe.Locks())
			assert.Equal(t, want, LockProbe{}.Locks())
			assert.Equal(t, want, Locks())
		}
		const deepest = 3
		for n := range deepest {
			check(n)
			runtime.LockOSThread()
		}
		var other sync.WaitGroup
		other.Go(func() { check(0) })
		other.Wait()
		for n := range deepest {
			check(deepest - n)
			runtime.UnlockOSThread()
		}
		check(0)
	})
}

func TestEachBubbleHasAnIdentity(t *testing.T) {
	eachSource(t, func(t *testing.T) {
		pprof.SetGoroutineLabels(misleading)
		seen := map[BubbleID]bool{0: true}
		for range 3 {
			time.Sleep(time.Microsecond) // fills the fields next to the bubble's
			assert.Zero(t, Bubble())
			synctest.Test(t, func(t *testing.T) {
				id := Bubble()
				assert.NotContains(t, seen, id)
				seen[id] = true
				time.Sleep(100 * 365 * 24 * time.Hour) // past the real date
				go func() { assert.Equal(t, id, Bubble()) }()
			})
			runtime.GC()
		}
	})
}

func TestLabelsMoveBetweenGoroutines(t *testing.T) {
	profiled := func() bool {
		var profile strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		return strings.Contains(profile.String(), `"request":"moved"`)
	}
	require.Zero(t, CurrentLabels())
	taken := make(chan Labels)
	go func() {
		var l Labels
		pprof.Do(context.Background(), pprof.Labels("request", "moved"), func(context.Context) { l = CurrentLabels() })
		taken <- l
	}()
	labels := <-taken
	assert.False(t, profiled())
	SetLabels(labels)
	assert.True(t, labels == CurrentLabels())
	assert.True(t, profiled())
	SetLabels(Labels{})
	assert.False(t, profiled())
}

func TestGoroutinesHashApart(t *testing.T) {
	if descriptor() == nil {
		t.Skip("there is nothing to hash")
	}
	const goroutines, shards = 256, 64
	hashes, release := make(chan uint32), make(chan struct{})
	defer close(release)
	used := map[uint32]bool{}
	for range goroutines {
		go func() { hashes <- Hash(); <-release }()
		used[<-hashes%shards] = true
	}
	assert.Greater(t, len(used), shards/4)
}

func BenchmarkState(b *testing.B) {
	for name, read := range map[string]func(){
		"Locks": func() { Locks() }, "Bubble": func() { Bubble() }, "Labels": func() { CurrentLabels() },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
		})
	}
}
