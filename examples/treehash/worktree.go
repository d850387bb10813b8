package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const separator = string(os.PathSeparator)

// A workTree is the directory being hashed. Its methods take paths relative to
// it, as git does, so that the way there does not count towards the system's
// limit on a path's length. It is safe for concurrent use.
type workTree struct {
	name string // ends in a separator, like every directory path here but the top's, ""
	top  *os.File
}

func openWorkTree(dir string) (workTree, error) {
	// Not filepath.Clean: link/.. is not where the link is.
	name := strings.TrimSuffix(dir, separator) + separator
	top, err := os.Open(name)
	return workTree{name, top}, err
}

// full returns path as seen from the current directory.
func (t workTree) full(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return t.name + path
}

// readDir returns the entries of dir, in no order.
func (t workTree) readDir(dir string) ([]fs.DirEntry, error) {
	f, err := t.open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadDir(-1)
}

// readText returns a file's text without the final line ending. Whatever is not
// a regular file counts as missing, since reading a pipe or device may never end.
func (t workTree) readText(path string) (string, error) {
	info, err := t.stat(path)
	if errors.Is(err, syscall.ENOTDIR) || err == nil && !info.regular {
		return "", fs.ErrNotExist
	}
	f, err := t.open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(f)
	return strings.TrimRight(string(text), "\r\n"), err
}

func (t workTree) isDir(path string) bool {
	info, err := t.stat(path)
	return err == nil && info.dir
}

// fileInfo describes a file, or what a symbolic link leads to.
type fileInfo struct {
	regular, dir bool
	size         int64
}
