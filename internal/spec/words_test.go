package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type gear int

var gears = NewEnum[gear]("gear", -1, "reverse", "neutral", "first-gear")

const choices = " (want one of: reverse, neutral, first-gear)"

func TestNamedValuesRoundTrip(t *testing.T) {
	for value, name := range map[gear]string{-1: "reverse", 0: "neutral", 1: "first-gear"} {
		assert.NoError(t, gears.Check(value))
		assert.Equal(t, name, gears.Name(value))
		text, err := gears.Marshal(value)
		require.NoError(t, err)
		assert.Equal(t, name, string(text))

		parsed := gear(99)
		require.NoError(t, gears.Unmarshal(&parsed, text))
		assert.Equal(t, value, parsed)
	}
}

func TestCaseAndSeparatorsDoNotMatter(t *testing.T) {
	for _, text := range []string{"FIRST-GEAR", "FirstGear", "first_gear", " first gear "} {
		var parsed gear
		assert.NoError(t, gears.Unmarshal(&parsed, []byte(text)))
		assert.Equal(t, gear(1), parsed, text)
	}
}

func TestUnknownWordIsRefusedWithTheChoices(t *testing.T) {
	for text, quoted := range map[string]string{"": `""`, "first": `"first"`, "1": `"1"`, "a\n\xff": `"a\n\xff"`} {
		kept := gear(-1)
		assert.EqualError(t, gears.Unmarshal(&kept, []byte(text)), "pilfer: unknown gear "+quoted+choices)
		assert.Equal(t, gear(-1), kept)
	}
}

func TestUnnamedValueIsShownByNumberAndRefused(t *testing.T) {
	for value, number := range map[gear]string{-2: "-2", 2: "2"} {
		assert.Equal(t, "gear("+number+")", gears.Name(value))
		assert.EqualError(t, gears.Check(value), "unknown gear "+number+choices)
		_, err := gears.Marshal(value)
		assert.EqualError(t, err, "pilfer: unknown gear "+number+choices)
	}
}
