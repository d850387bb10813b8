//go:build !(linux || darwin || freebsd || netbsd || openbsd)

package main

import (
	"os"
	"syscall"
)

// These systems get whole paths. On Windows, package os lifts the limit on their length.

func (t workTree) open(path string) (*os.File, error) {
	return os.OpenFile(t.full(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (t workTree) stat(path string) (fileInfo, error) {
	info, err := os.Stat(t.full(path))
	if err != nil {
		return fileInfo{}, err
	}
	return fileInfo{regular: info.Mode().IsRegular(), dir: info.IsDir(), size: info.Size()}, nil
}

func (t workTree) readlink(path string) (string, error) { return os.Readlink(t.full(path)) }
