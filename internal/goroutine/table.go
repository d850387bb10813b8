//go:build (386 || amd64 || arm || arm64 || loong64 || mips || mipsle || mips64 || mips64le || ppc64 || ppc64le || riscv64 || s390x || wasm) && gc && !purego

package goroutine

import (
	"sync"
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/prim"
)

// A Table gives each goroutine a *T of its own. The zero value is empty.
//
// It is a hash table with linear probing from which no key is ever removed, so a
// lookup needs no lock. That leaks nothing: Go never frees a descriptor, but hands
// it to a later goroutine, which takes over the entry too.
type Table[T any] struct {
	cells atomic.Pointer[[]cell[T]] // a power of two of them; replaced under mu

	mu   sync.Mutex // guards used, and the filling of cells
	used int
}

type cell[T any] struct {
	key   atomic.Uintptr // 0 while the cell is empty; set once, after entry
	entry *entry[T]
}

type entry[T any] struct {
	value atomic.Pointer[T] // only the goroutine that has the descriptor touches it
	_     [prim.LineSize - 8]byte
}

// A table is at most a quarter full, so that most misses end at the first cell.
const (
	minCells    = 256
	cellsPerKey = 4
)

// Get returns the argument of the innermost With on the calling goroutine, or nil.
func (t *Table[T]) Get() *T {
	if cells := t.cells.Load(); cells != nil {
		if c, found := probe(*cells, uintptr(descriptor())); found {
			return c.entry.value.Load()
		}
	}
	return nil
}

// With calls body, during which Get returns v on the calling goroutine.
func (t *Table[T]) With(v *T, body func()) {
	e := t.entryFor(uintptr(descriptor()))
	defer e.value.Store(e.value.Swap(v))
	body()
}

// probe returns the cell that has key, or else the empty one where it belongs.
func probe[T any](cells []cell[T], key uintptr) (c *cell[T], found bool) {
	for i := uint(spread(key)); ; i++ {
		c = &cells[i&uint(len(cells)-1)]
		if k := c.key.Load(); k == key || k == 0 {
			return c, k != 0
		}
	}
}

func (t *Table[T]) entryFor(key uintptr) *entry[T] {
	if cells := t.cells.Load(); cells != nil {
		if c, found := probe(*cells, key); found {
			return c.entry
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used++
	if cells := t.cells.Load(); cells == nil {
		t.rehash(nil)
	} else if t.used*cellsPerKey > len(*cells) {
		t.rehash(*cells)
	}
	e := new(entry[T])
	fill(*t.cells.Load(), key, e)
	return e
}

func (t *Table[T]) rehash(old []cell[T]) {
	cells := make([]cell[T], max(minCells, 2*len(old)))
	for i := range old {
		if key := old[i].key.Load(); key != 0 {
			fill(cells, key, old[i].entry)
		}
	}
	t.cells.Store(&cells)
}

func fill[T any](cells []cell[T], key uintptr, e *entry[T]) {
	c, _ := probe(cells, key)
	c.entry = e
	c.key.Store(key)
}
