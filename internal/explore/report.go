package explore

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
)

// The environment variables that [Check] obeys.
const (
	// ScheduleEnv holds one schedule to replay in place of the search.
	ScheduleEnv = "PILFER_SCHEDULE"
	// PreemptionsEnv holds a bound to use in place of the model's own.
	PreemptionsEnv = "PILFER_PREEMPTIONS"
)

// traceTail is how many steps a Failure shows: all of most schedules, and enough
// of a livelock to see its loop.
const traceTail = 400

// A Failure is a schedule that went wrong.
type Failure struct {
	// Message says what went wrong.
	Message string
	// Schedule is the argument for [Replay]. It lists who had each turn, as
	// "thread x turns".
	Schedule string
	// Trace has a line for each of the last steps.
	Trace []string
}

// TB is the part of [testing.TB] that Check needs.
type TB interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Check explores model, or replays the schedule in [ScheduleEnv] if that is set,
// and fails the test if a schedule fails.
func Check(t TB, opts Options, model func()) {
	t.Helper()
	if bound := os.Getenv(PreemptionsEnv); bound != "" {
		n, err := strconv.ParseUint(bound, 10, 8)
		if err != nil {
			t.Fatalf("explore: %s: %v", PreemptionsEnv, err)
		}
		opts.Preemptions = int(n)
	}
	var failure *Failure
	if schedule := os.Getenv(ScheduleEnv); schedule != "" {
		var err error
		if failure, err = Replay(opts, schedule, model); err != nil {
			t.Fatalf("%v", err)
		}
	} else {
		result := Run(opts, model)
		t.Logf("%d schedules with up to %d preemptions", result.Schedules, opts.Preemptions)
		failure = result.Failure
	}
	if failure != nil {
		t.Fatalf("\n%s\n\n%s\n\nreplay: %s=%s go test -tags pilfer_explore -run %q",
			strings.Join(failure.Trace, "\n"), failure.Message, ScheduleEnv, failure.Schedule,
			"^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	}
}

// Replay runs model once under the schedule of a Failure, and returns how that
// failed, or nil.
func Replay(opts Options, schedule string, model func()) (*Failure, error) {
	s := newSearch(opts, model)
	defer s.close()
	moves, err := parseSchedule(schedule, s.opts.MaxSteps)
	if err != nil {
		return nil, err
	}
	return s.replay(moves), nil
}

func (s *search) replay(moves []move) *Failure {
	x := &execution{search: s}
	s.drive(func() bool {
		if x.trace != nil {
			return false
		}
		x.reset(moves, 0)
		x.coasting, x.trace = true, new(trace)
		return true
	})
	if x.failure == "" {
		return nil
	}
	return &Failure{x.failure, formatSchedule(moves), (*x.trace)[max(0, len(*x.trace)-traceTail):]}
}

// explain runs the failed x again with a trace, which is too slow to keep always.
func (s *search) explain(x *execution) *Failure {
	moves := x.moves[:x.forced]
	if failure := s.replay(moves); failure != nil {
		return failure
	}
	return &Failure{Message: x.failure + "\n(the failure did not repeat)", Schedule: formatSchedule(moves)}
}

type trace []string

func (tr *trace) add(t *thread) {
	*tr = append(*tr, fmt.Sprintf("thread %d  %-16s%s", t.id, t.op, t.site))
}

// callSite describes the innermost caller outside the explorer and prim.
func callSite() string {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		f, more := frames.Next()
		dir := path.Base(path.Dir(f.File))
		if !more || dir != "explore" && dir != "prim" || strings.HasSuffix(f.File, "_test.go") {
			return fmt.Sprintf("%s:%d %s", path.Base(f.File), f.Line, path.Base(f.Function))
		}
	}
}

func formatSchedule(moves []move) string {
	var runs []string
	for start, end := 0, 0; start < len(moves); start = end {
		for end < len(moves) && moves[end].pick == moves[start].pick {
			end++
		}
		runs = append(runs, fmt.Sprintf("%dx%d", moves[start].pick, end-start))
	}
	if runs == nil {
		return "0x0"
	}
	return strings.Join(runs, ",")
}

func parseSchedule(schedule string, maxSteps int) ([]move, error) {
	var moves []move
	for run := range strings.SplitSeq(schedule, ",") {
		before, after, _ := strings.Cut(run, "x")
		pick, pickErr := strconv.ParseUint(before, 10, 8)
		turns, turnsErr := strconv.Atoi(after)
		if pickErr != nil || turnsErr != nil || turns < 0 {
			return nil, fmt.Errorf("explore: %q in the schedule is not like 1x20", run)
		}
		if turns > maxSteps-len(moves) {
			return nil, fmt.Errorf("explore: the schedule is longer than %d steps", maxSteps)
		}
		for range turns {
			moves = append(moves, move{pick: uint8(pick)})
		}
	}
	return moves, nil
}
