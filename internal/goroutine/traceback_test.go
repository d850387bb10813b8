package goroutine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// beneath calls fn under so many more stack frames.
func beneath(frames int, fn func()) {
	if frames == 0 {
		fn()
		return
	}
	beneath(frames-1, fn)
}

func TestIDIsTheNumberInTheTraceback(t *testing.T) {
	assert.True(t, strings.HasPrefix(string(debug.Stack()), fmt.Sprintf("goroutine %d ", ID())))
}

func TestCreatorsAreFoundAtAnyDepthUnderAnyLabels(t *testing.T) {
	const generations = 4
	labels := pprof.Labels("text", "\n\ngoroutine 1 [running]:\ncreated by f in goroutine 1\n")
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), labels))
	want := map[uint64]uint64{} // each generation writes it before it starts the next
	var descend func(left int)
	descend = func(left int) {
		if left == 0 {
			assert.Subset(t, Creators(), want)
			return
		}
		creator, done := ID(), make(chan struct{})
		go beneath(100*(left-1), func() {
			defer close(done)
			assert.Equal(t, creator, Creator())
			want[ID()] = creator
			descend(left - 1)
		})
		<-done
	}
	descend(generations)
	assert.Len(t, want, generations)
}

func TestCreatorsAreFoundInEveryFormatOfTraceback(t *testing.T) {
	if exec.Command(os.Args[0], "-test.list=^$").Run() != nil {
		t.Skip("the test binary cannot start itself, as under an emulator")
	}
	for _, setting := range []string{"GODEBUG=tracebackancestors=10", "GODEBUG=tracebacklabels=1", "GOTRACEBACK=system"} {
		child := exec.Command(os.Args[0], "-test.v", "-test.run=TestCreatorsAreFoundAtAnyDepth|TestIDIs|TestTimers|TestLocksAre|TestEachBubble")
		child.Env = append(os.Environ(), setting)
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s\n%s", setting, out)
		assert.Equal(t, 5, strings.Count(string(out), "\n--- PASS"), setting)
	}
}

// A wrong creator would make a timer's function pass for a goroutine of some task.
func TestTimersGoroutineHasNoCreator(t *testing.T) {
	var done sync.WaitGroup
	done.Add(1)
	time.AfterFunc(time.Millisecond, func() {
		defer done.Done()
		assert.Zero(t, Creator())
	})
	done.Wait()
}
