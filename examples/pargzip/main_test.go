package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/examples/pargzip/gz"
)

// lines returns text of a little over n bytes.
func lines(n int) (text []byte) {
	for i := 0; len(text) <= n; i++ {
		text = fmt.Appendf(text, "line %d of the input\n", i)
	}
	return text
}

func TestGzipReadsTheOutput(t *testing.T) {
	if _, err := exec.LookPath("gzip"); err != nil {
		t.Skip(err)
	}
	for _, input := range [][]byte{nil, lines(0), lines(3 * gz.BlockSize)} {
		file := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(file, input, 0o600))
		var fromFile, fromStdin bytes.Buffer
		require.Zero(t, run(t.Context(), []string{file}, nil, &fromFile, t.Output()))
		require.Zero(t, run(t.Context(), []string{"-"}, iotest.HalfReader(bytes.NewReader(input)), &fromStdin, t.Output()))
		assert.True(t, bytes.Equal(fromFile.Bytes(), fromStdin.Bytes()))

		gunzip := exec.CommandContext(t.Context(), "gzip", "-d")
		gunzip.Stdin = &fromFile
		got, err := gunzip.Output()
		require.NoError(t, err)
		assert.True(t, bytes.Equal(input, got))
	}
}

func TestBadCommandLinesNameTheCause(t *testing.T) {
	for args, want := range map[string]struct {
		status int
		text   string
	}{
		"-h":           {0, "-level N"},
		"-level 10":    {exitUsage, "level 10 is not from 0 to 9"},
		"-level x":     {exitUsage, `invalid value "x"`},
		"a b":          {exitUsage, "at most one file"},
		"no-such-file": {exitFailure, "no-such-file"},
	} {
		var stdout, stderr strings.Builder
		assert.Equal(t, want.status, run(t.Context(), strings.Fields(args), nil, &stdout, &stderr), args)
		assert.Contains(t, stderr.String(), want.text)
		assert.Empty(t, stdout.String(), args)
	}
}

func TestFailedInputLeavesAStreamThatIsCutShort(t *testing.T) {
	input := io.MultiReader(bytes.NewReader(lines(2*gz.BlockSize)), iotest.ErrReader(errors.New("bad sector")))
	var stdout, stderr bytes.Buffer
	assert.Equal(t, exitFailure, run(t.Context(), nil, input, &stdout, &stderr))
	assert.Equal(t, "pargzip: bad sector\n", stderr.String())
	r, err := gzip.NewReader(&stdout)
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	assert.Error(t, err)
}

func TestSilentInputHoldsUpNeitherAFailureNorCtrlC(t *testing.T) {
	silence, w := io.Pipe()
	defer w.Close()
	r, full := io.Pipe()
	r.CloseWithError(errors.New("disk full"))

	var stderr strings.Builder
	assert.Equal(t, exitFailure, run(t.Context(), nil, io.MultiReader(bytes.NewReader(lines(gz.BlockSize)), silence), full, &stderr))
	assert.Equal(t, "pargzip: disk full\n", stderr.String())

	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.Equal(t, exitInterrupted, run(ctx, nil, silence, io.Discard, io.Discard))
}
