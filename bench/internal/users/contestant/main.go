// Contestant plays the workloads of package users, on whichever errgroup it was built with.
package main

import (
	"log"
	"os"
	"reflect"

	"golang.org/x/sync/errgroup"
	"golang.org/x/tools/go/packages"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/users"
)

func main() {
	// The program answers only to the name of the package that it really has, so a substitution cannot fail unseen.
	name := reflect.TypeFor[errgroup.Group]().PkgPath()
	check(harness.Serve([]*harness.Workload{
		{Name: users.Load, Contestants: []harness.Contestant{{Name: name, Run: load}}},
		{Name: users.Copy, Contestants: []harness.Contestant{{Name: name, Run: copyImages}}},
	}, os.Args[1:], os.Stdin, os.Stdout))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// load's answer counts the files of each package that was checked completely and without errors.
func load(t *harness.Trial) {
	for t.Next() {
		var roots []*packages.Package
		t.Time(func() {
			roots = must(packages.Load(&packages.Config{Mode: packages.LoadAllSyntax, Env: users.Env()}, users.Patterns[t.Size]))
		})
		var sum uint64
		for p := range packages.Postorder(roots) {
			if !p.IllTyped && p.Types.Complete() {
				sum += users.Digest(p.PkgPath, len(p.Syntax))
			}
		}
		t.Answer(sum)
	}
}
