// Package modules makes "go test ./..." in the repository's root cover the modules nested in it.
//
// The exporters and some examples are modules of their own, so that a program which imports only the runtime does not
// inherit their dependencies. The go command's "./..." stops at a module's border, so a test crosses it instead.
package modules

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// heavy lists the modules that only .ci/run tests, because they need a browser or take minutes to compile.
var heavy = []string{"bench", "examples/natsworker", "stats/web/browsertest"}

func TestNestedModules(t *testing.T) {
	modules := nestedModules(t)
	if len(modules) == 0 {
		t.Skip("this is a copy in the module cache, which leaves nested modules out")
	}
	for _, module := range modules {
		if slices.Contains(heavy, module) {
			continue
		}
		t.Run(module, func(t *testing.T) {
			args := slices.Concat([]string{"test"}, inheritedFlags(t), []string{"./..."})
			cmd := exec.CommandContext(t.Context(), "go", args...)
			cmd.Dir = filepath.Join(root, module)
			cmd.Env = append(cmd.Environ(), "GOWORK=off")
			output, err := cmd.CombinedOutput()
			t.Logf("go test -C %s %s\n%s", module, strings.Join(args[1:], " "), output)
			require.NoError(t, err)
		})
	}
}

// nestedModules returns the directories below the root that have a go.mod.
//
// The go command reuses a test's result until a file or directory that the test itself opened changes. The walk opens
// every directory, so a change anywhere in the repository runs the nested tests again.
func nestedModules(t *testing.T) (modules []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.Name() == "go.mod" && name != "go.mod":
			modules = append(modules, path.Dir(name))
		}
		return nil
	}))
	return modules
}

// inheritedFlags returns the flags of this run that the nested runs should share.
func inheritedFlags(t *testing.T) (flags []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-race" || setting.Key == "-tags" {
				flags = append(flags, setting.Key+"="+setting.Value)
			}
		}
	}
	flag.Visit(func(f *flag.Flag) {
		if f.Name == "test.short" || f.Name == "test.count" {
			flags = append(flags, "-"+strings.TrimPrefix(f.Name, "test.")+"="+f.Value.String())
		}
	})
	if deadline, ok := t.Deadline(); ok {
		// A nested test that hangs must time out first, since its stacks are the ones that explain the hang.
		flags = append(flags, "-timeout="+max(time.Until(deadline)/2, time.Second).Truncate(time.Second).String())
	}
	return flags
}
