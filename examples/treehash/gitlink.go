package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// maxSymbolicRefs is how many refs git reads before it suspects a cycle.
	maxSymbolicRefs = 5

	// maxGitFile is the size above which git does not take a .git file for a pointer.
	maxGitFile = 1 << 20
)

var errNoCommit = errors.New("it has no commit checked out")

// A repository is where a work tree's refs are.
type repository struct {
	private string // holds HEAD
	common  string // holds the branches; differs from private for a linked work tree
}

// checkedOut returns the commit at HEAD of the repository whose work tree is
// dir. If dir's .git is no repository, and points to none, ok is false: git
// then takes dir for an ordinary directory.
func checkedOut(dir string) (commit objectID, ok bool, err error) {
	repo, ok, err := findRepository(dir)
	if ok {
		commit, err = repo.head()
	}
	if err != nil {
		err = fmt.Errorf("repository %s: %w", dir, err)
	}
	return commit, ok, err
}

func findRepository(dir string) (repo repository, ok bool, err error) {
	repo.private = dir + ".git" + separator

	// A submodule or linked work tree has a file that names the real directory.
	if info, err := os.Stat(dir + ".git"); err == nil && info.Mode().IsRegular() && info.Size() <= maxGitFile {
		line, err := readText(dir + ".git")
		target, isPointer := strings.CutPrefix(line, "gitdir: ")
		if !isPointer {
			return repo, false, err
		}
		repo.private = resolveDir(dir, target)
	}
	repo.common = repo.private
	if target, err := readText(repo.private + "commondir"); err == nil {
		repo.common = resolveDir(repo.private, target)
	}

	head, _ := readRef(repo.private + "HEAD")
	_, isID := parseID(head[:min(len(head), 2*len(objectID{}))])
	validHead := isID || strings.HasPrefix(symbolicTarget(head), "refs/")
	return repo, validHead && isDir(repo.common+"objects") && isDir(repo.common+"refs"), nil
}

// head follows HEAD to a commit.
func (r repository) head() (objectID, error) {
	if isDir(r.common + "reftable") {
		return objectID{}, errors.New("its refs are in a reftable, which treehash cannot read")
	}
	value, err := readRef(r.private + "HEAD")
	for range maxSymbolicRefs {
		if err != nil {
			return objectID{}, err
		}
		if id, ok := parseID(value); ok {
			return id, nil
		}
		name := symbolicTarget(value)
		if !filepath.IsLocal(name) {
			break
		}
		if value, err = readRef(r.common + name); errors.Is(err, fs.ErrNotExist) {
			value, err = r.packedRef(name)
		}
	}
	return objectID{}, errors.New("its HEAD does not lead to a SHA-1 commit id")
}

func (r repository) packedRef(name string) (string, error) {
	packed, err := readText(r.common + "packed-refs")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for line := range strings.SplitSeq(packed, "\n") {
		if id, ref, _ := strings.Cut(line, " "); ref == name {
			return id, nil
		}
	}
	return "", errNoCommit
}

// readRef returns an id in hexadecimal, or "ref: " and another ref's name, for
// which old repositories have a symbolic link.
func readRef(path string) (string, error) {
	if target, err := os.Readlink(path); err == nil && strings.HasPrefix(target, "refs/") {
		return "ref: " + target, nil
	}
	return readText(path)
}

// symbolicTarget returns the name of the ref that value points to, or "".
func symbolicTarget(value string) string {
	if name, ok := strings.CutPrefix(value, "ref:"); ok {
		return strings.TrimSpace(name)
	}
	return ""
}

func parseID(s string) (objectID, bool) {
	b, err := hex.DecodeString(strings.TrimSpace(s))
	if err != nil || len(b) != len(objectID{}) {
		return objectID{}, false
	}
	return objectID(b), true
}

// readText returns a file's text without the final line ending. Whatever is not
// a regular file counts as missing, since reading a pipe or device may never end.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) || err == nil && !info.Mode().IsRegular() {
		return "", fs.ErrNotExist
	}
	text, err := os.ReadFile(path)
	return strings.TrimRight(string(text), "\r\n"), err
}

// resolveDir returns the directory that target names when read in base.
func resolveDir(base, target string) string {
	if filepath.IsAbs(target) {
		return target + separator
	}
	return base + target + separator
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
