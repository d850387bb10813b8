package recipes

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, files ...string) (text string) {
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		text += strings.ReplaceAll(string(data), "\r\n", "\n") // as git may check it out
	}
	return text
}

// goBlocks returns the whole programs on a page of the manual, and its other Go code.
func goBlocks(t *testing.T, page string) (programs, excerpts []string) {
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, "../../../docs/"+page), -1) {
		if strings.HasPrefix(block[1], "package main") {
			programs = append(programs, block[1])
		} else {
			excerpts = append(excerpts, block[1])
		}
	}
	return programs, excerpts
}

func TestPageShowsTheCodeThatIsTested(t *testing.T) {
	_, excerpts := goBlocks(t, "services.md")
	require.Len(t, excerpts, 3)
	for _, excerpt := range excerpts {
		assert.Contains(t, read(t, "ratelimit_test.go", "merge_test.go", "resource_test.go"), excerpt)
	}
}

func TestProgramsPrintWhatTheySay(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	for _, page := range []string{"services.md", "observability.md", "sizing.md"} {
		programs, _ := goBlocks(t, page)
		require.Len(t, programs, 1, page)
		claim := regexp.MustCompile(`// prints (.*\n)`).FindStringSubmatch(programs[0])
		require.NotNil(t, claim, page)
		file := filepath.Join(t.TempDir(), "main.go")
		require.NoError(t, os.WriteFile(file, []byte(programs[0]), 0o600))
		output, err := exec.CommandContext(t.Context(), "go", "run", file).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, claim[1], string(output), page)
	}
}
