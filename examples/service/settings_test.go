package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pilfer "github.com/pilfer/pilfer/runtime"
)

func settingsFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "s.json")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func TestFlagsWinOverTheFileAndTheFileOverDefaults(t *testing.T) {
	opts, err := parseArgs([]string{"-workers", "7", "-settings", "settings.json", "-max-bytes", "99"}, io.Discard)
	require.NoError(t, err)
	want := defaultSettings()
	want.Workers, want.MaxBytes = 7, 99
	want.QueueSize, want.Policy, want.Timeout, want.MaxPixels = 16, pilfer.Strict, pilfer.Duration(2*time.Second), 16_000_000
	assert.Equal(t, want, opts.settings)
}

func TestPrintedSettingsLoadAgain(t *testing.T) {
	for _, args := range []string{"-policy ageing -age-step 1s -grace 3s", "-overflow wait -queue-size 0", "-policy weighted -weights acme=4"} {
		want, err := parseArgs(strings.Fields(args), io.Discard)
		require.NoError(t, err)
		_, printed, _ := command(t, append(strings.Fields(args), "-print-settings")...)
		got := defaultSettings()
		require.NoError(t, got.load(settingsFile(t, printed)))
		assert.Equal(t, want.settings, got, args)
	}
}

func TestFileMayComeFromNotepad(t *testing.T) {
	var s settings
	require.NoError(t, s.load(settingsFile(t, "\ufeff{\r\n\t\"Workers\": 3\r\n}\r\n\r\n")))
	assert.Equal(t, 3, s.Workers)
}

func TestFileErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                      `:1: unexpected end`,
		"{\n\"workers\": 1\n":   `:2: unexpected end`,
		"\n[]":                  `:2: want an object`,
		"null":                  `:1: want an object`,
		"{\n\"workers\": 1,\n}": `:3: invalid character '}'`,
		"{}\n\nrest":            `:3: invalid character 'r' after top-level value`,
		"{}\n{}":                `:2: invalid character '{' after top-level value`,
		"{\n\"addr\": \"wrokers\",\n\"wrokers\": 1}": `:3: unknown key "wrokers"`,
		"{\"workers\": 1,\n\"Workers\": 2}":          `:2: "Workers" is set twice`,
		"{\"weights\": {\"a\": 1,\n\"a\": 2}}":       `:2: "weights": "a" is set twice`,
		"{\"weights\": {\n\"a\": null}}":             `:2: "weights": want a whole number, not null`,
		"{\"cpus\": [\nnull, 1]}":                    `:2: "cpus": want a whole number, not null`,
		"{\n\"workers\": 1e999}":                     `:2: "workers": want a whole number`,
		"{\n\"workers\": \"2\"}":                     `:2: "workers": want a whole number, not string`,
		"{\n\"pin\": 1}":                             `:2: "pin": want true or false, not number`,
		"{\n\"cpus\": \"0-3\"}":                      `:2: "cpus": want a list of numbers, not string`,
		"{\n\"policy\": 1}":                          `:2: "policy": want text in quotes, not number`,
		"{\n\"timeout\": 30}":                        `:2: "timeout": want a time such as "30s", not number`,
		"{\n\n\"timeout\": \"soon\"}":                `:3: "timeout": `,
		"\xff\xfe{\x00}\x00":                         `: not UTF-8`,
		strings.Repeat(" ", maxSettingsBytes+1):      `: larger than the limit`,
	} {
		assert.ErrorContains(t, new(settings).load(settingsFile(t, text)), "s.json"+want)
	}
}

func TestTenantsThatDifferInCaseAreTwo(t *testing.T) {
	var s settings
	require.NoError(t, s.load(settingsFile(t, `{"weights": {"acme": 1, "Acme": 2}}`)))
	assert.Equal(t, map[string]int{"acme": 1, "Acme": 2}, s.Weights)
}

func TestPrintingRefusesWhatServingWould(t *testing.T) {
	for text, want := range map[string]string{
		`{"workers": -1}`:        "Workers",
		`{"cpus": [0]}`:          "Pin is not set",
		`{"addr": "localhost"}`:  "missing port",
		`{"addr": "0.0.0.0:80"}`: "loopback",
		`{"weights": {"": 2}}`:   "weights",
	} {
		status, stdout, stderr := command(t, "-settings", settingsFile(t, text), "-print-settings")
		assert.NotZero(t, status, text)
		assert.Empty(t, stdout, text)
		assert.Contains(t, stderr, want, text)
	}
}
