//go:build linux || darwin || freebsd || netbsd || openbsd

package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// open does not hang on a file that has just become a pipe.
func (t workTree) open(path string) (*os.File, error) {
	var fd int
	err := t.at("open", path, func(top int, path string) (err error) {
		fd, err = unix.Openat(top, path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), t.full(path)), nil
}

func (t workTree) stat(path string) (fileInfo, error) {
	var st unix.Stat_t
	err := t.at("stat", path, func(top int, path string) error { return unix.Fstatat(top, path, &st, 0) })
	kind := st.Mode & unix.S_IFMT
	return fileInfo{regular: kind == unix.S_IFREG, dir: kind == unix.S_IFDIR, size: st.Size}, err
}

func (t workTree) readlink(path string) (target string, err error) {
	err = t.at("readlink", path, func(top int, path string) error {
		var buf [unix.PathMax]byte // a target is shorter
		n, err := unix.Readlinkat(top, path, buf[:])
		target = string(buf[:max(n, 0)])
		return err
	})
	return target, err
}

// at makes a system call relative to the top, again if a signal interrupts it.
func (t workTree) at(op, path string, call func(top int, path string) error) error {
	for {
		switch err := call(int(t.top.Fd()), cmp.Or(path, ".")); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: op, Path: t.full(path), Err: err}
		}
	}
}
