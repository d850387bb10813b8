package task_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/spec"
	"github.com/pilfer/pilfer/task"
)

func sum(opts ...task.Option) (s spec.Spec, err error) {
	for _, o := range opts {
		err = errors.Join(err, s.Apply(spec.Option(o)))
	}
	return s, err
}

func TestOptionsAddUpAndTheLaterWins(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		opts []task.Option
		want spec.Spec
	}{
		"zero":             {[]task.Option{{}, task.After()}, spec.Spec{}},
		"name":             {[]task.Option{task.WithName("a"), task.WithName("b")}, spec.Spec{Name: "b"}},
		"priority":         {[]task.Option{task.WithPriority(task.High), task.WithPriority(task.Low)}, spec.Spec{Priority: -1}},
		"negative wait":    {[]task.Option{task.WithMaxWait(-1)}, spec.Spec{HasMaxWait: true}},
		"delay then start": {[]task.Option{task.WithDelay(1), task.WithStartTime(noon)}, spec.Spec{Start: noon}},
		"start then delay": {[]task.Option{task.WithStartTime(noon), task.WithDelay(1)}, spec.Spec{Delay: 1}},
		"period, timeout":  {[]task.Option{task.WithPeriod(2), task.WithTimeout(3)}, spec.Spec{Period: 2, Timeout: 3}},
		"default cap": {
			[]task.Option{task.WithRetry(task.Retry{Attempts: 2, Jitter: 1, Demote: true})},
			spec.Spec{Retry: &spec.Retry{Attempts: 2, MaxBackoff: time.Minute, Jitter: 1, Demote: true}},
		},
		"backoff above it": {
			[]task.Option{task.WithRetry(task.Retry{Attempts: 2, Backoff: time.Hour})},
			spec.Spec{Retry: &spec.Retry{Attempts: 2, Backoff: time.Hour, MaxBackoff: time.Hour}},
		},
	} {
		got, err := sum(c.opts...)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestSenselessOptionNamesItselfAndTheCause(t *testing.T) {
	for want, option := range map[string]task.Option{
		"WithPriority: unknown priority 3":  task.WithPriority(task.Immediate + 1),
		"WithPriority: unknown priority -2": task.WithPriority(task.Low - 1),
		"WithPeriod: 0s is not positive":    task.WithPeriod(0),
		"WithPeriod: -1s is not positive":   task.WithPeriod(-time.Second),
		"WithTimeout: 0s is not positive":   task.WithTimeout(0),
		"WithTimeout: -1s is not positive":  task.WithTimeout(-time.Second),
		"WithRetry: field Attempts is 0":    task.WithRetry(task.Retry{}),
		"WithRetry: field Attempts is -1":   task.WithRetry(task.Retry{Attempts: -1}),
		"WithRetry: field Backoff is -1ns":  task.WithRetry(task.Retry{Attempts: 1, Backoff: -1}),
		"WithRetry: field MaxBackoff is 1n": task.WithRetry(task.Retry{Attempts: 1, Backoff: 2, MaxBackoff: 1}),
		"WithRetry: field MaxBackoff is -1": task.WithRetry(task.Retry{Attempts: 1, MaxBackoff: -1}),
		"WithRetry: field Jitter is -0.1":   task.WithRetry(task.Retry{Attempts: 1, Jitter: -0.1}),
		"WithRetry: field Jitter is 1.1":    task.WithRetry(task.Retry{Attempts: 1, Jitter: 1.1}),
		"WithRetry: field Jitter is NaN":    task.WithRetry(task.Retry{Attempts: 1, Jitter: math.NaN()}),
		"After: dependency 0 is nil":        task.After(nil),
		"After: dependency 0 is":            task.After(new(task.Future[int])),
		"AfterAll: dependency 0 is nil":     task.AfterAll([]*task.Future[int]{nil}),
	} {
		got, err := sum(option)
		assert.ErrorContains(t, err, "pilfer: task."+want)
		assert.Zero(t, got, want)
	}
}

func TestValuesHaveNames(t *testing.T) {
	assert.Equal(t, "[low normal high immediate priority(3)]",
		fmt.Sprint([]task.Priority{task.Low, 0, task.High, task.Immediate, 3}))
	assert.Equal(t, "[pending completed failed canceled timed out]",
		fmt.Sprint([]task.Outcome{0, task.Completed, task.Failed, task.Canceled, task.TimedOut}))
	assert.Equal(t, "[submitted started retried ended]",
		fmt.Sprint([]task.EventKind{task.Submitted, task.Started, task.Retried, task.Ended}))
}

func TestPriorityIsReadAndWrittenAsAWord(t *testing.T) {
	var p task.Priority
	require.NoError(t, p.UnmarshalText([]byte("LOW")))
	assert.EqualError(t, p.UnmarshalText([]byte("urgent")),
		`pilfer: unknown priority "urgent" (want one of: low, normal, high, immediate)`)
	text, err := p.MarshalText()
	require.NoError(t, err)
	assert.Equal(t, "low", string(text))
	_, err = task.Priority(9).MarshalText()
	assert.ErrorContains(t, err, "unknown priority 9")
}

func TestPanicErrorWrapsAValueThatIsAnError(t *testing.T) {
	err := &task.PanicError{Value: io.EOF, Stack: []byte("goroutine 1")}
	assert.EqualError(t, err, "pilfer: task panicked: EOF")
	assert.ErrorIs(t, err, io.EOF)
	assert.NoError(t, errors.Unwrap(&task.PanicError{Value: 42}))
}

func TestLogEventsChoosesLevelAndFields(t *testing.T) {
	const common = "id=7 queue=q priority=high"
	const later = common + " attempt=2 age=1s"
	for want, e := range map[string]task.Event{
		`DEBUG msg="task submitted" ` + common:                                {Kind: task.Submitted},
		`DEBUG msg="task submitted" id=7 name="a\nb=c" queue=q priority=high`: {Kind: task.Submitted, Name: "a\nb=c"},
		`DEBUG msg="task started" ` + later:                                   {Kind: task.Started},
		`WARN msg="task retried" ` + later + " error=EOF":                     {Kind: task.Retried, Err: io.EOF},
		`DEBUG msg="task ended" ` + later + " outcome=completed":              {Kind: task.Ended, Outcome: task.Completed},
		`DEBUG msg="task ended" ` + later + " outcome=canceled":               {Kind: task.Ended, Outcome: task.Canceled},
		`ERROR msg="task ended" ` + later + " outcome=failed error=EOF":       {Kind: task.Ended, Outcome: task.Failed, Err: io.EOF},
		`ERROR msg="task ended" ` + later + ` outcome="timed out"`:            {Kind: task.Ended, Outcome: task.TimedOut},
	} {
		e.ID, e.Queue, e.Priority, e.Attempt, e.Age = 7, "q", task.High, 2, time.Second
		var logged bytes.Buffer
		task.LogEvents(slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug})))(e)
		_, line, _ := bytes.Cut(logged.Bytes(), []byte(" level="))
		assert.Equal(t, want+"\n", string(line))
	}
}

func TestLogEventsWithoutALoggerUsesTheDefault(t *testing.T) {
	var out bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
	task.LogEvents(nil)(task.Event{Kind: task.Retried})
	assert.Contains(t, out.String(), "task retried")
}

func TestLogEventsAllocatesNothingBelowTheLoggersLevel(t *testing.T) {
	observe := task.LogEvents(slog.New(slog.NewTextHandler(io.Discard, nil)))
	assert.Zero(t, testing.AllocsPerRun(100, func() { observe(task.Event{Kind: task.Started, Name: "name"}) }))
}
