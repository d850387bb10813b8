package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func records(t *testing.T, file string) []entry {
	log, err := os.ReadFile(file)
	require.NoError(t, err)
	return parse[entry](t, log)
}

func TestLinesAreAppendedAsRecords(t *testing.T) {
	file := filepath.Join(t.TempDir(), "log")
	long := strings.Repeat("x", maxLine-1) + "€"
	for _, input := range []string{"one\r\n\n\"two\"", long + "rest\n"} {
		require.Zero(t, run(t.Context(), []string{file}, strings.NewReader(input), io.Discard))
	}
	assert.Equal(t, []entry{{Msg: "one"}, {}, {Msg: `"two"`}, {Msg: long, Continued: true}, {Msg: "rest"}}, records(t, file))
}

func TestInterruptWritesWhatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "log")
		ctx, interrupt := context.WithCancel(t.Context())
		stdin, program := io.Pipe()
		defer program.Close()
		go func() {
			defer interrupt()
			_, err := io.WriteString(program, strings.Repeat("line\n", 500)+"half a li")
			assert.NoError(t, err)
			synctest.Wait()
		}()
		var stderr strings.Builder
		assert.Equal(t, exitInterrupted, run(ctx, []string{"-delay", "1h", file}, stdin, &stderr))
		assert.Len(t, records(t, file), 501)
		assert.Contains(t, stderr.String(), "501 records")
	})
}

func TestCommandLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tt := range []struct {
		args   string
		status int
		says   string
	}{
		{"-h", 0, "Usage: program | asynclog"},
		{"", exitUsage, "want one file"},
		{"-backlog 0 log", exitUsage, "at least 1"},
		{"-delay -1s log", exitUsage, "must not be negative"},
		{"-backlog 999999999 log", exitFailure, "outside the range"},
		{"missing/log", exitFailure, "open missing/log"},
		{"log", exitFailure, "reading the input: timeout"},
	} {
		var stderr strings.Builder
		status := run(t.Context(), strings.Fields(tt.args), iotest.ErrReader(iotest.ErrTimeout), &stderr)
		assert.Equal(t, tt.status, status, tt.args)
		assert.Contains(t, stderr.String(), tt.says, tt.args)
	}
}
