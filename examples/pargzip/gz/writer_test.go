package gz_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/examples/pargzip/gz"
)

// periodic returns n bytes that compress only by referring 20,000 bytes back.
func periodic(n int) []byte {
	period := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(period)
	return bytes.Repeat(period, n/len(period)+1)[:n]
}

func newWriter(ctx context.Context, t *testing.T, out io.Writer, level int) *gz.Writer {
	z, err := gz.NewWriter(ctx, out, level)
	require.NoError(t, err)
	return z
}

func inflate(stream []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestAnyWritesAndFlushesReadBack(t *testing.T) {
	for seed, n := range []int{0, 1, 1000, 70_000, gz.BlockSize - 1, gz.BlockSize, gz.BlockSize + 1, 2 * gz.BlockSize, 5<<20 + 7, 9} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng, input := rand.New(rand.NewPCG(uint64(seed), 0)), periodic(n)
			var out bytes.Buffer
			z := newWriter(t.Context(), t, &out, seed%10)
			for at := 0; at < n; {
				part := input[at:][:min(n-at, rng.IntN(2*n))]
				written, err := z.Write(part)
				require.NoError(t, err)
				require.Len(t, part, written)
				if at += written; rng.IntN(2) == 0 {
					require.NoError(t, z.Flush())
					got, err := inflate(out.Bytes())
					require.ErrorIs(t, err, io.ErrUnexpectedEOF)
					require.True(t, bytes.Equal(input[:at], got))
				}
			}
			require.NoError(t, errors.Join(z.Close(), z.Close()))
			got, err := inflate(out.Bytes())
			require.NoError(t, err)
			assert.True(t, bytes.Equal(input, got))

			_, err = z.Write(nil)
			assert.Equal(t, []error{gz.ErrClosed, gz.ErrClosed}, []error{err, z.Flush()})
		})
	}
}

func TestBlocksReferToTheOneBefore(t *testing.T) {
	size := func(blocks int) int {
		var out bytes.Buffer
		z := newWriter(t.Context(), t, &out, 6)
		_, err := z.Write(periodic(blocks * gz.BlockSize))
		require.NoError(t, errors.Join(err, z.Close()))
		return out.Len()
	}
	assert.Less(t, size(2)-size(1), 20_000)
}

func TestFlushedMessagesReferToEarlierOnes(t *testing.T) {
	var out bytes.Buffer
	z, message := newWriter(t.Context(), t, &out, 6), periodic(500)
	for range 100 {
		_, err := z.Write(message)
		require.NoError(t, errors.Join(err, z.Flush()))
	}
	require.NoError(t, z.Close())
	assert.Less(t, out.Len(), 100*len(message)/10)
	got, err := inflate(out.Bytes())
	require.NoError(t, err)
	assert.True(t, bytes.Equal(bytes.Repeat(message, 100), got))
}

func TestFailedOutputFailsEveryLaterCall(t *testing.T) {
	errFull := errors.New("disk full")
	r, out := io.Pipe()
	r.CloseWithError(errFull)
	assert.Same(t, errFull, newWriter(t.Context(), t, out, 1).Close())

	z := newWriter(t.Context(), t, out, 1)
	_, _ = z.Write(periodic(gz.BlockSize))
	<-z.Context().Done()
	_, err := z.Write([]byte("x"))
	assert.Equal(t, []error{errFull, errFull, errFull}, []error{err, z.Flush(), z.Close()})
}

func TestCanceledStreamIsNeverWhole(t *testing.T) {
	for _, n := range []int{10, gz.BlockSize + 10} {
		ctx, cancel := context.WithCancel(t.Context())
		var out bytes.Buffer
		z := newWriter(ctx, t, &out, 1)
		_, err := z.Write(periodic(n))
		require.NoError(t, err)
		cancel()
		assert.ErrorIs(t, z.Close(), context.Canceled)
		_, err = inflate(out.Bytes())
		assert.Error(t, err)
	}
}

func Example() {
	var stream bytes.Buffer
	z, err := gz.NewWriter(context.Background(), &stream, 6)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(z, "any gzip reader will do")
	if err := z.Close(); err != nil {
		log.Fatal(err)
	}

	r, err := gzip.NewReader(&stream)
	if err == nil {
		_, err = io.Copy(os.Stdout, r)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output: any gzip reader will do
}
