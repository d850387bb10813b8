package harness

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Metric is something measured in a round. Its value is its column's heading.
type Metric string

// Durations, in nanoseconds.
const (
	Time       Metric = "time"
	Each       Metric = "time each"
	Net        Metric = "net time each" // see [Contestant.Baseline]
	CPU        Metric = "CPU"
	CPUEach    Metric = "CPU each"
	P50        Metric = "p50"
	P95        Metric = "p95"
	P99        Metric = "p99"
	Reply      Metric = "p50 to the reply"
	RoundTrip  Metric = "round trip"
	P50FromDue Metric = "p50 from due"
	P99FromDue Metric = "p99 from due"
)

// Amounts of memory, in bytes.
const (
	Peak     Metric = "peak memory" // the process's highest resident set
	HeapEach Metric = "heap each"
	Heap     Metric = "live heap"
	Growth   Metric = "heap growth"
)

// Plain numbers.
const (
	Allocs   Metric = "allocs each"
	Early    Metric = "early"
	Scrapes  Metric = "scrapes a second"
	Speedup  Metric = "speed-up"
	Steals   Metric = "steals"
	Handoffs Metric = "hand-offs"
	Offered  Metric = "% of forks offered"

	Goroutines Metric = "peak goroutines"
	OneCore    Metric = "% of calls on one core"
	OffShare   Metric = "points off"
	Goodput    Metric = "goodput a second"
	Spared     Metric = "% of the modest tenant served"
	Unserved   Metric = "unserved"
	Started    Metric = "most started at once"

	mallocs Metric = "mallocs" // of a whole round
)

// Values are the measurements of one round.
type Values map[Metric]float64

// IsDuration reports whether m is in nanoseconds.
func (m Metric) IsDuration() bool {
	return slices.Contains([]Metric{Time, Each, Net, CPU, CPUEach, P50, P95, P99, P50FromDue, P99FromDue, Reply, RoundTrip}, m)
}

// MoreIsBetter reports whether m is a gain, where most metrics are costs.
func (m Metric) MoreIsBetter() bool { return m == Speedup || m == Goodput }

// Format writes v with its unit, to three significant digits.
func (m Metric) Format(v float64) string {
	switch {
	case m.IsDuration():
		return scaled(v, 1000, "ns", "µs", "ms", "s")
	case m == Peak, m == HeapEach, m == Heap, m == Growth:
		return scaled(v, 1024, "B", "KiB", "MiB", "GiB")
	default:
		return Number(v)
	}
}

func scaled(v, step float64, units ...string) string {
	for len(units) > 1 && math.Abs(v) >= 999.5 {
		v, units = v/step, units[1:]
	}
	return Number(v) + " " + units[0]
}

// Number writes v to three significant digits, but with at most three decimals
// and with every digit before the point, in groups.
func Number(v float64) string {
	switch abs := math.Abs(v); {
	case abs < 0.0005:
		return "0"
	case abs < 999.5:
		decimals := min(3, 2-int(math.Floor(math.Log10(abs))))
		s := strconv.FormatFloat(v, 'f', decimals, 64)
		if decimals > 0 {
			s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
		}
		return s
	case v < 0:
		return "-" + Number(abs)
	}
	s := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Quantile returns the q-quantile of xs, which must not be empty, by linear
// interpolation between the nearest two.
func Quantile(xs []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(xs))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	lo := sorted[int(whole)]
	hi := sorted[min(int(whole)+1, len(sorted)-1)]
	return lo + part*(hi-lo)
}
