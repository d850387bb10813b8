package harness

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Module is the path of the module that is measured.
const Module = "github.com/pilfer/pilfer"

// A Program is an executable that holds contestants.
type Program struct {
	Name     string
	Language string // unless it is Go
	// Tools and Files are what the build needs: programs on the PATH, and glob
	// patterns. Without them the program is skipped, and Install is the advice.
	Tools, Files []string
	Install      string
	// Lacks, if set, says what else the build needs and does not have, or returns "".
	Lacks func() string
	// Build builds the program in dir, which lasts from run to run, and returns
	// its command line.
	Build func(ctx context.Context, dir string) ([]string, error)

	once sync.Once
	argv []string
	err  error
}

// Missing says what to install, or returns "" if nothing is missing.
func (p *Program) Missing() string {
	for _, tool := range p.Tools {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Sprintf("no %s: install %s", tool, p.Install)
		}
	}
	for _, pattern := range p.Files {
		if found, _ := filepath.Glob(pattern); len(found) == 0 {
			return fmt.Sprintf("no %s: install %s", pattern, p.Install)
		}
	}
	if p.Lacks != nil {
		return p.Lacks()
	}
	return ""
}

// Command builds the program, at most once, and returns its command line.
func (p *Program) Command(ctx context.Context) ([]string, error) {
	p.once.Do(func() {
		var dir string
		if dir, p.err = cacheDir(p.Name); p.err == nil {
			p.argv, p.err = p.Build(ctx, dir)
		}
	})
	if p.err != nil {
		return nil, fmt.Errorf("building %s: %w", p.Name, p.err)
	}
	return p.argv, nil
}

// alignFunctions starts each function on a cache line. With Go's usual 32 bytes, a small loop
// is up to a fifth slower in one program than in another, by where the linker has put it.
const alignFunctions = "-ldflags=-funcalign=64"

// GoProgram returns the program that go build makes of pkg with flags.
func GoProgram(name, pkg string, flags ...string) *Program {
	return &Program{Name: name, Build: func(ctx context.Context, dir string) ([]string, error) {
		// Windows needs the suffix, and nothing else minds it.
		exe := filepath.Join(dir, name+".exe")
		args := append(append([]string{"build", alignFunctions, "-o", exe}, flags...), pkg)
		_, err := Output(exec.CommandContext(ctx, "go", args...))
		return []string{exe}, err
	}}
}

// Root returns the directory of the measured module. The working directory
// must be inside it.
var Root = sync.OnceValues(func() (string, error) {
	return Output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module))
})

// cacheDir returns a directory outside the repository that no other checkout uses.
func cacheDir(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "pilfer-bench", fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))), name)
	return dir, os.MkdirAll(dir, 0o755)
}

// Output runs cmd and returns its trimmed output. An error holds its stderr.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
