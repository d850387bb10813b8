package deque

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOwnerLenCompilesToNoCall(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	// On 32-bit targets a 64-bit load is itself a call.
	cmd := exec.Command("go", "build", "-gcflags=-S", "./testdata/inline")
	cmd.Env = append(cmd.Environ(), "GOARCH=amd64", "GOFLAGS=")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)

	body := regexp.MustCompile(`inline\.Len STEXT.*(\n\t.*)+`).Find(out)
	assert.Contains(t, string(body), "RET")
	assert.NotContains(t, string(body), "CALL")
}
