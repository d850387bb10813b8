package runtime_test

import (
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

// everySetting is testdata/config-v1.json.
var everySetting = runtime.Config{
	Name: "thumbnails", Workers: 2, MaxWorkers: 8, IdleTimeout: runtime.Duration(30 * time.Second),
	QueueSize: 256, Overflow: runtime.DropOldest, MaxDeferred: 10_000,
	Policy: runtime.RoundRobin, AgeStep: runtime.Duration(250 * time.Millisecond),
	Pin: true, CPUs: []int{0, 2, 3},
}

// Users keep such files. Never edit one in testdata: add another.
func TestStoredConfigsKeepTheirMeaning(t *testing.T) {
	assertStored(t, "testdata/config-v1.json", everySetting)
	assertStored(t, "testdata/config-v3.json", runtime.Config{QueueSize: 256, TenantSize: 8})
	assertStored(t, "testdata/queue-v1.json",
		runtime.QueueConfig{Name: "uploads", Size: 64, Weight: 3, MaxConcurrent: 2, Overflow: runtime.Refuse})
}

func assertStored[T any](t *testing.T, file string, want T) {
	stored, err := os.ReadFile(file)
	require.NoError(t, err)
	var got T
	require.NoError(t, json.Unmarshal(stored, &got))
	assert.Equal(t, want, got)

	written, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(written))
}

func TestConfigLoadsFromJSONInAnyLetterCase(t *testing.T) {
	var cfg runtime.Config
	require.NoError(t, json.Unmarshal(
		[]byte(`{"Workers": 3, "POLICY": "RoundRobin", "overflow": "DROP_OLDEST", "IdleTimeout": "1M30S"}`), &cfg))
	assert.Equal(t, runtime.Config{
		Workers: 3, Policy: runtime.RoundRobin, Overflow: runtime.DropOldest, IdleTimeout: runtime.Duration(90 * time.Second),
	}, cfg)

	written, err := json.Marshal(runtime.Config{OnPanic: func(*task.PanicError) {}, Observer: func(task.Event) {}})
	require.NoError(t, err)
	assert.JSONEq(t, "{}", string(written))
}

func TestBadJSONNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"policy": "fastest"}`:   `unknown policy "fastest" (want one of: weighted, strict, round-robin, ageing, fair)`,
		`{"overflow": ""}`:        `unknown overflow "" (want one of: wait, refuse, drop-oldest, unbounded)`,
		`{"idleTimeout": "soon"}`: `want a duration such as "30s"`,
		`{"ageStep": 100}`:        "ageStep",
		`{"policy": 1}`:           "policy",
	} {
		assert.ErrorContains(t, json.Unmarshal([]byte(text), new(runtime.Config)), want)
	}
	_, err := json.Marshal(runtime.Config{Policy: 9})
	assert.ErrorContains(t, err, "unknown policy 9")
}

func parseFlags(cfg *runtime.Config, args string) (*flag.FlagSet, error) {
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	cfg.RegisterFlags(fs, "pool.")
	return fs, fs.Parse(strings.Fields(args))
}

func TestFlagsReachEverySetting(t *testing.T) {
	var cfg runtime.Config
	_, err := parseFlags(&cfg, `-pool.name thumbnails -pool.workers 2 -pool.max-workers 8 -pool.idle-timeout 30S
		-pool.queue-size 256 -pool.overflow drop-oldest -pool.max-deferred 10000 -pool.policy Round-Robin
		-pool.age-step 250ms -pool.pin -pool.cpus 0,2-3 -pool.max-delay 50ms -pool.tenant-size 8`)
	require.NoError(t, err)
	want := everySetting
	want.MaxDelay, want.TenantSize = runtime.Duration(50*time.Millisecond), 8
	assert.Equal(t, want, cfg)

	for field, value := range reflect.ValueOf(cfg).Fields() {
		if field.IsExported() && value.Kind() != reflect.Func {
			assert.False(t, value.IsZero(), "%s has no flag", field.Name)
		}
	}
}

func TestCPUsFlagKeepsItsOrder(t *testing.T) {
	for list, want := range map[string][]int{
		"3,0-1":     {3, 0, 1},
		"4-5,2,0-5": {4, 5, 2, 0, 1, 3},
		"":          nil,
	} {
		cfg := everySetting
		_, err := parseFlags(&cfg, "-pool.cpus="+list)
		require.NoError(t, err)
		assert.Equal(t, want, cfg.CPUs, list)
	}
	_, err := parseFlags(new(runtime.Config), "-pool.cpus=1,,2")
	assert.ErrorContains(t, err, "want a number")
}

func TestFlagsOverrideOnlyWhatTheyName(t *testing.T) {
	cfg, want := everySetting, everySetting
	want.Workers = 5
	fs, err := parseFlags(&cfg, "-pool.workers 5")
	require.NoError(t, err)
	assert.Equal(t, want, cfg)
	assert.Equal(t, "round-robin", fs.Lookup("pool.policy").DefValue)
}

func TestBadFlagNamesTheCauseAndChangesNothing(t *testing.T) {
	for name, want := range map[string]string{
		"policy": "unknown policy", "overflow": "unknown overflow", "age-step": "want a duration", "cpus": "affinity:",
	} {
		cfg := everySetting
		_, err := parseFlags(&cfg, "-pool."+name+" nonsense")
		assert.ErrorContains(t, err, "-pool."+name)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, everySetting, cfg)
	}
}

func TestZeroConfigIsAGoodRuntime(t *testing.T) {
	rt := newRuntime(t, runtime.Config{})
	s := rt.Stats()
	assert.Equal(t, "pilfer", s.Name)
	assert.Len(t, s.Workers, goruntime.GOMAXPROCS(0))
	assert.Equal(t, 4096, s.Queues[0].Size)
	assert.NoError(t, errOf(submit(t, rt, succeed)))
}

func TestBadConfigNamesEachField(t *testing.T) {
	for want, cfg := range map[string]runtime.Config{
		"Config.Name: ":                            {Name: "\xff"},
		"Config.Workers: -1 is outside":            {Workers: -1},
		"Config.Workers: 4097 is outside":          {Workers: 4097},
		"Config.MaxWorkers: 4097 is outside":       {MaxWorkers: 4097},
		"Config.MaxWorkers: 2 is below Workers, 3": {Workers: 3, MaxWorkers: 2},
		"Config.QueueSize: -1 is outside":          {QueueSize: -1},
		"Config.QueueSize: 16777217 is outside":    {QueueSize: 1<<24 + 1},
		"Config.MaxDeferred: -1 is outside":        {MaxDeferred: -1},
		"Config.IdleTimeout: -1ns is outside":      {IdleTimeout: -1},
		"Config.AgeStep: 10000h0m0s is outside":    {AgeStep: runtime.Duration(10_000 * time.Hour)},
		"Config.Policy: unknown policy 9":          {Policy: 9},
		"Config.Overflow: unknown overflow -1":     {Overflow: -1},
		"Config.CPUs: ":                            {CPUs: []int{0}},
	} {
		rt, err := runtime.New(cfg)
		assert.Nil(t, rt)
		assert.ErrorContains(t, err, "pilfer: "+want)
	}

	_, err := runtime.New(runtime.Config{Workers: -1, Policy: 9})
	assert.ErrorContains(t, err, "Config.Workers")
	assert.ErrorContains(t, err, "Config.Policy")
}

// A word is a type whose values are written as words.
type word[T any] interface {
	*T
	encoding.TextMarshaler
	encoding.TextUnmarshaler
	fmt.Stringer
}

// checkWord parses text into a value that was before. It is refused, and the
// value untouched, or else the value survives being written and read again.
func checkWord[T comparable, P word[T]](t *testing.T, text string, before T) (name string, ok bool) {
	value := before
	if err := P(&value).UnmarshalText([]byte(text)); err != nil {
		assert.Equal(t, before, value)
		assert.True(t, strings.HasPrefix(err.Error(), "pilfer: "), err)
		return "", false
	}
	written, err := P(&value).MarshalText()
	require.NoError(t, err)
	assert.Equal(t, P(&value).String(), string(written))
	var again T
	require.NoError(t, P(&again).UnmarshalText([]byte(strings.ToUpper(string(written)))), "%q", written)
	assert.Equal(t, value, again)
	return string(written), true
}

func FuzzPolicyNames(f *testing.F) {
	for _, seed := range []string{
		"weighted", "STRICT", "round robin", "Ageing", "wait", "refuse", "Drop_Oldest", "unbounded",
		"low", "Normal", "HIGH", "immediate", "", "-", "0", "policy(4)", "strict\x00", "\xff",
	} {
		f.Add(seed)
	}
	bare := strings.NewReplacer(" ", "", "-", "", "_", "")
	f.Fuzz(func(t *testing.T, text string) {
		check := func(name string, ok bool) {
			if ok {
				assert.Equal(t, bare.Replace(name), bare.Replace(strings.ToLower(text)), "a word that names something else")
			}
		}
		check(checkWord(t, text, runtime.Ageing))
		check(checkWord(t, text, runtime.Unbounded))
		check(checkWord(t, text, task.Immediate))
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"30s", "1H30M", " 250ms ", "1.5µs", "0", "-1ns", "30", "", "2562047h47m16.854775807s", "9999999h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkWord(t, text, runtime.Duration(1)) })
}
