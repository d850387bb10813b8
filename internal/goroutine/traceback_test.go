package goroutine

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"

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

func TestHeaderIsReadInEveryFormatOfTraceback(t *testing.T) {
	if exec.Command(os.Args[0], "-test.list=^$").Run() != nil {
		t.Skip("the test binary cannot start itself, as under an emulator")
	}
	for _, setting := range []string{"GODEBUG=tracebackancestors=10", "GODEBUG=tracebacklabels=1", "GOTRACEBACK=system"} {
		child := exec.Command(os.Args[0], "-test.v", "-test.run=TestIDIs|TestLocksAre|TestEachBubble")
		child.Env = append(os.Environ(), setting)
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s\n%s", setting, out)
		assert.Equal(t, 3, strings.Count(string(out), "\n--- PASS"), setting)
	}
}
