// Package users describes workloads that run other projects' packages, which use errgroup.
//
// Only the program in the directory below imports those packages. It is built twice, the second time with pilfer's
// errgroup in place of the one that they import.
package users

import (
	"hash/crc32"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// The contestants' names are the packages that their Group comes from.
const (
	Ours   = harness.Module + "/runtime/errgroup"
	Theirs = "golang.org/x/sync/errgroup"
)

// The workloads' names.
const (
	Load = "real/packages"
	Copy = "real/oras"
)

// The shape of each image that is copied.
const (
	Layers    = 20
	LayerSize = 16 << 10
)

// Patterns holds what is loaded, for each size.
var Patterns = [...]string{"std", "net/http", "container/list"}

// Env is the go command's environment. Without cgo, the files that it lists are the files that are checked.
func Env() []string { return append(os.Environ(), "CGO_ENABLED=0") }

// Workloads returns the workloads, without contestants.
func Workloads() []*harness.Workload {
	columns := []harness.Metric{harness.Time, harness.CPU, harness.Peak}
	return []*harness.Workload{{
		Name:    Load,
		Title:   "`golang.org/x/tools/go/packages` parses and type-checks the standard library",
		Sizes:   harness.Sizes{0, 1, 2}, // indices for Patterns
		Items:   func(int) int { return 1 },
		Want:    listed,
		Needs:   "go",
		Columns: columns,
		Rounds:  harness.Long,
	}, {
		Name:    Copy,
		Title:   "oras-go copies an index of %s images, each of 20 layers of 16 KiB, between stores in memory",
		Sizes:   harness.Sizes{200, 50, 3},
		Want:    func(images int) uint64 { return uint64(images * Layers * LayerSize) }, // bytes that can be read back
		Columns: columns,
		Rounds:  harness.Many,
	}}
}

// Digest is one package's part of the answer of [Load].
func Digest(path string, files int) uint64 {
	if path == "unsafe" { // Its file is only documentation.
		return 0
	}
	return uint64(crc32.ChecksumIEEE([]byte(path))) * uint64(files)
}

// listed asks the go command for the answer of [Load].
func listed(size int) (sum uint64) {
	cmd := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{len .GoFiles}}", Patterns[size])
	cmd.Env = Env()
	listing, err := harness.Output(cmd)
	if err != nil {
		panic(err)
	}
	for line := range strings.SplitSeq(listing, "\n") {
		path, count, _ := strings.Cut(line, " ")
		files, err := strconv.Atoi(count)
		if err != nil {
			panic(err)
		}
		sum += Digest(path, files)
	}
	return sum
}
