package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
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
	tree    workTree // what the two paths are relative to
	private string   // holds HEAD
	common  string   // holds the branches; differs from private for a linked work tree
}

// checkedOut returns the commit at HEAD of the repository whose work tree is
// dir. If dir's .git is no repository, and points to none, ok is false: git
// then takes dir for an ordinary directory.
func (t workTree) checkedOut(dir string) (commit objectID, ok bool, err error) {
	repo, ok, err := t.findRepository(dir)
	if ok {
		commit, err = repo.head()
	}
	if err != nil {
		err = fmt.Errorf("repository %s: %w", t.full(dir), err)
	}
	return commit, ok, err
}

func (t workTree) findRepository(dir string) (repo repository, ok bool, err error) {
	repo = repository{tree: t, private: dir + ".git" + separator}

	// A submodule or linked work tree has a file that names the real directory.
	if info, err := t.stat(dir + ".git"); err == nil && info.regular && info.size <= maxGitFile {
		line, err := t.readText(dir + ".git")
		target, isPointer := strings.CutPrefix(line, "gitdir: ")
		if !isPointer {
			return repo, false, err
		}
		repo.private = resolveDir(dir, target)
	}
	repo.common = repo.private
	if target, err := t.readText(repo.private + "commondir"); err == nil {
		repo.common = resolveDir(repo.private, target)
	}

	head, _ := t.readRef(repo.private + "HEAD")
	_, isID := parseID(head[:min(len(head), 2*len(objectID{}))])
	validHead := isID || strings.HasPrefix(symbolicTarget(head), "refs/")
	return repo, validHead && t.isDir(repo.common+"objects") && t.isDir(repo.common+"refs"), nil
}

// head follows HEAD to a commit.
func (r repository) head() (objectID, error) {
	if r.tree.isDir(r.common + "reftable") {
		return objectID{}, errors.New("its refs are in a reftable, which treehash cannot read")
	}
	value, err := r.tree.readRef(r.private + "HEAD")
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
		if value, err = r.tree.readRef(r.common + name); errors.Is(err, fs.ErrNotExist) {
			value, err = r.packedRef(name)
		}
	}
	return objectID{}, errors.New("its HEAD does not lead to a SHA-1 commit id")
}

func (r repository) packedRef(name string) (string, error) {
	packed, err := r.tree.readText(r.common + "packed-refs")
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
func (t workTree) readRef(path string) (string, error) {
	if target, err := t.readlink(path); err == nil && strings.HasPrefix(target, "refs/") {
		return "ref: " + target, nil
	}
	return t.readText(path)
}

// symbolicTarget returns the name of the ref that value points to, or "".
func symbolicTarget(value string) string {
	if name, ok := strings.CutPrefix(value, "ref:"); ok {
		return strings.Trim(name, space)
	}
	return ""
}

func parseID(s string) (objectID, bool) {
	b, err := hex.DecodeString(strings.Trim(s, space))
	if err != nil || len(b) != len(objectID{}) {
		return objectID{}, false
	}
	return objectID(b), true
}

// resolveDir returns the directory that target names when read in base.
func resolveDir(base, target string) string {
	if filepath.IsAbs(target) {
		return target + separator
	}
	return base + target + separator
}
