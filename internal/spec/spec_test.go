package spec_test

import (
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/pilfer/pilfer/internal/spec"
)

func TestOptionChangesTheSpecOrIsAnError(t *testing.T) {
	var s spec.Spec
	assert.NoError(t, s.Apply(spec.With(spec.SetName, "named", 0)))
	assert.NoError(t, s.Apply(spec.Option{}))
	assert.Equal(t, io.EOF, s.Apply(spec.Invalid(io.EOF)))
	assert.Equal(t, spec.Spec{Name: "named"}, s)
}

func TestBackoffDoublesWithoutOverflow(t *testing.T) {
	const longest = time.Duration(math.MaxInt64)
	for _, c := range []struct {
		backoff, limit time.Duration
		failed         int
		want           time.Duration
	}{
		{3, 100, 1, 3},
		{3, 100, 6, 96},
		{3, 100, 7, 100},
		{0, 100, math.MaxInt, 0},
		{1, longest, 63, 1 << 62},
		{1, longest, 64, longest},
		{1, longest, math.MaxInt, longest},
		{longest, longest, 2, longest},
	} {
		r := spec.Retry{Backoff: c.backoff, MaxBackoff: c.limit}
		assert.Equal(t, c.want, r.Wait(c.failed), "%+v", c)
	}
}

func TestJitterOnlyShortensAndByNoMoreThanItsFraction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		backoff := time.Duration(rapid.Int64Min(0).Draw(t, "backoff"))
		r := spec.Retry{Backoff: backoff, MaxBackoff: math.MaxInt64}
		failed := rapid.IntRange(1, 70).Draw(t, "failed")
		full := r.Wait(failed)
		r.Jitter = rapid.Float64Range(0, 1).Draw(t, "jitter")

		wait := r.Wait(failed)
		assert.True(t, 0 <= wait && wait <= full, "%v of %v", wait, full)
		assert.LessOrEqual(t, float64(full-wait), r.Jitter*float64(full)*(1+1e-9))
	})
}
