package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// A Headline is a result that a new user sees first: a row of the README's
// table, and a panel of the chart.
type Headline struct {
	Workload string
	Work     string // in a few words
	// Contestants are the chart's bars. The table sets the first against the second.
	Contestants []string
	Why         string // what makes the figure so
}

// Headlines are the kinds of work that users will meet, each against the best plain Go. The worst loss is added to them.
var Headlines = []Headline{
	{
		"tasks/grouptree", "A tree of groups",
		[]string{"pilfer errgroup", "errgroup", "pilfer Group"},
		"errgroup starts a goroutine for each member; pilfer reuses a few",
	},
	{
		"tasks/sleeps", "A group whose members sleep",
		[]string{"pilfer errgroup", "errgroup", "pilfer Group"},
		"A member that blocks needs a goroutine of its own either way",
	},
	{
		"real/packages", "`go/packages` loading the standard library",
		[]string{"pilfer errgroup", "errgroup"},
		"Its members take milliseconds, so the cost of starting one hardly shows",
	},
	{
		"loops/blur-256-by-1", "A library's loop over the rows of an image",
		[]string{"pilfer ForWith", "hand-written goroutines", "serial"},
		"Equal rows are easy to divide by hand",
	},
	{
		"queens", "A search that forks at every node, with `Split`",
		[]string{"pilfer Split", "goroutines, tuned cut-off", "Rayon", "oneTBB", "ForkJoinPool"},
		"The peer stops forking at a depth that was tuned for this input and machine; `Split` needs no tuning",
	},
	{
		"sort/by-key", "Sorting pairs by a key, with `SortBy`",
		[]string{"pilfer SortBy", "goroutines that sort and merge", "slices.SortFunc"},
		"Both use every core, but a radix sort does not compare",
	},
	{
		"tasks/requests", "Requests of 50 µs, submitted and awaited",
		[]string{"pilfer", "semaphore", "channel pool"},
		"The semaphore works in place; a pool hands each request over and back",
	},
	{
		"service/overload/2", "Requests answered in time, at twice the capacity",
		[]string{"pilfer", "semaphores that shed"},
		"Both give each tenant a share, and refuse what has waited too long",
	},
	{
		"neighbour", "An echo server's median reply, in a busy process",
		[]string{"pilfer Split", "goroutines and a spare P", "pilfer Go"},
		"A spare P always watches the sockets; pilfer's workers pause so that Go can",
	},
}

// lossReason explains the losses that may be the worst, and is "" for any other.
func lossReason(w *harness.Workload) string {
	switch w.Name {
	case "loops/small", "loops/do":
		return "The loop is too short to share, so all that pilfer adds is cost"
	case "latency/idle/1", "latency/load90/8":
		return "A channel hands the task straight to a sleeping goroutine"
	case "loops/findany", "loops/findnone":
		return "Go allocates the closure for each `FindAny`, and here a node is a few instructions"
	case "fib", "skynet", "queens":
		return "Below its tuned cut-off, the peer does not fork at all"
	default:
		return ""
	}
}

// A feature is a headline and what was measured of it.
type feature struct {
	Headline
	duel
	worst bool
}

// features returns the headlines that have been measured, and then the worst loss.
func (r *Report) features() (all []feature) {
	for _, h := range Headlines {
		for w, record := range r.measured {
			d := duel{w, record.Entry(h.Contestants[0]), record.Entry(h.Contestants[1])}
			if w.Name == h.Workload && d.own.Series != nil && d.rival.Series != nil {
				all = append(all, feature{h, d, false})
			}
		}
	}
	// The table is one of times, and a ratio of anything else would mislead.
	timed := slices.DeleteFunc(r.standings(), func(d duel) bool { return !d.metric().IsDuration() })
	if len(timed) == 0 {
		return all
	}
	d := slices.MaxFunc(timed, byLoss)
	w := d.workload
	return append(all, feature{Headline{
		Workload:    w.Name,
		Work:        "The worst loss. " + title(w, r.Records[w.Name].Result),
		Contestants: []string{d.own.Name, d.rival.Name},
		Why:         cmp.Or(lossReason(w), "See "+link(w, "docs/results.md")),
	}, d, true})
}

func (r *Report) writeHeadlines(out io.Writer) {
	t := newTable(3, "Work", "Peer", "What makes it so", "Time ÷ the peer's")
	features := r.features()
	for _, f := range features {
		t.add(f.Work, f.rival.Name, f.Why, harness.Number(f.loss()))
	}
	t.markdown(out)
	fmt.Fprint(out, strings.Join(r.sources(func(w *harness.Workload) bool {
		return slices.ContainsFunc(features, func(f feature) bool { return f.workload == w })
	}), ""))
}
