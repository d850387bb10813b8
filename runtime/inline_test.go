package runtime_test

import (
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
)

// inlinedCallers reports, by name, whether each caller on the stack was compiled into its own caller.
func inlinedCallers() map[string]bool {
	pcs, inlined := make([]uintptr, 64), map[string]bool{}
	frames := goruntime.CallersFrames(pcs[:goruntime.Callers(2, pcs)])
	for more := true; more; {
		var frame goruntime.Frame
		frame, more = frames.Next()
		inlined[frame.Function[strings.LastIndex(frame.Function, ".")+1:]] = frame.Func == nil
		if strings.HasSuffix(frame.Function, "runtime.Split[...]") {
			inlined["Split"] = frame.Func == nil
		}
	}
	return inlined
}

func tiny() map[string]bool { return inlinedCallers() }

// A third of Split's cost depends on this, and a change in the compiler could end it unnoticed.
func TestSplitIsCompiledIntoItsCaller(t *testing.T) {
	if prim.Race || testing.CoverMode() != "" || !tiny()["tiny"] {
		t.Skip("this build does not inline as a user's does")
	}
	runtime.Do(func(w *runtime.Worker) {
		inlined, _ := runtime.Split(w, func(*runtime.Worker, int) map[string]bool { return inlinedCallers() }, 0, 0)
		assert.True(t, inlined["Split"])
	})
}
