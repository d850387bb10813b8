package main

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/workloads"
)

func TestMain(m *testing.M) {
	workloads.RunHelper()
	os.Exit(m.Run())
}

// play runs rounds of a Go contestant in this process, and checks each answer.
func play(tb testing.TB, c harness.Contestant, p harness.Params, judge harness.Judge, rounds int) (all []harness.Values) {
	harness.Play(c, p, func(s harness.Sample) bool {
		values, err := judge.Accept(s)
		all = append(all, values)
		return assert.NoError(tb, err) && len(all) < rounds
	})
	if tb.Failed() {
		tb.FailNow()
	}
	return all
}

func TestGoContestantsGiveTheRightAnswerTwice(t *testing.T) {
	for _, w := range workloads.All() {
		for _, c := range w.Contestants {
			if c.Run == nil {
				continue
			}
			t.Run(w.Name+"/"+c.Name, func(t *testing.T) {
				if w.Needs != "" && testing.Short() {
					t.Skip("runs other programs")
				}
				p := w.Params(c, harness.Tiny, 2)
				if len(c.Tune) > 0 {
					p.Setting = c.Tune[0]
				}
				for _, values := range play(t, c, p, w.Judge(p.Size), 2) {
					assert.Contains(t, values, w.Metrics()[0])
				}
			})
		}
	}
}

func TestOtherProgramsGiveTheRightAnswer(t *testing.T) {
	if testing.Short() {
		t.Skip("builds Rust, C++, Java and other Go programs")
	}
	runner := harness.Runner{Scale: harness.Tiny, Workers: 2, Rounds: 1, Progress: func(string) {}}
	for _, w := range workloads.All() {
		for _, c := range w.Contestants {
			if c.Run != nil {
				continue
			}
			t.Run(w.Name+"/"+c.Name, func(t *testing.T) {
				alone := *w
				alone.Contestants, alone.Rounds = []harness.Contestant{c}, harness.Once
				result, err := runner.Run(t.Context(), &alone)
				require.NoError(t, err)
				if why := result.Entries[0].Skipped; why != "" {
					t.Skip(why)
				}
				assert.Len(t, result.Entries[0].Series[harness.Time], 1)
			})
		}
	}
}

func TestNamesAreUniqueAndTargetsUseThem(t *testing.T) {
	seen := make(map[string]bool)
	for _, w := range workloads.All() {
		for _, c := range w.Contestants {
			require.False(t, seen[w.Name+"/"+c.Name], "%s has two of %s", w.Name, c.Name)
			seen[w.Name+"/"+c.Name] = true
		}
		for _, target := range w.Targets {
			required := func(other harness.Target) bool { return !other.Stretch && other.String() == target.String() }
			assert.True(t, slices.ContainsFunc(w.Targets, required), "%s: %s is a stretch of no target", w.Name, target)
			for _, name := range target.Contestants() {
				assert.True(t, seen[w.Name+"/"+name], "%s has no %s", w.Name, name)
			}
		}
	}
}

// Benchmark runs the Go contestants in this process, with GOMAXPROCS workers.
// An operation is one whole round; -short selects the sizes of -quick.
func Benchmark(b *testing.B) {
	scale := harness.Full
	if testing.Short() {
		scale = harness.Quick
	}
	for _, w := range workloads.All() {
		b.Run(w.Name, func(b *testing.B) {
			for _, c := range w.Contestants {
				// Another build or another GOMAXPROCS takes another process.
				if c.Program == nil && c.Procs == 0 && c.SpareProcs == 0 {
					b.Run("by="+c.Name, benchmark(w, c, scale))
				}
			}
		})
	}
}

func benchmark(w *harness.Workload, c harness.Contestant, scale harness.Scale) func(*testing.B) {
	return func(b *testing.B) {
		p := w.Params(c, scale, runtime.GOMAXPROCS(0))
		judge := w.Judge(p.Size)
		if len(c.Tune) > 0 {
			p.Setting, _ = harness.Fastest(c.Tune, func(setting int) (float64, error) {
				p.Setting = setting
				return play(b, c, p, judge, 2)[1][harness.Time], nil
			})
		}
		// b.Loop decides how many rounds there are, but the figures are the
		// trial's own, which leave out preparing and checking.
		sums, rounds := make(harness.Values), 0.0
		b.Loop()
		harness.Play(c, p, func(s harness.Sample) bool {
			values, err := judge.Accept(s)
			for m, v := range values {
				sums[m] += v
			}
			rounds++
			return assert.NoError(b, err) && b.Loop()
		})
		for _, m := range append(w.Metrics(), harness.Time) {
			if sum, ok := sums[m]; ok {
				b.ReportMetric(sum/rounds, unit(m, w.Item))
			}
		}
	}
}

// unit names a metric in the way that benchstat expects.
func unit(m harness.Metric, item string) string {
	return cmp.Or(map[harness.Metric]string{
		harness.Time: "ns/op", harness.Each: "ns/" + item, harness.Allocs: "allocs/" + item,
		harness.CPU: "cpu-ns/op", harness.CPUEach: "cpu-ns/" + item,
		harness.P50: "p50-ns", harness.P95: "p95-ns", harness.P99: "p99-ns",
		harness.P50FromDue: "p50-from-due-ns", harness.P99FromDue: "p99-from-due-ns",
		harness.HeapEach: "B/" + item, harness.Heap: "heap-B", harness.Growth: "growth-B",
	}[m], strings.ReplaceAll(string(m), " ", "-"))
}
