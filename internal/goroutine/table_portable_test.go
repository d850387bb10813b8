//go:build !(386 || amd64 || arm || arm64 || loong64 || mips || mipsle || mips64 || mips64le || ppc64 || ppc64le || riscv64 || s390x || wasm) || !gc || purego

package goroutine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func (t *Table[T]) entries() int { return len(t.values) }

func TestShallowStackIsJudgedByItsAnchorAlone(t *testing.T) {
	var table Table[int]
	table.mu.Lock() // a look-up would hang
	defer table.mu.Unlock()
	assert.Nil(t, table.Get())
}
