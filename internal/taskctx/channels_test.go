package taskctx_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// many is several times the channels that a parent holds strongly.
const many = 1024

// leaveDone returns the channel of a child of parent that has returned.
func leaveDone(parent context.Context) <-chan struct{} {
	c := childOf(parent)
	defer c.Finish()
	return c.Done()
}

func TestWeaklyHeldChannelsCloseIfAnybodyHasThem(t *testing.T) {
	root := childOf(background)
	var kept []<-chan struct{}
	for _, children := range []int{many, 3, many + 1, 4 * many} {
		parent := childOf(root)
		for i := range children {
			if done := leaveDone(parent); i%3 == 0 {
				kept = append(kept, done)
			}
		}
		parent.Finish()
		runtime.GC()
	}
	assert.NotContains(t, closedness(kept), true)
	root.Cancel(context.Canceled, context.Canceled)
	assert.NotContains(t, closedness(kept), false)
}

func closedness(dones []<-chan struct{}) map[bool]int {
	counts := map[bool]int{}
	for _, done := range dones {
		counts[isClosed(done)]++
	}
	return counts
}

func TestWeakPointersThatAreHandedUpArePruned(t *testing.T) {
	const parents = 60
	root, before := childOf(background), liveHeap()
	for range parents {
		parent := childOf(root)
		for range many {
			leaveDone(parent)
		}
		parent.Finish()
		runtime.GC()
	}
	assert.Less(t, liveHeap()-before, int64(8*parents*many))
	runtime.KeepAlive(root)
}

// Waking a goroutine that the profile has taken for leaked is fatal.
func TestReadingTheLeakProfileIsHarmless(t *testing.T) {
	leaks := pprof.Lookup("goroutineleak")
	if leaks == nil {
		rerunWithLeakProfile(t)
		return
	}
	// waitAndCancel calls meanwhile between the two.
	waitAndCancel := func(children int, meanwhile func()) {
		root, cancel := context.WithCancel(background)
		var started, woken sync.WaitGroup
		started.Add(children)
		for range children {
			done := leaveDone(root)
			woken.Go(func() { started.Done(); <-done })
		}
		started.Wait()
		meanwhile()
		cancel()
		woken.Wait()
	}
	read := func() { assert.NoError(t, leaks.WriteTo(io.Discard, 0)) }

	waitAndCancel(10, read)
	waitAndCancel(many, func() {
		read()
		require.Greater(t, leaks.Count(), many/2, "the test must provoke the false verdict")
	})
	waitAndCancel(many, func() { read(); runtime.GC() })
	var woken sync.WaitGroup
	deadline := time.Now().Add(200 * time.Millisecond)
	for range many {
		done := leaveTimed(deadline)
		woken.Go(func() { <-done })
	}
	read()
	woken.Wait()
	for round := range 20 { // the end comes at any stage of the detection
		var reader sync.WaitGroup
		waitAndCancel(many/4, func() {
			reader.Go(read)
			for range round * 10 {
				runtime.Gosched()
			}
		})
		reader.Wait()
	}
}

// rerunWithLeakProfile runs t in a build that has the profile, as Go 1.26 by default does not.
func rerunWithLeakProfile(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the standard library anew")
	}
	const experiment = "goroutineleakprofile"
	require.NotEqual(t, experiment, os.Getenv("GOEXPERIMENT"), "the experiment has no effect")
	child := exec.Command("go", "test", "-count=1", "-vet=off", "-v", "-run=^"+t.Name()+"$", ".")
	child.Env = append(os.Environ(), "GOEXPERIMENT="+experiment)
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS")
}
