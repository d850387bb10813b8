package uts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThePublishedTreesHaveThePublishedCounts(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes eight million nodes")
	}
	t1, t3 := T1(10), T3(2000)
	assert.Equal(t, Count{Nodes: 4_130_071, Leaves: 3_305_118, Depth: 10}, t1.Search(t1.Root()))
	assert.Equal(t, Count{Nodes: 4_112_897, Leaves: 3_599_034, Depth: 1572}, t3.Search(t3.Root()))
}
