//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
)

var justA = tree{"a": file("a\n")}

func TestDefaultIsTheGoTree(t *testing.T) {
	dir, err := goSource(t.Context())
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(dir, "container", "list", "list.go"))

	// Git takes many seconds to store the whole tree.
	part := filepath.Join(dir, "container")
	want, err := git(t, part)
	require.NoError(t, err)
	assert.Equal(t, want, command(t, part).stdout)
}

func TestDirMayBeSpelledAnyWay(t *testing.T) {
	t.Chdir(tree{"real/sub/a": file("a\n"), "real/sub/empty": folder, "link": link("real/sub/empty"), "alias": link("real/sub")}.make(t))
	for _, dir := range []string{"real/sub", "./real/sub/", "alias", "link/.."} {
		assert.Equal(t, onlyA+"\n", command(t, dir).stdout, dir)
	}
}

func TestReportHasARowForEachWorker(t *testing.T) {
	dir := wideTree().make(t)
	lines := strings.Split(strings.TrimSpace(command(t, "-workers", "3", dir).stderr), "\n")
	require.Len(t, lines, 5)
	assert.Contains(t, lines[0], dir+": 300 files")
	assert.Regexp(t, `^ +2 +any +[\d.]+ ms +\d+ +\d+$`, lines[4])
}

func TestWorkSpanTakesThePlaceOfTheShares(t *testing.T) {
	dir := wideTree().make(t)
	got := command(t, "-workspan", "4", dir)
	assert.Equal(t, command(t, dir).stdout, got.stdout)
	assert.Regexp(t, `(?s): 300 files.*\nwork .*, span .*\nworkers +2 +4\n.* walk\.go:\d+`, got.stderr)
	assert.NotContains(t, got.stderr, "steals")
}

func TestPinnedWorkersReportTheirCPU(t *testing.T) {
	got := command(t, "-pin", "-workers", "1", justA.make(t))
	assert.Equal(t, onlyA+"\n", got.stdout)
	assert.Regexp(t, `(?m)^ +0 +\d+ +[\d.]+ ms`, got.stderr)
}

func TestRecordingsAreWrittenWithoutChangingTheID(t *testing.T) {
	t.Chdir(justA.make(t))
	got := command(t, "-cpuprofile", "cpu.pprof", "-timeline", "trace.json", ".")
	require.Zero(t, got.status, got.stderr)
	assert.Equal(t, onlyA+"\n", got.stdout)

	data, err := os.ReadFile("cpu.pprof")
	require.NoError(t, err)
	_, err = profile.ParseData(data)
	assert.NoError(t, err)

	data, err = os.ReadFile("trace.json")
	require.NoError(t, err)
	var trace struct{ TraceEvents []struct{ Name, Ph string } }
	require.NoError(t, json.Unmarshal(data, &trace))
	assert.Contains(t, trace.TraceEvents, struct{ Name, Ph string }{"hash", "X"})
}

func TestCommandLineErrors(t *testing.T) {
	t.Chdir(tree{"dir/a": file("a\n"), "file": file(""), "pipe": fifo}.make(t))
	tests := []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{"-h"}, 0, "", "Usage: treehash"},
		{[]string{"-nope"}, exitUsage, "", "not defined: -nope"},
		{[]string{"dir", "-pin"}, exitUsage, "", "want one directory, after the flags"},
		{[]string{""}, exitUsage, "", "name is empty"},
		{[]string{"-workers", "-1", "dir"}, exitFailure, "", "Workers"},
		{[]string{"-workspan", "-1", "dir"}, exitUsage, "", "-workspan -1"},
		{[]string{"missing"}, exitFailure, "", "missing/: no such file"},
		{[]string{"file"}, exitFailure, "", "file/: not a directory"},
		{[]string{"pipe"}, exitFailure, "", "pipe/: not a directory"},
		{[]string{"\x1b[2J"}, exitFailure, "", `\x1b[2J`},
		{[]string{"-timeline", "missing/t", "dir"}, exitFailure, onlyA + "\n", "missing/t: no such file"},
		{[]string{"-cpuprofile", "missing/p", "dir"}, exitFailure, onlyA + "\n", "missing/p: no such file"},
	}
	for _, tt := range tests {
		got := command(t, tt.args...)
		assert.Equal(t, tt.status, got.status, "%q", tt.args)
		assert.Equal(t, tt.stdout, got.stdout, "%q", tt.args)
		assert.Contains(t, got.stderr, tt.stderr)
	}
}

