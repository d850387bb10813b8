package workspan

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// A Report is the result of [Measure]. It prints as a short table.
type Report struct {
	_ [0]func()

	Work time.Duration // of all its parts together
	Span time.Duration // of the longest chain of parts that must follow each other

	Workers int    // for which the work was divided
	Parts   int    // how many were timed
	Sites   []Site // where the span's time goes, the longest first; they add up to Span
}

// A Site is a place in the measured code, with its share of the span.
type Site struct {
	_ [0]func()

	Time time.Duration

	// What says where the time lies, seen from the line. "before parallel.For" is the
	// serial code that leads up to that call, from the previous fork or from the start
	// of its callback. "after parallel.For" is the code that follows the call, to the
	// end of its callback. "in parallel.For" is the longest of the call's own parts.
	What string

	Function string // that the line is in, such as "main.render"
	File     string
	Line     int
}

// Parallelism returns the work divided by the span. No number of workers gives a
// greater speed-up. To keep n workers busy, it should be several times n.
func (r Report) Parallelism() float64 {
	if r.Span <= 0 {
		return 1
	}
	return float64(r.Work) / float64(r.Span)
}

// Speedup returns the range in which to expect the speed-up over one worker, given a
// core for each of that many. It is 0 for fewer than 1.
//
// The most is reached if the other parts can all run beside the longest chain, and
// the least if that chain runs alone, as serial steps between loops do.
func (r Report) Speedup(workers int) (least, most float64) {
	if workers < 1 {
		return 0, 0
	}
	n, p := float64(workers), r.Parallelism()
	return n * p / (p - 1 + n), min(n, p) // the time is at most (work - span) / n + span
}

// maxSitesShown keeps the table short.
const maxSitesShown = 6

// String returns the work and the span, the speed-ups to expect on 2, 4, ...
// workers, and the sites that have a hundredth of the span or more.
func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "work %s, span %s, parallelism %s\n", short(r.Work), short(r.Span), figure(r.Parallelism()))
	if r.Parts > 1 && r.Work/time.Duration(r.Parts) < time.Microsecond {
		fmt.Fprintf(&text, "These are rough: the %d parts take less than 1 µs on average.\n", r.Parts)
	}

	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	workers, speedups := "workers", "speed-up"
	for _, n := range r.ladder() {
		least, most := r.Speedup(n)
		workers += "\t" + strconv.Itoa(n)
		if speedups += "\t" + figure(least); figure(most) != figure(least) {
			speedups += "-" + figure(most)
		}
	}
	fmt.Fprintf(table, "\n%s\n%s\n", workers, speedups)

	for i, s := range r.Sites[:min(len(r.Sites), maxSitesShown)] {
		if i == 0 {
			fmt.Fprint(table, "\nspan\tshare\twhere\tline\n")
		} else if s.Time < r.Span/100 {
			break
		}
		fmt.Fprintf(table, "%s\t%.0f%%\t%s\t%s:%d, in %s\n",
			short(s.Time), 100*float64(s.Time)/float64(r.Span), s.What, path.Base(s.File), s.Line, s.Function)
	}
	_ = table.Flush() // a Builder does not fail
	return strings.TrimSuffix(text.String(), "\n")
}

// ladder returns the powers of two below r.Workers, and that number, but at least 2.
func (r Report) ladder() (workers []int) {
	for n := 2; n > 0 && n < r.Workers; n *= 2 {
		workers = append(workers, n)
	}
	return append(workers, max(r.Workers, 2))
}

// figure formats x with two digits, or all that precede the point.
func figure(x float64) string {
	if x < 9.95 {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', 0, 64)
}

// short rounds d to three digits.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
