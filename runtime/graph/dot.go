package graph

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// WriteDOT writes the graph in Graphviz's DOT language. Arrows point from a
// node to those that come after it.
func (g *Graph) WriteDOT(w io.Writer) error {
	return g.writeDOT(w, label(g.name), func(n id) string { return "label=" + label(g.nodeName(n)) })
}

// WriteDOT is [Graph.WriteDOT] with each node's outcome, time and error.
func (r *Report) WriteDOT(w io.Writer) error {
	return r.graph.writeDOT(w, label(r.graph.name, round(r.took).String()), func(n id) string {
		res := r.result(n)
		lines := []string{res.Name, res.Outcome.String()}
		if res.Outcome == Succeeded || res.Outcome == Failed {
			lines[1] += " in " + round(res.Duration).String()
		}
		if res.Outcome == Failed {
			lines = append(lines, res.Err.Error())
		}
		return "label=" + label(lines...) + ", " + outcomeStyles[res.Outcome]
	})
}

var outcomeStyles = [...]string{
	Canceled:  `color="#757575", style="rounded,dashed"`,
	Skipped:   `color="#757575", fillcolor="#eeeeee"`,
	Failed:    `color="#c62828", fillcolor="#ffcdd2", penwidth=2`,
	Succeeded: `color="#2e7d32", fillcolor="#dcedc8"`,
}

// writeDOT identifies nodes by number, so that users' text appears only in labels.
func (g *Graph) writeDOT(w io.Writer, title string, attributes func(id) string) error {
	b := bufio.NewWriter(w) // keeps the first error for Flush
	fmt.Fprintf(b, "digraph {\n\tgraph [label=%s, labelloc=t, rankdir=LR, fontname=Helvetica];\n", title)
	fmt.Fprint(b, "\tnode [shape=box, margin=0.15, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica];\n")
	for n := range g.given {
		fmt.Fprintf(b, "\tn%d [%s];\n", n, attributes(n))
	}
	for n := range g.given {
		for _, d := range g.dependencies(n) {
			fmt.Fprintf(b, "\tn%d -> n%d;\n", d, n)
		}
	}
	fmt.Fprint(b, "}\n")
	if err := b.Flush(); err != nil {
		return g.errorf("writing DOT: %w", err)
	}
	return nil
}

// maxLine is how many characters of a name or an error a label shows. A box
// that is wider does not fit a screen.
const maxLine = 120

// Within a quoted label, Graphviz gives a meaning to backslash sequences and to
// HTML entities.
var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// label returns a DOT string that shows the given lines as they are.
func label(lines ...string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = labelEscaper.Replace(printable(line))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}

// printable cuts s to maxLine characters, and spells those that cannot be
// printed as Go does.
func printable(s string) string {
	var b strings.Builder
	for range maxLine {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && r != utf8.RuneError {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		if s = s[size:]; s == "" {
			return b.String()
		}
	}
	return b.String() + "…"
}

// round keeps three significant digits of d.
func round(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
