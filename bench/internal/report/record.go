// Package report turns results into tables and charts, for the terminal and
// for the documentation.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/pilfer/pilfer/bench/internal/harness"
)

// A Record is a workload's result and the circumstances of its measurement.
// That of a workload that failed has no entries.
type Record struct {
	Workload string `json:"workload"`
	Command  string `json:"command"`
	Machine  string `json:"machine"`
	Date     string `json:"date"`
	harness.Result
}

// A Report is a list of workloads, and records for those that have been run.
type Report struct {
	Workloads []*harness.Workload
	Records   map[string]Record // by workload
}

// New returns a report without records.
func New(workloads []*harness.Workload) *Report {
	return &Report{Workloads: workloads, Records: make(map[string]Record)}
}

// measured yields the workloads that have results, in order.
func (r *Report) measured(yield func(*harness.Workload, Record) bool) {
	for _, w := range r.Workloads {
		if record := r.Records[w.Name]; len(record.Entries) > 0 && !yield(w, record) {
			return
		}
	}
}

// Load adds the records in a file, which need not exist, for the workloads
// that have none yet.
func (r *Report) Load(path string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range bytes.Lines(text) {
		var record Record
		if err := json.Unmarshal(line, &record); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if _, ok := r.Records[record.Workload]; !ok {
			r.Records[record.Workload] = record
		}
	}
	return nil
}

// Save writes the records to a file, one line of JSON for each.
func (r *Report) Save(path string) error {
	var text bytes.Buffer
	for _, record := range r.measured {
		if err := json.NewEncoder(&text).Encode(record); err != nil {
			return fmt.Errorf("%s: %w", record.Workload, err)
		}
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

// Machine describes this machine.
func Machine() string {
	description := fmt.Sprintf("%d CPUs, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	for line := range strings.Lines(string(cpuinfo)) {
		if key, model, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(model) + ", " + description
		}
	}
	return description
}
