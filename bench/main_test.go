package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/report"
	"github.com/pilfer/pilfer/bench/internal/workloads"
)

func runWith(t *testing.T, args string) (string, error) {
	var o options
	fs := flag.NewFlagSet("bench", flag.ContinueOnError)
	o.register(fs)
	require.NoError(t, fs.Parse(strings.Fields(args)))
	var out strings.Builder
	err := run(t.Context(), o, &out)
	return out.String(), err
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for args, want := range map[string]string{
		"-run (":                              "-run: ",
		"-only (":                             "-only: ",
		"-run nothing":                        "nothing matches",
		"-rounds -1":                          "-rounds is -1",
		"-workers 0":                          "-workers is 0",
		"-scaling s.svg -write":               "-scaling writes only its chart",
		"-scaling -quick":                     "must name an .svg file",
		"-write -only pilfer":                 "-write needs every contestant",
		"-against HEAD -write":                "-against only prints",
		"-against no-such-commit":             "no commit no-such-commit",
		"-cpuprofile f -run uts":              "needs one workload",
		"-cpuprofile f -run ^fib -only rayon": "no pilfer contestant",
	} {
		_, err := runWith(t, args)
		assert.ErrorContains(t, err, want, args)
	}
}

func TestAFilteredRunReportsAndProfiles(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "cpu.pprof")
	out, err := runWith(t, "-quick -rounds 2 -run ^fib$ -only split -cpuprofile "+profile)
	require.NoError(t, err)
	assert.Regexp(t, `pilfer Split, 1 worker +[\d.]+ .?s`, out)
	assert.Regexp(t, `Split ÷ Rayon +≤ 0.4 × +≤ 0.33 × +not measured`, out)
	assert.NotContains(t, out, "goroutines")
	info, err := os.Stat(profile)
	require.NoError(t, err)
	assert.NotZero(t, info.Size())
}

func TestDetailsRunOnlyWhenAskedFor(t *testing.T) {
	for args, want := range map[string]bool{"-list": false, "-list -all": true, "-list -run uts": true} {
		out, err := runWith(t, args)
		require.NoError(t, err)
		assert.Equal(t, want, strings.Contains(out, "uts/t1"), args)
	}
}

func TestAgainstSetsPilferBesideAnEarlierCommit(t *testing.T) {
	const commit = "9f23899" // It has go/1, but not tasks/pairs.
	if testing.Short() || harness.AtCommit(commit).Missing() != "" {
		t.Skip("builds a commit from the history")
	}
	out, err := runWith(t, "-quick -rounds 1 -run ^(go/1|tasks/pairs)$ -against "+commit)
	require.NoError(t, err)
	assert.Regexp(t, `pilfer Go ÷ at 9f23899: pilfer Go +[\d.]+ × +≤ 1.03 ×`, out)
	assert.NotContains(t, out, "pairs")
	assert.NotContains(t, out, "channel pool")
}

func TestScalingGivesATableAndAChart(t *testing.T) {
	chart := filepath.Join(t.TempDir(), "scaling.svg")
	out, err := runWith(t, "-quick -rounds 1 -run ^fib$ -only pilfer -workers 3 -scaling "+chart)
	require.NoError(t, err)
	assert.Regexp(t, `\n  1 +[\d.]+ .?s +1 ×\n  2 .* ×\n  3 .* ×\n\n`, out)
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	assert.Contains(t, string(svg), "pilfer Split")
}

// madeUp returns a report in which everyone measured 1,000 of everything.
func madeUp(ws []*harness.Workload) *report.Report {
	r := report.New(ws)
	for _, w := range ws {
		record := report.Record{Workload: w.Name, Command: "made up", Result: harness.Result{Size: 1, Workers: 2}}
		for _, c := range w.Contestants {
			e := harness.Entry{Name: c.Name, Series: map[harness.Metric][]float64{}}
			for _, m := range w.Metrics() {
				e.Series[m] = []float64{1000}
			}
			record.Entries = append(record.Entries, e)
		}
		r.Records[w.Name] = record
	}
	return r
}

func TestThePagesHaveAPlaceForEveryTableAndChart(t *testing.T) {
	root := t.TempDir()
	read := func(elem ...string) string {
		text, err := os.ReadFile(filepath.Join(elem...))
		require.NoError(t, err)
		return string(text)
	}
	require.NoError(t, os.Mkdir(filepath.Join(root, "docs"), 0o755))
	for _, page := range []string{"README.md", "docs/performance.md", "docs/services.md"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, page), []byte(read("..", page)), 0o644))
	}
	require.NoError(t, madeUp(workloads.Published()).WriteDocs(root))
	assert.Contains(t, read(root, "docs", "services.md"), "| pilfer, one task with tenants and MaxDelay |")

	charts, err := os.ReadDir(filepath.Join(root, "docs", "img"))
	require.NoError(t, err)
	assert.NotEmpty(t, charts)
	for _, chart := range charts {
		assert.Contains(t, read(root, "docs", "performance.md"), "(img/"+chart.Name()+")")
	}
	for _, h := range report.Headlines {
		assert.Contains(t, read(root, "README.md"), "| "+h.Work+" | "+h.Contestants[1]+" |")
	}
	for _, w := range workloads.Published() {
		assert.Contains(t, read(root, "docs", "results.md"), "\n## "+w.Group()+"\n")
	}
}
