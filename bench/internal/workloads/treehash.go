package workloads

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// treehash times the example program as a user would run it, start-up and all.
func treehash() *harness.Workload {
	const byOne = "pilfer, 1 worker"
	return &harness.Workload{
		Name:    "treehash",
		Title:   "`examples/treehash` on the Go tree, warm cache",
		Sizes:   harness.Sizes{0, 1, 2}, // indices for goTree
		Items:   func(int) int { return 1 },
		Want:    gitTreeID,
		Needs:   "git",
		Columns: []harness.Metric{harness.Time, harness.CPU},
		Contestants: []harness.Contestant{
			{Name: byPilfer, Run: runTreehash},
			{Name: byOne, Run: runTreehash, Workers: 1},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byOne, byPilfer).AtLeast(1.7)},
	}
}

func goTree(size int) string {
	goroot := must(harness.Output(exec.Command("go", "env", "GOROOT")))
	return filepath.Join(goroot, []string{"src", "src/net", "src/container"}[size])
}

// shortID returns the first 64 bits of an object id.
func shortID(hex string) uint64 { return must(strconv.ParseUint(hex[:16], 16, 64)) }

// gitTreeID asks git, in a repository that it then throws away.
func gitTreeID(size int) uint64 {
	repo, tree := must(os.MkdirTemp("", "treehash")), goTree(size)
	defer os.RemoveAll(repo)
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Dir = tree
		cmd.Env = append(os.Environ(), "GIT_DIR="+repo, "GIT_WORK_TREE="+tree, "GIT_INDEX_FILE="+filepath.Join(repo, "index"),
			"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		return must(harness.Output(cmd))
	}
	git("init", "-q")
	git("-c", "core.compression=0", "add", "-A", "-f")
	return shortID(git("write-tree"))
}

var treehashProgram = harness.GoProgram("treehash", harness.Module+"/examples/treehash")

func runTreehash(t *harness.Trial) {
	exe, tree := must(treehashProgram.Command(background))[0], goTree(t.Size)
	for t.Next() {
		cmd := exec.Command(exe, "-workers", strconv.Itoa(t.Workers), tree)
		t.Time(func() { t.Answer(shortID(must(harness.Output(cmd)))) })
		t.Report(harness.CPU, float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()))
	}
}