func TestUnreadableEntryIsNamed(t *testing.T) {
	t.Run("no permission", func(t *testing.T) {
		if os.Geteuid() == 0 {
			t.Skip("root may read anything")
		}
		tr := wideTree()
		tr["d3/secret"] = fileWithMode("x", 0)
		got := command(t, tr.make(t))
		assert.Equal(t, result{exitFailure, "", got.stderr}, got)
		assert.Contains(t, got.stderr, "d3/secret: permission denied")
	})
	t.Run("path too long", func(t *testing.T) {
		dir := wideTree().make(t)
		root, err := os.OpenRoot(dir)
		require.NoError(t, err)
		defer root.Close()
		require.NoError(t, root.MkdirAll(strings.Repeat(strings.Repeat("n", 255)+"/", 17), 0o755))
		got := command(t, dir)
		assert.Equal(t, result{exitFailure, "", got.stderr}, got)
		assert.Contains(t, got.stderr, "nnn/: file name too long")
	})
}

func TestConversionsAreNotAppliedButWarnedOf(t *testing.T) {
	for attributes, warns := range map[string]bool{
		"* text=auto\n":                 true,
		"*.bat eol=crlf":                true,
		"*.bin filter=lfs -text\r\n":    true,
		"* -text\n# * text\n\ntext foo": false,
		"a\u00a0text -diff":             false,
		"\ufeff# text":                  false,
		"*.png binary !eol":             false,
	} {
		got := command(t, tree{"d/.gitattributes": file(attributes)}.make(t))
		assert.Zero(t, got.status)
		assert.Equal(t, warns, strings.Contains(got.stderr, "d/.gitattributes asks for conversions"), "%q", attributes)
	}
}

func TestFewDescriptorsSufficeForAnyTree(t *testing.T) {
	tr := wideTree()
	tr[strings.Repeat("d/", 200)+"a"] = file("")
	dir := tr.make(t)

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	got := command(t, "-workers", "4", dir)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	assert.Zero(t, got.status, got.stderr)
}

func TestInterruptPrintsNoID(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	var stdout, stderr bytes.Buffer
	assert.Equal(t, exitInterrupted, run(ctx, []string{justA.make(t)}, &stdout, &stderr))
	assert.Empty(t, stdout.String())
	assert.Equal(t, "treehash: interrupted\n", stderr.String())
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestBlobIsHashedOnlyIfWhole(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	endless := readerFunc(func(p []byte) (int, error) {
		interrupt()
		return len(p), nil
	})
	errDisk, chunk := errors.New("bad sector"), len(scratch{}.chunk)
	tests := []struct {
		name string
		r    io.Reader
		size int64
		want error
	}{
		{"short reads", iotest.OneByteReader(strings.NewReader("abc")), 3, nil},
		{"shrunk", strings.NewReader("ab"), 3, errChanged},
		{"grown", strings.NewReader("abcd"), 3, errChanged},
		{"grown past a full buffer", bytes.NewReader(make([]byte, chunk+1)), int64(chunk), errChanged},
		{"read error", iotest.ErrReader(errDisk), 0, errDisk},
		{"interrupted within a huge file", endless, 1 << 50, context.Canceled},
	}
	h := hasher{ctx: ctx}
	for _, tt := range tests {
		pilfer.Do(func(w *pilfer.Worker) {
			_, err := h.hashBlob(w, tt.r, tt.size)
			assert.Equal(t, tt.want, err, tt.name)
		})
	}
}

func TestProgressIsRedrawnThenErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		stop := animate(&out, func() string { return "abc" })
		time.Sleep(progressInterval * 5 / 2)
		stop()
		assert.Equal(t, "\rabc\rabc\r   \r", out.String())
	})
}
