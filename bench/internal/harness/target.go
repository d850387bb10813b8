package harness

import (
	"fmt"
	"math"
	"strings"
)

// A Quantity is a number worked out from a [Result].
type Quantity struct {
	metric Metric
	of     string
	op     string // "", "÷" or "−"
	others []string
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

// Contestants returns the names that q refers to.
func (q Quantity) Contestants() []string { return append([]string{q.of}, q.others...) }

func (q Quantity) String() string {
	switch len(q.others) {
	case 0:
		return fmt.Sprintf("%s: %s", q.metric, q.of)
	case 1:
		return fmt.Sprintf("%s: %s %s %s", q.metric, q.of, q.op, q.others[0])
	default:
		return fmt.Sprintf("%s: %s %s best of (%s)", q.metric, q.of, q.op, strings.Join(q.others, "; "))
	}
}

func (q Quantity) eval(r Result) (float64, bool) {
	v, ok := r.Entry(q.of).Value(q.metric)
	best := math.Inf(1)
	for _, name := range q.others {
		other, measured := r.Entry(name).Value(q.metric)
		best, ok = min(best, other), ok && measured
	}
	switch q.op {
	case "÷":
		v /= best
	case "−":
		v -= best
	}
	return v, ok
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
