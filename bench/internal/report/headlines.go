package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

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

// Headlines are the kinds of work that users will meet. The worst loss is added to them.
var Headlines = []Headline{
	{
		"tasks/grouptree", "A tree of groups",
		[]string{"pilfer", "errgroup"},
		"errgroup starts a goroutine for each member; pilfer reuses a few",
	},
	{
		"tasks/requests", "Requests of 50 µs, submitted and awaited",
		[]string{"pilfer", "semaphore", "channel pool"},
		"The semaphore works in place; a pool hands each request over and back",
	},
	{
		"fib", "A fork with `Split`, in fib",
		[]string{"pilfer Split", "Rayon", "pilfer Join", "oneTBB", "ForkJoinPool"},
		"`Split` runs most forks in place; Rayon offers every one to thieves",
	},
	{
		"fib", "A fork with `Join`, in fib",
		[]string{"pilfer Join", "Rayon"},
		"Go allocates the closure; Rust keeps it on the stack",
	},
	{
		"sort/by-key", "Sorting pairs by a key, with `SortBy`",
		[]string{"pilfer SortBy", "slices.SortFunc"},
		"A radix sort on every core, against a comparison sort on one",
	},
	{
		"neighbour", "An echo server's median reply, in a busy process",
		[]string{"pilfer Split", "goroutines that call Gosched", "pilfer Go", "busy goroutines"},
		"Workers pause so that Go polls the sockets; `Gosched` does not make it",
	},
}

// lossReason explains the losses that may be the worst, and is "" for any other.
func lossReason(w *harness.Workload) string {
	switch w.Name {
	case "loops/small":
		return "`For` pays an atomic operation for each item, and here an item is one addition"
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
			d := duel{w, record, record.Entry(h.Contestants[0]), record.Entry(h.Contestants[1])}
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
		Work:        "The worst loss. " + title(w, d.record.Result),
		Contestants: []string{d.own.Name, d.rival.Name},
		Why:         cmp.Or(lossReason(w), fmt.Sprintf("See [%s](docs/results.md#%s)", w.Name, w.Group())),
	}, d, true})
}

func (r *Report) writeHeadlines(out io.Writer) {
	t := newTable(3, "Work", "Peer", "What makes it so", "Time ÷ the peer's")
	var sources []string
	for _, f := range r.features() {
		t.add(f.Work, f.rival.Name, f.Why, harness.Number(f.loss()))
		if source := f.record.source(); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	t.markdown(out)
	for _, source := range sources {
		fmt.Fprint(out, source)
	}
}
