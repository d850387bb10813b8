package runtime_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loadProgram prints what the manual's function load makes of a file.
const loadProgram = `package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/pilfer/pilfer/runtime"
)

%s
func main() {
	cfg, err := load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	json.NewEncoder(os.Stdout).Encode(cfg)
}
`

func TestManualsLoaderReadsFilesAsEditorsSaveThem(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	blocks := regexp.MustCompile("(?s)```json\n(.*?)```\n+```go\n(.*?)```").FindStringSubmatch(readText(t, "../docs/configuration.md"))
	require.NotNil(t, blocks)
	sample, dir := blocks[1], t.TempDir()
	source, program, file := filepath.Join(dir, "main.go"), filepath.Join(dir, "load.exe"), filepath.Join(dir, "config.json")
	require.NoError(t, os.WriteFile(source, fmt.Appendf(nil, loadProgram, blocks[2]), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, source).CombinedOutput()
	require.NoError(t, err, "%s", output)
	load := func(text string) (string, error) {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		output, err := exec.CommandContext(t.Context(), program, file).CombinedOutput()
		return string(output), err
	}

	for _, text := range []string{sample, "\ufeff" + sample, "\ufeff" + strings.ReplaceAll(sample, ", ", ",\r\n")} {
		got, err := load(text)
		require.NoError(t, err, got)
		assert.JSONEq(t, sample, got)
	}
	for text, want := range map[string]string{
		`{"wrokers": 4}`:     `unknown field "wrokers"`,
		"\xff\xfe{\x00}\x00": "UTF-8",
	} {
		got, err := load(text)
		assert.Error(t, err)
		assert.Contains(t, got, want)
	}
}
