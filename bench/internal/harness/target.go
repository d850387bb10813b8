package harness

import (
	"fmt"
	"slices"
	"strings"
)

// A Quantity is a number worked out from a [Result].
type Quantity struct {
	metric Metric
	of     string
	op     string // "", "÷", "−" or "max"
	others []string
	worst  bool // of the rounds, in place of the medians
}

// Value is a contestant's metric.
func Value(m Metric, of string) Quantity { return Quantity{metric: m, of: of} }

// Ratio is a contestant's metric divided by the least among others.
func Ratio(m Metric, of string, others ...string) Quantity {
	return Quantity{metric: m, of: of, op: "÷", others: others}
}

// Excess is a contestant's metric less another's.
func Excess(m Metric, of, other string) Quantity {
	return Quantity{metric: m, of: of, op: "−", others: []string{other}}
}

// Highest is the greatest of several contestants' values.
func Highest(m Metric, of ...string) Quantity {
	return Quantity{metric: m, of: of[0], op: "max", others: of[1:]}
}

// InWorstRound returns q as the greatest value that it has in any one round.
func (q Quantity) InWorstRound() Quantity {
	q.worst = true
	return q
}

// Contestants returns the names that q refers to.
func (q Quantity) Contestants() []string { return append([]string{q.of}, q.others...) }

func (q Quantity) String() string {
	metric := string(q.metric)
	if q.worst {
		metric += ", worst round"
	}
	switch {
	case len(q.others) == 0:
		return fmt.Sprintf("%s: %s", metric, q.of)
	case q.op == "max":
		return fmt.Sprintf("%s: highest of %d rows", metric, len(q.others)+1)
	case len(q.others) == 1:
		return fmt.Sprintf("%s: %s %s %s", metric, q.of, q.op, q.others[0])
	default:
		return fmt.Sprintf("%s: %s %s best of (%s)", metric, q.of, q.op, strings.Join(q.others, "; "))
	}
}

func (q Quantity) eval(r Result) (float64, bool) {
	if !q.worst {
		return q.combine(func(name string) (float64, bool) { return r.Entry(name).Value(q.metric) })
	}
	var rounds []float64
	for {
		v, ok := q.combine(func(name string) (float64, bool) {
			if xs := r.Entry(name).Series[q.metric]; len(rounds) < len(xs) {
				return xs[len(rounds)], true
			}
			return 0, false
		})
		switch {
		case ok:
			rounds = append(rounds, v)
		case len(rounds) == 0:
			return 0, false
		default:
			return slices.Max(rounds), true
		}
	}
}

// combine works q out from one value for each of its contestants.
func (q Quantity) combine(valueOf func(contestant string) (float64, bool)) (float64, bool) {
	var values []float64
	for _, name := range q.Contestants() {
		v, ok := valueOf(name)
		if !ok {
			return 0, false
		}
		values = append(values, v)
	}
	switch q.op {
	case "÷":
		return values[0] / slices.Min(values[1:]), true
	case "−":
		return values[0] - values[1], true
	default:
		return slices.Max(values), true
	}
}

func (q Quantity) format(v float64) string {
	if q.op == "÷" {
		return Number(v) + " ×"
	}
	return q.metric.Format(v)
}

// A Target is a bound on a [Quantity].
type Target struct {
	Quantity
	// Stretch marks a target that goes beyond what is required.
	Stretch bool

	relation string // "≤", "<" or "≥"
	bound    float64
}

// AtMost returns the target q ≤ bound.
func (q Quantity) AtMost(bound float64) Target {
	return Target{Quantity: q, relation: "≤", bound: bound}
}

// Below returns the target q < bound.
func (q Quantity) Below(bound float64) Target {
	return Target{Quantity: q, relation: "<", bound: bound}
}

// AtLeast returns the target q ≥ bound.
func (q Quantity) AtLeast(bound float64) Target {
	return Target{Quantity: q, relation: "≥", bound: bound}
}

// AsStretch returns t marked as a stretch.
func (t Target) AsStretch() Target {
	t.Stretch = true
	return t
}

// Bound returns the bound in words, such as "≤ 0.6 ×".
func (t Target) Bound() string { return t.relation + " " + t.format(t.bound) }

// A Verdict says how a target fared.
type Verdict string

// The verdicts.
const (
	Met        Verdict = "met"
	Missed     Verdict = "missed"
	Unmeasured Verdict = "not measured"
)

// Check returns the verdict on r and the measured quantity in words.
func (t Target) Check(r Result) (Verdict, string) {
	v, ok := t.eval(r)
	switch {
	case !ok:
		return Unmeasured, ""
	case t.relation == "≤" && v <= t.bound, t.relation == "<" && v < t.bound, t.relation == "≥" && v >= t.bound:
		return Met, t.format(v)
	default:
		return Missed, t.format(v)
	}
}
