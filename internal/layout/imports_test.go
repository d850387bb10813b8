package layout

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers has the packages of the core, the lowest first. Each imports only from
// the layers before its own, and from packages that stand outside the core.
var layers = [][]string{
	{"internal/goroutine", "internal/wait"},
	{"internal/local", "internal/share", "internal/taskctx", "internal/mpmc"},
	{"internal/sched", "internal/admit"},
	{"internal/future", "internal/sched/schedtest"},
	{"internal/spec", "internal/gate"},
	{"task"},
	{"internal/metrics"},
	{"internal/job"},
	{"internal/engine"},
	{"internal/group"},
	{"runtime"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

// imports returns what the files of pkg import from this module, under any build
// tags and leaving out its tests.
func imports(t *testing.T, pkg string) (all []string) {
	files, err := filepath.Glob(filepath.Join("..", "..", pkg, "*.go"))
	require.NoError(t, err)
	require.NotEmpty(t, files, pkg)
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			if imported, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/pilfer/pilfer/"); ok {
				all = append(all, imported)
			}
		}
	}
	return all
}

func TestImportsPointOneWay(t *testing.T) {
	for layer, pkgs := range layers {
		for _, pkg := range pkgs {
			for _, imported := range imports(t, pkg) {
				assert.Less(t, layerOf(imported), layer, "%s imports %s", pkg, imported)
			}
		}
	}
}

func TestParallelAndGraphUseOnlyTheExportedCore(t *testing.T) {
	for _, pkg := range []string{"runtime/parallel", "runtime/graph"} {
		all := imports(t, pkg)
		assert.Contains(t, all, "runtime")
		for _, imported := range all {
			assert.False(t, strings.HasPrefix(imported, "internal/") && layerOf(imported) >= 0, "%s imports %s", pkg, imported)
		}
	}
}
