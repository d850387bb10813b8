package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/workspan"
	"github.com/pilfer/pilfer/task"
)

var errChanged = errors.New("file changed while it was being read")

// A hasher hashes one tree. It holds no descriptor across a fork but the top's,
// so a worker has at most one open, however deep or wide the tree is.
type hasher struct {
	// Set before the first fork.
	tree workTree
	ctx  context.Context         // ends at an interrupt or at the first error
	fail context.CancelCauseFunc // ends ctx

	measureFor int             // if not 0, the number of workers for workSpan
	workSpan   workspan.Report // written once the tree is hashed

	files, bytes atomic.Int64 // hashed so far; anyone may read them

	mu         sync.Mutex
	converting []string // .gitattributes files that ask for a conversion
}

// hashTree returns the id of dir.
func (h *hasher) hashTree(ctx context.Context, rt *pilfer.Runtime, dir string) (id objectID, err error) {
	if h.tree, err = openWorkTree(dir); err != nil {
		return id, err
	}
	defer h.tree.top.Close()
	h.ctx, h.fail = context.WithCancelCause(ctx)
	defer h.fail(nil)

	var root entry
	err = rt.Run(ctx, func(w *pilfer.Worker) (err error) {
		hash := func(w *pilfer.Worker) { root, err = h.hashDir(w, "") }
		if h.measureFor > 0 {
			h.workSpan = workspan.Measure(h.measureFor, hash)
		} else {
			hash(w)
		}
		return err
	}, task.WithName("hash"))
	return root.id, err
}

// hashDir returns the entry for a directory, which is absent if it is empty.
func (h *hasher) hashDir(w *pilfer.Worker, dir string) (entry, error) {
	list, err := h.tree.readDir(dir)
	if err != nil {
		return entry{}, err
	}
	if i := slices.IndexFunc(list, isDotGit); i >= 0 {
		list = slices.Delete(list, i, i+1)
		if dir != "" {
			if commit, ok, err := h.tree.checkedOut(dir); ok || err != nil {
				return entry{mode: modeGitlink, id: commit}, err
			}
		}
	}

	entries := make([]entry, len(list))
	if err := h.hashEach(w, dir, list, entries); err != nil {
		return entry{}, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.mode == absent })

	s := pilfer.Borrow[scratch](w)
	defer pilfer.Return(w, s)
	tree := entry{id: s.treeID(entries)}
	if len(entries) > 0 {
		tree.mode = modeTree
	}
	return tree, nil
}

// hashEach fills entries from list. It forks down to single files: whether one
// is tiny or huge cannot be told in advance, and a fork costs far less than an open.
func (h *hasher) hashEach(w *pilfer.Worker, dir string, list []fs.DirEntry, entries []entry) (err error) {
	switch len(list) {
	case 0:
		return nil
	case 1:
		if entries[0], err = h.hashEntry(w, dir, list[0]); err != nil {
			h.fail(err) // stops the other workers, which then return this same error
		}
		return err
	}
	mid := len(list) / 2
	return pilfer.JoinErr(w,
		func(w *pilfer.Worker) error { return h.hashEach(w, dir, list[:mid], entries[:mid]) },
		func(w *pilfer.Worker) error { return h.hashEach(w, dir, list[mid:], entries[mid:]) },
	)
}

func (h *hasher) hashEntry(w *pilfer.Worker, dir string, d fs.DirEntry) (e entry, err error) {
	if h.ctx.Err() != nil {
		return e, context.Cause(h.ctx)
	}
	path := dir + d.Name()
	switch d.Type() {
	case 0:
		e, err = h.hashFile(w, path)
		if err == nil && d.Name() == ".gitattributes" {
			err = h.noteConversions(path)
		}
	case fs.ModeDir:
		e, err = h.hashDir(w, path+separator)
	case fs.ModeSymlink:
		e, err = h.hashSymlink(w, path)
	}
	e.name = d.Name()
	if err == nil && e.mode != absent && refusedByGit(dir, e) {
		err = fmt.Errorf("%s: git refuses this path, which could be taken for one of its own", h.tree.full(path))
	}
	return e, err
}

func (h *hasher) hashFile(w *pilfer.Worker, path string) (entry, error) {
	f, err := h.tree.open(path)
	if err != nil {
		return entry{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return entry{}, err
	}

	e := entry{mode: modeFile}
	if info.Mode()&0o100 != 0 {
		e.mode = modeExecutable
	}
	err = errChanged
	if info.Mode().IsRegular() {
		e.id, err = h.hashBlob(w, f, info.Size())
	}
	if errors.Is(err, errChanged) && h.ctx.Err() == nil {
		err = &fs.PathError{Op: "read", Path: f.Name(), Err: err}
	}
	return e, err
}

func (h *hasher) hashSymlink(w *pilfer.Worker, path string) (entry, error) {
	target, err := h.tree.readlink(path)
	if err != nil {
		return entry{}, err
	}
	id, err := h.hashBlob(w, strings.NewReader(target), int64(len(target)))
	return entry{mode: modeSymlink, id: id}, err
}

// hashBlob streams r, which must hold exactly size bytes.
func (h *hasher) hashBlob(w *pilfer.Worker, r io.Reader, size int64) (objectID, error) {
	s := pilfer.Borrow[scratch](w)
	defer pilfer.Return(w, s)
	s.begin("blob", size)

	for left := size; h.ctx.Err() == nil; {
		n, err := r.Read(s.chunk[:])
		s.sha.Write(s.chunk[:n])
		h.bytes.Add(int64(n))
		left -= int64(n)

		switch {
		case err != nil && err != io.EOF:
			return objectID{}, err
		case left == 0 && n < len(s.chunk):
			// A short read at the expected end is the end: no need to ask again.
			h.files.Add(1)
			return s.end(), nil
		case left < 0 || err == io.EOF:
			return objectID{}, errChanged
		}
	}
	return objectID{}, context.Cause(h.ctx)
}

func (h *hasher) noteConversions(path string) error {
	text, err := h.tree.readText(path)
	if err == nil && asksForConversion(text) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.converting = append(h.converting, h.tree.full(path))
	}
	return err
}

func isDotGit(d fs.DirEntry) bool { return d.Name() == ".git" }
