//go:build !(amd64 || arm64 || 386) || !gc || purego

package park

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
