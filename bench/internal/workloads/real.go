package workloads

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/users"
)

// usersProgram holds code of other projects that imports golang.org/x/sync/errgroup.
const usersProgram = harness.Module + "/bench/internal/users/contestant"

var (
	usersOnTheirs = harness.GoProgram("users", usersProgram)
	usersOnOurs   = &harness.Program{Name: "users-substituted", Build: buildSubstituted}
)

// realPackages returns workloads whose code is not written for the benchmark, and not changed for it.
func realPackages() []*harness.Workload {
	all := users.Workloads()
	for _, w := range all {
		w.Contestants = []harness.Contestant{
			{Name: byDropIn, Program: usersOnOurs, As: users.Ours},
			{Name: byErrgroup, Program: usersOnTheirs, As: users.Theirs},
		}
		w.Targets = []harness.Target{harness.Ratio(harness.Time, byDropIn, byErrgroup).AtMost(1.05)}
	}
	return all
}

// substitute is a package errgroup that is pilfer's under another path.
const substitute = `package errgroup

import (
	"context"

	"` + users.Ours + `"
)

type Group = errgroup.Group

func WithContext(ctx context.Context) (*Group, context.Context) { return errgroup.WithContext(ctx) }
`

// buildSubstituted builds usersProgram with a copy of golang.org/x/sync that has the substitute for its errgroup.
// An overlay would be simpler, but the go command allows none in the module cache.
func buildSubstituted(ctx context.Context, dir string) ([]string, error) {
	const replaced = "golang.org/x/sync"
	root, err := harness.Root()
	if err != nil {
		return nil, err
	}
	original, err := harness.Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", replaced))
	if err != nil {
		return nil, err
	}
	copied := filepath.Join(dir, "sync")
	if err := copyWithSubstitute(copied, original); err != nil {
		return nil, err
	}
	for name, more := range map[string]string{"go.mod": fmt.Sprintf("\nreplace %s => %q\n", replaced, copied), "go.sum": ""} {
		text, err := os.ReadFile(filepath.Join(root, "bench", name))
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), append(text, more...), 0o644); err != nil {
			return nil, err
		}
	}
	return harness.GoProgram("users", usersProgram, "-modfile", filepath.Join(dir, "go.mod")).Build(ctx, dir)
}

func copyWithSubstitute(copied, original string) error {
	if err := os.RemoveAll(copied); err != nil {
		return err
	}
	if err := os.CopyFS(copied, os.DirFS(original)); err != nil {
		return err
	}
	// The package's other files, if it has any, must go too.
	pkg := filepath.Join(copied, "errgroup")
	if err := os.RemoveAll(pkg); err != nil {
		return err
	}
	if err := os.Mkdir(pkg, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(pkg, "errgroup.go"), []byte(substitute), 0o644)
}
