package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/types"
	"os"
	"os/exec"
)

// A pkg is a package as "go list" describes it, and the result of its check.
type pkg struct {
	ImportPath string
	Dir        string
	GoFiles    []string
	Imports    []string
	ImportMap  map[string]string // from a path in the source, where it is vendored
	Module     struct{ GoVersion string }

	// checked is written by the package's node, and read by the nodes that come
	// after it. The graph orders the two, so there is no lock.
	checked *types.Package
}

// list returns the packages that match and all that they import, imports first.
func list(ctx context.Context, patterns []string) ([]*pkg, error) {
	args := []string{"list", "-deps", "-json=ImportPath,Dir,GoFiles,Imports,ImportMap,Module", "--"}
	cmd := exec.CommandContext(ctx, "go", append(args, patterns...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, bytes.TrimSpace(complaint.Bytes()))
	}

	var pkgs []*pkg
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		p := new(pkg)
		if err := dec.Decode(p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		pkgs = append(pkgs, p)
	}
	if len(pkgs) == 0 {
		return nil, fmt.Errorf("no packages match %q", patterns)
	}
	return pkgs, nil
}
