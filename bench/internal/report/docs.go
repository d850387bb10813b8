package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The generated parts of the page lie between markers. A part is named after a
// group of workloads, or is one of the two summaries.
const (
	openMarker  = "<!-- bench:%s -->\n"
	closeMarker = "<!-- /bench -->"
)

// WriteDocs rewrites the generated parts of dir/performance.md, and the charts
// in dir/img. It leaves alone whatever it has no records for.
func (r *Report) WriteDocs(dir string) error {
	path := filepath.Join(dir, "performance.md")
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(text)
	for name, part := range r.parts() {
		if page, err = splice(page, name, part.String()); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := r.writeCharts(filepath.Join(dir, "img")); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(page), 0o644)
}

func splice(page, name, part string) (string, error) {
	open := fmt.Sprintf(openMarker, name)
	before, rest, _ := strings.Cut(page, open)
	old, after, ok := strings.Cut(rest, closeMarker)
	if !ok || strings.Contains(old, "<!-- bench:") {
		return "", fmt.Errorf("no pair of markers %q and %q", strings.TrimSpace(open), closeMarker)
	}
	return before + open + "\n" + part + closeMarker + after, nil
}

func (r *Report) parts() map[string]*strings.Builder {
	parts := make(map[string]*strings.Builder)
	part := func(name string) *strings.Builder {
		if parts[name] == nil {
			parts[name] = new(strings.Builder)
		}
		return parts[name]
	}

	sources := make(map[string][]string) // by group
	for w, record := range r.measured {
		group := w.Group()
		source := fmt.Sprintf("<sub>`%s`, %s; %s; GOMAXPROCS %d.</sub>\n\n", record.Command, record.Date, record.Machine, record.Workers)
		if !slices.Contains(sources[group], source) {
			sources[group] = append(sources[group], source)
		}
		if group != curveGroup {
			fmt.Fprintf(part(group), "**%s** (`%s`)\n\n", title(w, record.Result), w.Name)
			resultTable(w, record.Result).markdown(part(group))
			targetTable(w, record.Result).markdown(part(group))
		}
	}
	if t := r.curveTable(); !t.empty() {
		t.markdown(part(curveGroup))
	}
	for group, lines := range sources {
		part(group).WriteString(strings.Join(lines, ""))
	}

	tally, open := r.openTargets()
	fmt.Fprintf(part("targets"), "%s\n\n", tally)
	open.markdown(part("targets"))
	r.standings().markdown(part("standings"))
	return parts
}
