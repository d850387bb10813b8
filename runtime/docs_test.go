package runtime_test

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

func TestProgramsInTheDocsPrintWhatTheySay(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	program, claim := regexp.MustCompile("(?s)```go\n(package main\n.*?)```"), regexp.MustCompile(`// prints (.*\n)`)
	require.Regexp(t, program, readText(t, "../README.md"))
	for _, page := range append(pages, "../README.md") {
		for _, match := range program.FindAllStringSubmatch(readText(t, page), -1) {
			t.Run(filepath.Base(page), func(t *testing.T) {
				t.Parallel()
				var want strings.Builder
				for _, line := range claim.FindAllStringSubmatch(match[1], -1) {
					want.WriteString(line[1])
				}
				require.NotEmpty(t, want.String(), "this does not say what it prints:\n%s", match[1])
				file := filepath.Join(t.TempDir(), "main.go")
				require.NoError(t, os.WriteFile(file, []byte(match[1]), 0o600))
				output, err := exec.CommandContext(t.Context(), "go", "run", file).CombinedOutput()
				require.NoError(t, err, "%s", output)
				assert.Equal(t, want.String(), string(output))
			})
		}
	}
}

func TestLinksBetweenPagesLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	code, link := regexp.MustCompile("(?s)```.*?```|`.*?`"), regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, "../README.md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(readText(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchorsIn(readText(t, target)), anchor, "%s links to %s", page, target)
			}
		}
	}
}

// anchorsIn returns the names that GitHub gives the headings of a page.
func anchorsIn(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func readText(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n") // as git may check it out
}

func TestGuaranteesNameOnlyTestsThatExist(t *testing.T) {
	page := readText(t, "../docs/guarantees.md")
	citations := regexp.MustCompile("`(Test\\w+)`(?: in `([\\w/]+)`)?").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, citations)

	declared := map[string]map[string]bool{}
	for _, citation := range citations {
		name, pkg := citation[1], citation[2]
		if pkg == "" {
			pkg = "runtime"
		}
		if declared[pkg] == nil {
			declared[pkg] = testsIn(t, filepath.Join("..", pkg))
		}
		assert.True(t, declared[pkg][name], "%s has no %s", pkg, name)
	}
}

func testsIn(t *testing.T, dir string) map[string]bool {
	files, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	require.NoError(t, err)
	declaration, names := regexp.MustCompile(`(?m)^func (Test\w+)\(`), map[string]bool{}
	for _, file := range files {
		for _, match := range declaration.FindAllStringSubmatch(readText(t, file), -1) {
			names[match[1]] = true
		}
	}
	return names
}
