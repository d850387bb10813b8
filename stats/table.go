package stats

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// String lays the snapshot out as tables, for people. The layout may change;
// programs should read the fields or the JSON.
func (s Snapshot) String() string {
	var b strings.Builder
	s.writeSummary(&b)
	for _, write := range []func(io.Writer){
		s.writeQueues, s.writeUse, s.writeLevels, s.writeRunning, s.writeTenants, s.writeLatencies, s.writeWorkers,
	} {
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		write(table)
		table.Flush()
		if strings.Count(text.String(), "\n") > 1 { // more than its headings
			b.WriteString("\n" + text.String())
		}
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (s Snapshot) writeSummary(w io.Writer) {
	state := "running"
	switch {
	case s.Closing:
		state = "closing"
	case s.Paused:
		state = "paused"
	}
	fmt.Fprintf(w, "runtime %q: %s, up %v\n", s.Name, state, brief(s.Uptime))
	fmt.Fprintf(w, "workers: %d active, %d idle, %d suspended%s\n", s.ActiveWorkers, s.IdleWorkers, s.SuspendedWorkers,
		ifAny(s.BlockedWorkers, "of them blocked"))
	fmt.Fprintf(w, "waiting: %d queued, %d deferred, %d timers%s%s\n", s.Depth, s.Deferred, s.PendingTimers,
		ifAny(s.InLine, "in line"), ifAny(s.Producers, "producers"))
	fmt.Fprintf(w, "trouble: %d retried, %d panicked, %d dropped%s%s\n", s.Retried, s.Panicked, s.Dropped,
		ifAny(s.Shed, "shed"), ifAny(s.Expired, "expired"))
}

// ifAny returns one more item for a line of the summary, unless n is zero.
func ifAny[N int | uint64](n N, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, what)
}

func (s Snapshot) writeQueues(w io.Writer) {
	row(w, "queue", "state", "depth", "peak", "submitted", "completed", "failed", "canceled", "timed out", "rejected")
	for _, q := range s.Queues {
		state := "open"
		switch {
		case q.Paused:
			state = "paused"
		case q.Full:
			state = "full"
		}
		row(w, cell(q.Name), state, q.Depth, q.PeakDepth, q.Submitted, q.Completed, q.Failed, q.Canceled, q.TimedOut, q.Rejected)
	}
	if len(s.Queues) != 1 {
		row(w, "all", "", s.Depth, s.PeakDepth, s.Submitted, s.Completed, s.Failed, s.Canceled, s.TimedOut, s.Rejected)
	}
}

func (s Snapshot) writeUse(w io.Writer) {
	row(w, "queue", "time used", "oldest task", "dropped", "shed", "expired")
	for _, q := range s.Queues {
		if q.Time > 0 || q.Oldest > 0 || q.Dropped+q.Shed+q.Expired > 0 {
			row(w, cell(q.Name), brief(q.Time), brief(q.Oldest), q.Dropped, q.Shed, q.Expired)
		}
	}
}

// writeLevels lists the priorities whose room is in use.
func (s Snapshot) writeLevels(w io.Writer) {
	row(w, "queue", "priority", "state", "size", "queued", "suspended", "producers")
	for _, q := range s.Queues {
		size := "-"
		if q.Size > 0 {
			size = strconv.Itoa(q.Size)
		}
		for _, l := range q.Levels {
			state := "open"
			if l.Full {
				state = "full"
			}
			if l.Full || l.Queued+l.Suspended+l.Producers > 0 {
				row(w, cell(q.Name), l.Priority, state, size, l.Queued, l.Suspended, l.Producers)
			}
		}
	}
}

// printedTasks keeps the whole to about one screen.
const printedTasks = 10

func (s Snapshot) writeRunning(w io.Writer) {
	row(w, "oldest tasks", "id", "queue", "tenant", "state", "age")
	for _, t := range s.Running[:min(len(s.Running), printedTasks)] {
		id, state := "-", "running"
		if t.ID != 0 {
			id = strconv.FormatUint(t.ID, 10)
		}
		if t.Suspended {
			state = "suspended"
		}
		row(w, optionalCell(t.Name), id, cell(t.Queue), optionalCell(t.Tenant), state, brief(t.Age))
	}
}

func (s Snapshot) writeTenants(w io.Writer) {
	row(w, "tenant", "queue", "state", "weight", "queued", "submitted", "rejected", "refused by", "shed", "canceled", "time used")
	for _, t := range s.Tenants {
		state := "open"
		if t.Full {
			state = "full"
		}
		row(w, cell(t.Name), cell(t.Queue), state, t.Weight, t.Queued, t.Submitted, t.Rejected, optionalCell(t.RefusedBy), t.Shed, t.Canceled, brief(t.Time))
	}
}

func (s Snapshot) writeLatencies(w io.Writer) {
	row(w, "queue", "time", "mean", "p50", "p90", "p99", "p99.9")
	both := func(queue string, wait, run Histogram) {
		writeLatency(w, queue, "waiting", wait)
		writeLatency(w, queue, "running", run)
	}
	for _, q := range s.Queues {
		both(cell(q.Name), q.QueueWait, q.RunTime)
	}
	if len(s.Queues) != 1 {
		both("all", s.QueueWait, s.RunTime)
	}
}

func writeLatency(w io.Writer, queue, what string, h Histogram) {
	if h.Count == 0 {
		row(w, queue, what, "-", "-", "-", "-", "-")
		return
	}
	at := func(q float64) time.Duration { return brief(h.Quantile(q)) }
	row(w, queue, what, brief(h.Mean()), at(0.5), at(0.9), at(0.99), at(0.999))
}

func (s Snapshot) writeWorkers(w io.Writer) {
	row(w, "worker", "state", "cpu", "tasks", "forks", "steals", "failed steals", "parks", "busy")
	for i, k := range s.Workers {
		state, cpu := "idle", "-"
		switch {
		case k.Retired:
			state = "retired"
		case k.Active:
			state = "active"
		}
		if k.CPU >= 0 {
			cpu = strconv.Itoa(k.CPU)
		}
		row(w, i, state, cpu, k.Tasks, k.Forks, k.Steals, k.FailedSteals, k.Parks, brief(k.Busy))
	}
	row(w, "all", "", "", "", s.Forks, s.Steals, s.FailedSteals, s.Parks, brief(s.Busy))
}

func row(w io.Writer, cells ...any) {
	for _, c := range cells {
		fmt.Fprint(w, c, "\t")
	}
	fmt.Fprintln(w)
}

// cell quotes a name that could otherwise break the table, drive the terminal or
// pass for the row of totals or for no name.
func cell(name string) string {
	if quoted := strconv.Quote(name); name == "" || name == "all" || name == "-" || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

// optionalCell is cell for a name that need not be set.
func optionalCell(name string) string {
	if name == "" {
		return "-"
	}
	return cell(name)
}

// brief rounds d to three significant digits, or to seconds if that is finer.
func brief(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit)
}
