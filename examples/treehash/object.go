package main

import (
	"cmp"
	"crypto/sha1"
	"hash"
	"slices"
	"strconv"
	"strings"
)

// An objectID is the SHA-1 of an object's kind, size and contents.
type objectID [sha1.Size]byte

// A mode is the kind of an entry, which a tree spells in octal.
type mode uint32

const (
	absent         mode = 0 // git does not record it
	modeTree       mode = 0o40000
	modeFile       mode = 0o100644
	modeExecutable mode = 0o100755
	modeSymlink    mode = 0o120000
	modeGitlink    mode = 0o160000 // a commit of another repository
)

// An entry is a line of a tree.
type entry struct {
	name string
	mode mode
	id   objectID
}

// compareEntries is git's order: by bytes, as if a tree's name ended in a slash.
func compareEntries(a, b entry) int {
	n := min(len(a.name), len(b.name))
	return cmp.Or(strings.Compare(a.name[:n], b.name[:n]), cmp.Compare(a.sortByte(n), b.sortByte(n)))
}

func (e entry) sortByte(i int) byte {
	switch {
	case i < len(e.name):
		return e.name[i]
	case e.mode == modeTree:
		return '/'
	}
	return 0
}

// scratch is what a worker needs to hash an object without allocating.
type scratch struct {
	sha   hash.Hash
	small [32]byte // a header, or a sum
	tree  []byte

	// chunk takes nearly every source file in one read, and stays in the L2 cache.
	chunk [128 << 10]byte
}

// begin starts an object, whose contents the caller writes to s.sha.
func (s *scratch) begin(kind string, size int64) {
	if s.sha == nil {
		s.sha = sha1.New()
	}
	s.sha.Reset()
	header := append(append(s.small[:0], kind...), ' ')
	s.sha.Write(append(strconv.AppendInt(header, size, 10), 0))
}

func (s *scratch) end() objectID { return objectID(s.sha.Sum(s.small[:0])) }

// treeID sorts entries and returns the id of the tree that lists them.
func (s *scratch) treeID(entries []entry) objectID {
	slices.SortFunc(entries, compareEntries)
	b := s.tree[:0]
	for _, e := range entries {
		b = append(strconv.AppendUint(b, uint64(e.mode), 8), ' ')
		b = append(append(b, e.name...), 0)
		b = append(b, e.id[:]...)
	}
	s.tree = b
	s.begin("tree", int64(len(b)))
	s.sha.Write(b)
	return s.end()
}
