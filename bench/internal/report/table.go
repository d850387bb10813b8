package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A table is a heading row and the rows below it. The first labels columns hold
// words, and the others figures.
type table struct {
	labels int
	rows   [][]string
}

func newTable(labels int, headings ...string) *table {
	return &table{labels: labels, rows: [][]string{headings}}
}

func (t *table) add(cells ...string) {
	t.rows = append(t.rows, append(cells, make([]string, len(t.rows[0])-len(cells))...))
}

func (t *table) empty() bool { return len(t.rows) == 1 }

// markdown writes the table, unless it is empty, and a blank line.
func (t *table) markdown(w io.Writer) {
	if t.empty() {
		return
	}
	for i, row := range t.rows {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(w, "|%s%s\n", strings.Repeat("---|", t.labels), strings.Repeat("--:|", len(row)-t.labels))
		}
	}
	fmt.Fprintln(w)
}

// text is markdown for a terminal.
func (t *table) text(w io.Writer) {
	if t.empty() {
		return
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintf(columns, "  %s\n", strings.ReplaceAll(strings.Join(row, "\t"), "**", ""))
	}
	columns.Flush()
	fmt.Fprintln(w)
}
