package harness

import (
	"archive/zip"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// ContestantPackage is the program that holds the ordinary Go contestants.
const ContestantPackage = Module + "/bench/internal/contestant"

// AtCommit returns the contestants' program as it was at an earlier commit, built with that commit's library.
//
// Today's workloads would not compile against an older API, so the commit plays its own. The two still get the same
// size and must give the same answer.
func AtCommit(commit string) *Program {
	return &Program{
		Name:    "earlier",
		Tools:   []string{"git"},
		Install: "git",
		Lacks: func() string {
			if _, err := resolve(commit); err != nil {
				return "this clone has no commit " + commit
			}
			return ""
		},
		Build: func(ctx context.Context, dir string) ([]string, error) {
			hash, err := resolve(commit)
			if err != nil {
				return nil, err
			}
			tree := filepath.Join(dir, hash)
			if err := checkOut(hash, tree); err != nil {
				return nil, err
			}
			exe := tree + ".exe"
			_, err = Output(exec.CommandContext(ctx, "go", "build", "-C", filepath.Join(tree, "bench"), "-buildvcs=false", alignFunctions, "-o", exe, ContestantPackage))
			return []string{exe}, err
		},
	}
}

// git runs a command in the measured module's repository.
func git(args ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	return Output(exec.Command("git", slices.Concat([]string{"-C", root}, args)...))
}

func resolve(commit string) (hash string, err error) {
	return git("rev-parse", "--verify", "--end-of-options", commit+"^{commit}")
}

// checkOut makes dir hold the files of a commit, and nothing else.
func checkOut(hash, dir string) error {
	file := dir + ".zip"
	if _, err := git("archive", "--output", file, hash); err != nil {
		return err
	}
	defer os.Remove(file)
	archive, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, archive)
}

// Holds reports whether the program, once built, knows that contestant of w. A process that is asked for no round
// only checks its arguments.
func (p *Program) Holds(ctx context.Context, w *Workload, contestant string) (bool, error) {
	argv, err := p.Command(ctx)
	if err != nil {
		return false, err
	}
	argv = slices.Concat(argv, arguments(w, Contestant{Name: contestant}, Params{}))
	return exec.CommandContext(ctx, argv[0], argv[1:]...).Run() == nil, ctx.Err()
}
