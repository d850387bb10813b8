package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
	"github.com/pilfer/pilfer/runtime/parallel"
)

// newGraph returns a graph that checks each package after its imports.
func newGraph(pkgs []*pkg) (*graph.Graph, error) {
	fset := token.NewFileSet()
	byPath := make(map[string]*pkg, len(pkgs))
	nodes := make([]graph.Node, len(pkgs))
	for i, p := range pkgs {
		byPath[p.ImportPath] = p
		nodes[i] = graph.Node{
			Name:  p.ImportPath,
			After: p.Imports,
			Run:   func(w *pilfer.Worker) error { return p.check(w, fset, byPath) },
		}
	}
	return graph.New("imports", nodes...)
}

// check returns the package's first error. Its forks give idle workers something
// to do where the graph is narrow, as it is around package runtime.
func (p *pkg) check(w *pilfer.Worker, fset *token.FileSet, byPath map[string]*pkg) error {
	if p.ImportPath == "unsafe" { // Its source is only documentation.
		p.checked = types.Unsafe
		return nil
	}
	files, err := parallel.MapErr(w, p.GoFiles, func(_ *pilfer.Worker, name string) (*ast.File, error) {
		return parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
	})
	if err != nil {
		return err
	}
	config := types.Config{
		Importer: importer{p, byPath},
		Sizes:    types.SizesFor("gc", build.Default.GOARCH),
	}
	if v := p.Module.GoVersion; v != "" {
		config.GoVersion = "go" + v
	}
	p.checked, err = config.Check(p.ImportPath, fset, files, nil)
	return err
}

// An importer gives a package what the nodes before its own have checked.
type importer struct {
	from   *pkg
	byPath map[string]*pkg
}

func (im importer) Import(path string) (*types.Package, error) {
	if p := im.byPath[cmp.Or(im.from.ImportMap[path], path)]; p != nil && p.checked != nil {
		return p.checked, nil
	}
	return nil, fmt.Errorf("%s is not among the imports that go list reported", path)
}
