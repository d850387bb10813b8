package graph_test

import (
	"encoding/xml"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/graph"
)

func TestDOTShowsOutcomesAndTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGraph(t,
			node("a", sleep(1234567*time.Nanosecond)), node("b", fail, "a", "a"), node("c", succeed, "b"), node("d", succeed))
		report, err := run(t.Context(), newRuntime(t, 1), g, graph.StopAtFirstError)
		require.Error(t, err)
		var dot strings.Builder
		require.NoError(t, report.WriteDOT(&dot))
		for _, want := range []string{
			`graph [label="g\n1.23ms"`,
			`n0 [label="a\nsucceeded in 1.23ms"`,
			`n1 [label="b\nfailed in 0s\nboom"`,
			`n2 [label="c\nskipped"`,
			`n3 [label="d\ncanceled"`,
			"];\n\tn0 -> n1;\n\tn1 -> n2;\n}\n",
		} {
			assert.Contains(t, dot.String(), want)
		}
	})
}

// awkward lists texts with how a label spells them, and how Graphviz then shows them.
var awkward = []struct{ text, spelled, shown string }{
	{`say "hi"`, `say \"hi\"`, `say "hi"`},
	{`C:\new\G\`, `C:\\new\\G\\`, `C:\new\G\`},
	{`<b>R&amp;D</b>`, `<b>R&amp;amp;D</b>`, `<b>R&amp;D</b>`},
	{`"]; x -> y; {|}`, `\"]; x -> y; {|}`, `"]; x -> y; {|}`},
	{"two\nlines\x00\xff", `two\\nlines\\x00\\xff`, `two\nlines\x00\xff`},
	{"größe 100%d", "größe 100%d", "größe 100%d"},
	{strings.Repeat("é", 20000), strings.Repeat("é", 120) + "…", strings.Repeat("é", 120) + "…"},
}

// awkwardDOT draws a graph with text as its name, its node's name and its error.
func awkwardDOT(t *testing.T, text string) string {
	g, err := graph.New(text, node(text, func(*runtime.Worker) error { return errors.New(text) }))
	require.NoError(t, err)
	report, _ := run(t.Context(), newRuntime(t, 1), g, graph.KeepGoing)
	var dot strings.Builder
	require.NoError(t, report.WriteDOT(&dot))
	return dot.String()
}

func TestDOTEscapesUsersText(t *testing.T) {
	for _, tc := range awkward {
		assert.Equal(t, 3, strings.Count(awkwardDOT(t, tc.text), tc.spelled), tc.shown)
	}
}

func TestGraphvizShowsUsersTextAsItIs(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil {
		t.Skip("Graphviz is not installed")
	}
	for _, tc := range awkward {
		cmd := exec.CommandContext(t.Context(), "dot", "-Tsvg")
		cmd.Stdin = strings.NewReader(awkwardDOT(t, tc.text))
		out, err := cmd.Output()
		require.NoError(t, err)
		var svg struct {
			Title []string `xml:"g>text"`
			Node  []string `xml:"g>g>text"`
		}
		require.NoError(t, xml.Unmarshal(out, &svg))
		require.Len(t, svg.Title, 2)
		require.Len(t, svg.Node, 3)
		assert.Equal(t, []string{tc.shown, tc.shown, tc.shown}, []string{svg.Title[0], svg.Node[0], svg.Node[2]})
	}
}

func TestDOTReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	r.CloseWithError(errBoom)
	assert.ErrorIs(t, newGraph(t, node("a", succeed)).WriteDOT(w), errBoom)
}
