package main

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func command(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(ctx, args, &out, &errs)
	return status, out.String(), errs.String()
}

// inModule changes to a new module that has a package for each source.
func inModule(t *testing.T, sources map[string]string) {
	files := fstest.MapFS{"go.mod": {Data: []byte("module m\ngo 1.21\n")}}
	for name, source := range sources {
		files[name+"/x.go"] = &fstest.MapFile{Data: []byte("package " + name + "\n" + source)}
	}
	t.Chdir(t.TempDir())
	t.Setenv("GOWORK", "off")
	require.NoError(t, os.CopyFS(".", files))
}

func TestStandardPackagesPass(t *testing.T) {
	pattern := "net" // imports a vendored package, and has files for cgo
	if testing.Short() {
		pattern = "sync/atomic"
	}
	status, stdout, stderr := command(t.Context(), "-workers", "4", pattern)
	require.Zero(t, status, stderr)
	assert.Regexp(t, `^\d+ packages: \d+ checked, 0 failed, 0 skipped`, stdout)
}

func TestErrorSkipsOnlyTheImporters(t *testing.T) {
	inModule(t, map[string]string{
		"base":    "const Name = `base`",
		"good":    `import "m/base"; var V string = base.Name`,
		"bad":     `import "m/base"; var V int = base.Name`,
		"user":    `import "m/bad"; var V = bad.V`,
		"garbled": "func (",
		"toonew":  "func f() { for range 3 {} }",
	})
	status, stdout, stderr := command(t.Context(), "-dot", "graph.dot", "./...")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stdout, "6 packages: 2 checked, 3 failed, 1 skipped")
	assert.Regexp(t, `bad.x\.go:2:30: cannot use base\.Name`, stderr)
	assert.Regexp(t, `garbled.x\.go:2:`, stderr)
	assert.Contains(t, stderr, "requires go1.22")

	drawing, err := os.ReadFile("graph.dot")
	require.NoError(t, err)
	assert.Equal(t, 3, strings.Count(string(drawing), "->"))
	assert.Regexp(t, `m/user.*skipped`, string(drawing))
}

func TestWorkSpanIsPrintedOnRequest(t *testing.T) {
	inModule(t, map[string]string{"base": "const N = 1", "user": `import "m/base"; var V = base.N`})
	status, stdout, stderr := command(t.Context(), "-workspan", "4", "./...")
	require.Zero(t, status, stderr)
	assert.Regexp(t, `(?s)^2 packages: 2 checked.*\nwork .*, span .*\nworkers +2 +4\n.* (check|main)\.go:\d+`, stdout)

	status, _, stderr = command(t.Context(), "-workspan", "-1")
	assert.Equal(t, exitUsage, status)
	assert.Contains(t, stderr, "-workspan -1")
}

func TestLongestChainGoesByTimeAndNotByCount(t *testing.T) {
	pkgs := []*pkg{
		{ImportPath: "a"},
		{ImportPath: "b", Imports: []string{"a"}},
		{ImportPath: "slow"},
		{ImportPath: "top", Imports: []string{"slow", "b"}},
		{ImportPath: "aside", Imports: []string{"b"}},
	}
	chain, length := longestChain(pkgs, map[string]time.Duration{"a": 1, "b": 2, "slow": 5, "top": 1, "aside": 2})
	assert.Equal(t, []string{"slow", "top"}, chain)
	assert.EqualValues(t, 6, length)
}

func TestCommandLine(t *testing.T) {
	inModule(t, map[string]string{"egg": `import _ "m/hen"`, "hen": `import _ "m/egg"`})
	for _, tt := range []struct {
		args   string
		status int
		says   string
	}{
		{"-h", 0, "Usage: depgraph"},
		{"-workers many", exitUsage, "invalid value"},
		{"-workers -1", exitFailure, "outside the range"},
		{"./missing", exitFailure, "directory not found"},
		{"m/missing/...", exitFailure, "no packages match"},
		{"./egg", exitFailure, "import cycle"},
		{"-dot missing/graph.dot unsafe", exitFailure, "open missing/graph.dot"},
	} {
		status, _, stderr := command(t.Context(), strings.Fields(tt.args)...)
		assert.Equal(t, tt.status, status, tt.args)
		assert.Contains(t, stderr, tt.says, tt.args)
	}
}

func TestInterruptPrintsNoResult(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	status, stdout, stderr := command(ctx)
	assert.Equal(t, exitInterrupted, status)
	assert.Empty(t, stdout)
	assert.Equal(t, "depgraph: interrupted\n", stderr)
}
