package main

import (
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
)

func small() options {
	return options{work: "all", spacing: "all", workers: "all", ops: 1000, rounds: 1}
}

func TestWordsLieAtTheirSpacing(t *testing.T) {
	for _, s := range spacings {
		words := s.words(4)
		first := uintptr(unsafe.Pointer(words[0]))
		assert.Zero(t, first%128, s.name)
		for i, w := range words {
			assert.Equal(t, uintptr(i)*s.bytes, uintptr(unsafe.Pointer(w))-first, s.name)
		}
	}
}

func TestEveryCaseRunsAndIsProfiled(t *testing.T) {
	if parallelism() < 2 || goruntime.GOOS != "linux" {
		t.Skip("needs two CPUs and pinning")
	}
	o := small()
	o.cpuProfile = filepath.Join(t.TempDir(), "cpu.pprof")
	var out strings.Builder
	require.NoError(t, run(&out, o))
	for _, w := range works {
		for _, p := range placements {
			assert.Regexp(t, `(?m)^`+w.name+` +`+p.name+`( +\S+ \(\S+\)){3}( +\S+){2}$`, out.String())
		}
	}
	profile, err := os.ReadFile(o.cpuProfile)
	require.NoError(t, err)
	assert.NotEmpty(t, profile)
}

func TestLostWorkIsNotTimed(t *testing.T) {
	rt, err := runtime.New(runtime.Config{Workers: 2})
	require.NoError(t, err)
	defer rt.Close()
	j := counters(spacings[0], 10)
	j.sides[1] = func() int64 { return 9 }
	_, err = race(rt, "short", j)
	assert.EqualError(t, err, "wrong checksum: got 19, want 20")
}

func TestReportComparesMediansToPadded(t *testing.T) {
	var out strings.Builder
	p := plan{spacings: spacings}
	require.NoError(t, p.report(&out, []result{{"w", "pinned", [][]float64{{1, 9, 50}, {2, 4}, {2}}}}))
	assert.Regexp(t, `w +pinned +9.0 \(1.0-50.0\) +3.0 \(2.0-4.0\) +2.0 \(2.0-2.0\) +4.50 +1.50\n`, out.String())
}

func TestLayoutShowsOffsetsAndLines(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, options{layout: "stats.Counter"}))
	assert.Regexp(t, `stats.Counter, 256 bytes\n.*\n +128 +8 +2 +0x00 +n\n$`, out.String())
}

func TestBadFlagsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*options){
		`-work: "x" is not one of counters, deques, steal or all`: func(o *options) { o.work = "x" },

		`-spacing: "x"`:              func(o *options) { o.spacing = "x" },
		`-workers: "2"`:              func(o *options) { o.workers = "2" },
		`-layout: "x"`:               func(o *options) { o.layout = "x" },
		`-ops: 0 is outside`:         func(o *options) { o.ops = 0 },
		`-rounds: 0`:                 func(o *options) { o.rounds = 0 },
		`-cpus: "0" is not two CPUs`: func(o *options) { o.cpus = "0" },
	} {
		o := small()
		spoil(&o)
		assert.ErrorContains(t, run(new(strings.Builder), o), want)
	}
}
