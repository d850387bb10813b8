package runtime_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGuaranteesNameOnlyTestsThatExist(t *testing.T) {
	page, err := os.ReadFile("../docs/guarantees.md")
	require.NoError(t, err)
	citations := regexp.MustCompile("`(Test\\w+)`(?: in `([\\w/]+)`)?").FindAllStringSubmatch(string(page), -1)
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
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}
