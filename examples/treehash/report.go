package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/pilfer/pilfer/stats"
)

// progressInterval looks live, yet lets a short run finish without a flicker.
const progressInterval = 100 * time.Millisecond

// showProgress keeps a line of counts up to date, if out is a terminal.
func showProgress(out io.Writer, h *hasher) (stop func()) {
	if f, ok := out.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		return func() {}
	}
	return animate(out, h.totals)
}

// animate redraws a line, which never gets shorter, until stop erases it.
func animate(out io.Writer, line func() string) (stop func()) {
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		tick := time.Tick(progressInterval)
		for shown := ""; ; {
			select {
			case <-tick:
				shown = line()
				fmt.Fprint(out, "\r", shown)
			case <-done:
				fmt.Fprint(out, "\r", strings.Repeat(" ", len(shown)), "\r")
				return
			}
		}
	})
	return func() {
		close(done)
		wg.Wait()
	}
}

func (h *hasher) totals() string {
	files, noun := h.files.Load(), "files"
	if files == 1 {
		noun = "file"
	}
	return fmt.Sprintf("%d %s, %.1f MB", files, noun, float64(h.bytes.Load())/1e6)
}

// report tells what h, which has finished, did and how the work was shared.
func report(out io.Writer, dir string, h *hasher, elapsed time.Duration, snap stats.Snapshot) {
	fmt.Fprintf(out, "%s: %s in %s\n", printable(dir), h.totals(), milliseconds(elapsed))
	if h.measureFor > 0 {
		fmt.Fprintln(out, h.workSpan)
	} else {
		reportShares(out, snap)
	}
	for _, path := range slices.Sorted(slices.Values(h.converting)) {
		fmt.Fprintf(out, "treehash: warning: %s asks for conversions, which are not applied: git's id may differ\n", printable(path))
	}
}

func reportShares(out io.Writer, snap stats.Snapshot) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "worker\tcpu\tbusy\tforks\tsteals\t")
	for i, w := range snap.Workers {
		cpu := "any"
		if w.CPU >= 0 {
			cpu = strconv.Itoa(w.CPU)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%d\t\n", i, cpu, milliseconds(w.Busy), w.Forks, w.Steals)
	}
	table.Flush()
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1e3) }

// printable quotes s if it holds anything that a terminal would not show as text.
func printable(s string) string {
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}
