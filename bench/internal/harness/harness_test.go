package harness

import (
	"context"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// claiming returns a contestant that claims a time for each round.
func claiming(name string, answer uint64, took func(p Params) time.Duration) Contestant {
	return Contestant{Name: name, Run: func(t *Trial) {
		for t.Next() {
			t.Answer(answer)
			t.Report(Time, float64(took(t.Params)))
		}
	}}
}

func always(d time.Duration) func(Params) time.Duration {
	return func(Params) time.Duration { return d }
}

// toy returns a workload of 10 items with the named contestants.
func toy(names ...string) *Workload {
	tuned := claiming("tuned", 42, func(p Params) time.Duration { return time.Duration(100 + (p.Setting-4)*(p.Setting-4)) })
	tuned.Tune = []int{1, 4, 9}
	all := map[string]Contestant{
		"a":      claiming("a", 42, always(100)),
		"b":      claiming("b", 42, always(400)),
		"slow":   claiming("slow", 42, always(time.Minute)),
		"wrong":  claiming("wrong", 41, always(1)),
		"tuned":  tuned,
		"crash":  {Name: "crash", Run: func(*Trial) { panic("out of luck") }},
		"absent": {Name: "absent", Program: &Program{Tools: []string{"no-such-compiler"}, Install: "libfoo-dev"}},
		"silent": {Name: "silent", Run: func(t *Trial) {
			for t.Next() {
				t.Time(func() {})
			}
		}},
	}
	w := &Workload{Name: "toy", Sizes: Sizes{10}, Want: func(int) uint64 { return 42 }}
	for _, name := range names {
		w.Contestants = append(w.Contestants, all[name])
	}
	return w
}

func TestNetTimeLeavesOutAWorkersShareOfTheBaseline(t *testing.T) {
	w := &Workload{Contestants: []Contestant{{Name: "parallel", Baseline: "serial"}, {Name: "serial"}, {Name: "alone", Baseline: "absent"}}}
	r := Result{Workers: 2}
	for i, each := range [][]float64{{55, 60}, {90, 100, 200}, {70}} {
		r.Entries = append(r.Entries, Entry{Name: w.Contestants[i].Name, Series: map[Metric][]float64{Each: each}})
	}
	r.addNet(w)
	assert.Equal(t, []float64{5, 10}, r.Entry("parallel").Series[Net])
	assert.Empty(t, r.Entry("serial").Series[Net])
	assert.Empty(t, r.Entry("alone").Series[Net])
}

// The test binary is also the contestants' program.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "toy" {
		if err := Serve([]*Workload{toy(os.Args[5])}, os.Args[1:], os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

func runToy(t *testing.T, names ...string) (result Result, order []string, err error) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	self := new(Program)
	self.once.Do(func() { self.argv = []string{os.Args[0]} })
	r := Runner{Workers: 1, Rounds: 3, Budget: time.Second, Go: self, Progress: func(doing string) {
		if strings.HasPrefix(doing, "round") {
			order = append(order, doing[strings.LastIndex(doing, " ")+1:])
		}
	}}
	result, err = r.Run(context.Background(), toy(names...))
	return result, order, err
}

func TestContestantsTakeTurns(t *testing.T) {
	result, order, err := runToy(t, "a", "b")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "b", "a", "a", "b"}, order)
	assert.Equal(t, []float64{40, 40, 40}, result.Entry("b").Series[Each])
}

func TestASlowContestantSitsOut(t *testing.T) {
	result, order, err := runToy(t, "a", "slow")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "a", "a"}, order)
	assert.Len(t, result.Entry("slow").Series[Time], 1)
}

func TestTuningKeepsTheFastestSetting(t *testing.T) {
	result, _, err := runToy(t, "tuned")
	require.NoError(t, err)
	assert.Equal(t, 4, result.Entry("tuned").Setting)
	assert.Equal(t, []float64{100, 100, 100}, result.Entry("tuned").Series[Time])
}

func TestAMissingPeerIsSkippedWithAdvice(t *testing.T) {
	result, _, err := runToy(t, "a", "absent")
	require.NoError(t, err)
	assert.Contains(t, result.Entry("absent").Skipped, "install libfoo-dev")
}

func TestABadContestantFailsTheWorkload(t *testing.T) {
	for name, want := range map[string]string{
		"wrong": "wrong: wrong answer 41, want 42", "silent": "silent: no answer", "crash": "out of luck",
	} {
		_, _, err := runToy(t, "a", name)
		assert.ErrorContains(t, err, want)
	}
}

func TestAWorkloadThatCannotWorkOutItsAnswerFailsAlone(t *testing.T) {
	w := toy("a")
	w.Want = func(int) uint64 { panic("no input") }
	_, err := (&Runner{Go: new(Program)}).Run(t.Context(), w)
	assert.ErrorContains(t, err, "no input")
}

func TestVerdictsFollowTheMeasurements(t *testing.T) {
	r := Result{Entries: []Entry{
		{Name: "a", Series: map[Metric][]float64{Time: {900, 100, 50}, Early: {0, 1, 0}}},
		{Name: "b", Series: map[Metric][]float64{Time: {200}}},
		{Name: "c", Series: map[Metric][]float64{Time: {125}}},
	}}
	for _, tc := range []struct {
		target   Target
		verdict  Verdict
		measured string
	}{
		{Ratio(Time, "a", "b").AtMost(0.5), Met, "0.5 ×"},
		{Ratio(Time, "a", "b").Below(0.5), Missed, "0.5 ×"},
		{Ratio(Time, "a", "b", "c").AtMost(0.5), Missed, "0.8 ×"},
		{Ratio(Time, "b", "a").AtLeast(2), Met, "2 ×"},
		{Ratio(Time, "b", "a").AtLeast(2.1), Missed, "2 ×"},
		{Ratio(Time, "a", "b", "nobody").AtMost(9), Unmeasured, ""},
		{Ratio(Time, "a", "b").InWorstRound().AtMost(0.5), Missed, "4.5 ×"},
		{Value(Time, "nobody").InWorstRound().AtMost(1), Unmeasured, ""},
		{Highest(Time, "a", "b", "c").AtMost(150), Missed, "200 ns"},
		{Excess(Time, "b", "c").AtMost(80), Met, "75 ns"},
		{Value(Early, "a").AtMost(0), Missed, "1"},
	} {
		verdict, measured := tc.target.Check(r)
		assert.Equal(t, tc.verdict, verdict, tc.target)
		assert.Equal(t, tc.measured, measured, tc.target)
	}
}

func TestFiguresHaveThreeDigitsAndAUnit(t *testing.T) {
	assert.Equal(t, "1.23 µs", Time.Format(1234))
	assert.Equal(t, "1 ms", Time.Format(999_900))
	assert.Equal(t, "-2 KiB", Growth.Format(-2048))
	assert.Equal(t, "100", Number(99.99))
	assert.Equal(t, "0.004", Number(0.0042))
	assert.Equal(t, "10,000,000", Number(1e7))
}
