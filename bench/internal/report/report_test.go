package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot/plotter"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// contest returns a report on the workloads one and two, with a record for each
// that pilfer has a time for. Its rival always takes 100 ns.
func contest(times map[string]float64) *Report {
	r := New(nil)
	for _, name := range []string{"one", "two"} {
		r.Workloads = append(r.Workloads, &harness.Workload{
			Name: name, Title: "Job " + name, Note: "About " + name + ".", Columns: []harness.Metric{harness.Time},
			Targets: []harness.Target{harness.Ratio(harness.Time, "pilfer", "rival").Below(1), harness.Ratio(harness.Time, "pilfer", "rival").AtMost(0.6).AsStretch()},
		})
		if ns, ok := times[name]; ok {
			r.Records[name] = Record{Workload: name, Result: harness.Result{Entries: []harness.Entry{
				{Name: "pilfer", Series: map[harness.Metric][]float64{harness.Time: {ns}}},
				{Name: "rival", Series: map[harness.Metric][]float64{harness.Time: {100}}},
			}}}
		}
	}
	return r
}

func TestAPartialRunKeepsTheOtherResultsAndTheProse(t *testing.T) {
	root := t.TempDir()
	store := filepath.Join(root, "results.jsonl")
	require.NoError(t, os.Mkdir(filepath.Join(root, "docs"), 0o755))
	for page, part := range map[string]string{"README.md": "headlines", "docs/performance.md": "targets", "docs/services.md": "setups"} {
		blank := "Before.\n<!-- bench:" + part + " -->\n<!-- /bench -->\nAfter.\n"
		require.NoError(t, os.WriteFile(filepath.Join(root, page), []byte(blank), 0o644))
	}
	for _, times := range []map[string]float64{{"one": 50, "two": 70}, {"two": 300}} {
		r := contest(times)
		require.NoError(t, r.Load(store))
		require.NoError(t, r.Save(store))
		require.NoError(t, r.WriteDocs(root))
	}

	for page, wants := range map[string][]string{
		"README.md":           {"Before.", "| The worst loss. Job two | rival | See [two](docs/results.md#two) | 3 |", "After."},
		"docs/performance.md": {"1 of 2 targets are met", "| [two](results.md#two) | time: pilfer ÷ rival | 3 × | < 1 × | ≤ 0.6 × | **MISSED** |", "| 0.5 × | < 1 × | ≤ 0.6 × | both met |"},
		"docs/results.md":     {"## two\n\nAbout two.", "| pilfer | 300 ns | 3 |", "**Ahead:** [one](#one).", "**Behind:** [two](#two)."},
	} {
		text, err := os.ReadFile(filepath.Join(root, page))
		require.NoError(t, err)
		for _, want := range wants {
			assert.Contains(t, string(text), want, page)
		}
		assert.NotContains(t, string(text), "70 ns", page)
	}
}

func TestAFailedWorkloadLosesItsOldFiguresAndNoOthers(t *testing.T) {
	store := filepath.Join(t.TempDir(), "results.jsonl")
	require.NoError(t, contest(map[string]float64{"one": 50, "two": 70}).Save(store))
	r := contest(nil)
	r.Records["two"] = Record{Workload: "two"}
	require.NoError(t, r.Load(store))

	var pages strings.Builder
	r.writeResults(&pages)
	r.writeTargets(&pages)
	for _, want := range []string{"50 ns", "## two\n", "`two` is not measured", "1 of 2 targets are met", "| not measured |"} {
		assert.Contains(t, pages.String(), want)
	}
	assert.NotContains(t, pages.String(), "70 ns")
}

func TestBrokenMarkersAreAnError(t *testing.T) {
	for _, page := range []string{"", "<!-- bench:a -->\n", "<!-- bench:a -->\nprose <!-- bench:b -->\n<!-- /bench -->"} {
		_, err := splice(page, "a", "table")
		assert.ErrorContains(t, err, "<!-- bench:a -->", page)
	}
}

func TestBreakEvenIsTheLastCrossing(t *testing.T) {
	points := plotter.XYs{{X: 1, Y: 55}, {X: 10, Y: 40}, {X: 1000, Y: 60}}
	assert.Equal(t, "100 ns", crossing(points, 50))
	assert.Equal(t, "under 1 ns", crossing(points, 30))
	assert.Equal(t, "over 1 µs", crossing(points, 70))
}
