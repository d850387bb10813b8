package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/workspan"
)

// Both sides run by a clock of their own, so the machine's load changes neither.
func TestSimulatedSpeedupsLieInThePredictedRange(t *testing.T) {
	const node = time.Millisecond
	for _, tree := range trees() {
		var r workspan.Report
		synctest.Test(t, func(*testing.T) {
			r = workspan.Measure(workers, func(w *runtime.Worker) { tree.run(w, func() { time.Sleep(node) }) })
		})
		for i, speedup := range tree.speedups(node) {
			least, most := r.Speedup(simulatedWorkers[i])
			assert.GreaterOrEqual(t, speedup, 0.95*least, "%s on %d", tree.name, simulatedWorkers[i])
			assert.LessOrEqual(t, speedup, 1.001*most, "%s on %d", tree.name, simulatedWorkers[i])
		}
	}
}

func TestEveryRowIsPrinted(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(options{items: 20_000, tries: 1}, &out))
	for _, a := range algorithms() {
		assert.Regexp(t, "`"+a.name+"` +"+a.input, out.String())
	}
	for _, p := range programs() {
		assert.Contains(t, out.String(), p.name)
	}
	for _, tree := range trees() {
		assert.Contains(t, out.String(), tree.name)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]options{
		"-run: error parsing":          {run: "(", items: 1, tries: 1},
		"must both be at least 1":      {tries: 1},
		"cannot be combined with -run": {run: "Sort", items: 1, tries: 1, write: true},
		`no row matches "nothing"`:     {run: "nothing", items: 1, tries: 1},
	} {
		assert.ErrorContains(t, run(o, new(strings.Builder)), want)
	}
}
