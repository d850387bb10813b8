package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBothWaysGiveTheSameRanking(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(fstest.MapFS{
		"a.go":     {Data: []byte("to be, or not to be")},
		"sub/b.go": {Data: []byte("be_quick")},
		"c.txt":    {Data: []byte("or or or or")},
	}, &out))
	assert.Equal(t, 2, strings.Count(out.String(), "5 words, first [{be 3} {to 2} {not 1}]\nwork "), out.String())
}

func TestAMissingDirectoryIsAnError(t *testing.T) {
	assert.ErrorIs(t, run(os.DirFS(filepath.Join(t.TempDir(), "missing")), new(strings.Builder)), os.ErrNotExist)
}
