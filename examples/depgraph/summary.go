package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pilfer/pilfer/runtime/graph"
)

func summarize(w io.Writer, pkgs []*pkg, report *graph.Report) error {
	outcomes := make(map[graph.Outcome]int)
	took := make(map[string]time.Duration)
	var work time.Duration
	for r := range report.Results() {
		outcomes[r.Outcome]++
		took[r.Name] = r.Duration
		work += r.Duration
	}
	chain, length := longestChain(pkgs, took)

	var text strings.Builder
	fmt.Fprintf(&text, "%d packages: %d checked, %d failed, %d skipped\n",
		len(pkgs), outcomes[graph.Succeeded], outcomes[graph.Failed], outcomes[graph.Skipped])
	fmt.Fprintf(&text, "%s in all, for %s in the nodes; the longest chain of imports takes %s:\n",
		millis(report.Duration()), millis(work), millis(length))
	for _, path := range chain {
		fmt.Fprintf(&text, "%12s  %s\n", millis(took[path]), path)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// longestChain returns the critical path: the packages, each imported by the
// next, that would hold up a run with any number of workers. It relies on pkgs
// having imports first.
func longestChain(pkgs []*pkg, took map[string]time.Duration) (chain []string, length time.Duration) {
	end := make(map[string]time.Duration) // if each package started as early as it could
	before := make(map[string]string)     // the import that would end last
	var last string
	for _, p := range pkgs {
		path := p.ImportPath
		for _, imported := range p.Imports {
			if end[imported] >= end[path] {
				end[path], before[path] = end[imported], imported
			}
		}
		if end[path] += took[path]; end[path] > length {
			last, length = path, end[path]
		}
	}
	for path := last; path != ""; path = before[path] {
		chain = append(chain, path)
	}
	slices.Reverse(chain)
	return chain, length
}
