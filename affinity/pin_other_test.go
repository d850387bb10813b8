//go:build !linux

package affinity

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOtherSystemsAreUnsupported(t *testing.T) {
	_, err := Allowed()
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = Permitted()
	assert.ErrorIs(t, err, ErrUnsupported)
	_, err = ReadTopology()
	assert.ErrorIs(t, err, ErrUnsupported)
	_, err = Pin(0)
	assert.ErrorIs(t, err, ErrUnsupported)

	result := make(chan error)
	Go(0, func(_ *Pinned, err error) { result <- err })
	assert.ErrorIs(t, <-result, ErrUnsupported)
	assert.Equal(t, []int{1, 0}, Spread([]int{1, 0}))
}
