package harness

import "slices"

// A Result holds what one run of one workload measured.
type Result struct {
	Size    int     `json:"size"`
	Workers int     `json:"workers"`
	Entries []Entry `json:"entries"`
}

// An Entry is one contestant's part of a [Result].
type Entry struct {
	Name    string `json:"name"`
	Skipped string `json:"skipped,omitempty"` // why there are no rounds
	Setting int    `json:"setting,omitempty"` // chosen by tuning
	// Series holds a value for each round, except for Peak, which has one.
	Series map[Metric][]float64 `json:"series,omitempty"`
}

// Entry returns the named contestant's entry, which is empty if it did not run.
func (r Result) Entry(name string) Entry {
	if i := slices.IndexFunc(r.Entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return r.Entries[i]
	}
	return Entry{Name: name}
}

// Value returns the median of the rounds, and whether m was measured. For
// [Early] and [Unserved] it returns the worst round, since one is one too many.
func (e Entry) Value(m Metric) (float64, bool) {
	xs := e.Series[m]
	switch {
	case len(xs) == 0:
		return 0, false
	case m == Early, m == Unserved:
		return slices.Max(xs), true
	default:
		return Quantile(xs, 0.5), true
	}
}

// Spread returns half the interquartile range as a fraction of the median, and
// whether there is such a thing.
func (e Entry) Spread(m Metric) (float64, bool) {
	xs := e.Series[m]
	median, _ := e.Value(m)
	if len(xs) < 2 || median <= 0 {
		return 0, false
	}
	return (Quantile(xs, 0.75) - Quantile(xs, 0.25)) / 2 / median, true
}

// addNet works out [Net] for each of w's contestants whose baseline has run.
func (r Result) addNet(w *Workload) {
	for i, c := range w.Contestants {
		if serial, ok := r.Entry(c.Baseline).Value(Each); ok {
			e := &r.Entries[i]
			for _, each := range e.Series[Each] {
				e.add(Values{Net: each - serial/float64(r.Workers)})
			}
		}
	}
}

func (e *Entry) add(values Values) {
	if e.Series == nil {
		e.Series = make(map[Metric][]float64)
	}
	for m, v := range values {
		e.Series[m] = append(e.Series[m], v)
	}
}
