// Package gz writes gzip streams, compressing blocks of them in parallel.
//
// Each block is deflated alone, with the end of the one before as its
// dictionary, and ends on a byte boundary. So the blocks join into one ordinary
// stream (RFC 1952), whose bytes do not depend on the number of workers.
//
// Loading a dictionary takes far longer than deflating a short message. So the
// block after a Flush, which has nothing to overlap with, goes on with the
// compressor of the one before.
package gz

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	goruntime "runtime"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

const (
	// BlockSize is how much input is compressed as one piece. Loading its
	// dictionary then costs a few percent of the time.
	BlockSize = 1 << 20

	// windowSize is how far back deflate can refer.
	windowSize = 32 << 10
)

// ErrClosed is the error of a Write or Flush after Close.
var ErrClosed = errors.New("gz: the writer is closed")

// header has no name, time or flags, and calls the operating system unknown.
var header = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255}

// A block is a piece of the stream. It belongs to the Writer's caller until it
// is pushed, and then to the stage.
type block struct {
	text        []byte // the dictionary, then the input
	dictionary  int    // its length
	first, last bool   // in the stream
	deflated    bytes.Buffer

	compressor *compressor // nil until needed, unless a Flush has set it
	flushed    bool        // the next block will have the same compressor
}

// A compressor deflates one block after another.
type compressor struct {
	deflater *flate.Writer
	block    *block // the present one, or nil before the first
}

// Write takes the deflater's output.
func (c *compressor) Write(p []byte) (int, error) { return c.block.deflated.Write(p) }

func (b *block) input() []byte { return b.text[b.dictionary:] }

// Streams share these, so that a short one allocates little.
var (
	blocks      = sync.Pool{New: func() any { return new(block) }}
	compressors [flate.BestCompression + 1]sync.Pool // of *compressor, by level
)

// newBlock returns an empty block that follows the given text.
func newBlock(before []byte) *block {
	b := blocks.Get().(*block)
	b.text = append(b.text[:0], before[max(0, len(before)-windowSize):]...)
	b.dictionary, b.first, b.last, b.compressor, b.flushed = len(b.text), false, false, nil, false
	b.deflated.Reset()
	return b
}

// A Writer compresses what is written to it. It is not safe for concurrent use.
type Writer struct {
	level int
	stage *parallel.Stage[*block]

	// These belong to the caller.
	filling *block // nil once closed
	err     error  // what Close returned

	// These belong to whoever delivers a block.
	out       io.Writer
	crc, size uint32 // of the input, modulo 2³²
}

// NewWriter returns a Writer to out, with a level from 0 (store) to 9 (smallest).
// It holds at most 2×GOMAXPROCS+1 blocks. If ctx ends, the Writer fails, and
// leaves a stream that readers report as cut short.
func NewWriter(ctx context.Context, out io.Writer, level int) (*Writer, error) {
	if level < flate.NoCompression || level > flate.BestCompression {
		return nil, fmt.Errorf("gz: level %d is not from 0 to 9", level)
	}
	z := &Writer{level: level, out: out, filling: newBlock(nil)}
	z.filling.first = true

	// With two blocks for each worker, one is ready when it finishes the other.
	var err error
	z.stage, err = parallel.NewStage(ctx, 2*goruntime.GOMAXPROCS(0),
		func(_ *runtime.Worker, b *block) (*block, error) { return b, z.compress(b) },
		func(_ *runtime.Worker, b *block) (err error) {
			runtime.Blocking(func() { err = z.deliver(b) }) // out may be slow
			return err
		})
	return z, err
}

// Write copies p, and waits only if too many blocks are in flight. It may return
// the error of an earlier block.
func (z *Writer) Write(p []byte) (n int, err error) {
	for err = z.check(); err == nil && n < len(p); {
		b := z.filling
		part := p[n:][:min(len(p)-n, BlockSize-len(b.input()))]
		b.text = append(b.text, part...)
		if n += len(part); len(b.input()) == BlockSize {
			err = z.push()
		}
	}
	return n, err
}

// Flush returns once out has enough for a reader to get all that was written.
func (z *Writer) Flush() error {
	if err := z.check(); err != nil {
		return err
	}
	c, err := z.compressorOf(z.filling)
	if err != nil {
		return err
	}
	z.filling.flushed = true
	if err := z.push(); err != nil {
		return err
	}
	z.filling.compressor = c // If the stage's Flush fails, the stage takes no further block.
	return z.stage.Flush()
}

// Close ends the stream, and returns once nothing more will be written to out.
// It does not close out. Further calls return the same.
func (z *Writer) Close() error {
	b := z.filling
	if b == nil {
		return z.err
	}
	z.filling, b.last = nil, true
	if !b.first {
		_ = z.stage.Push(b) // The stage's Close repeats the error.
	}
	// A stream of one block has nothing to overlap, and is spared a goroutine.
	if z.err = z.stage.Close(); z.err == nil && b.first {
		if z.err = z.compress(b); z.err == nil {
			z.err = z.deliver(b)
		}
	}
	return z.err
}

// Context ends when the Writer has failed or is closed.
func (z *Writer) Context() context.Context { return z.stage.Context() }

func (z *Writer) check() error {
	if z.filling == nil {
		return ErrClosed
	}
	return context.Cause(z.Context())
}

func (z *Writer) push() error {
	b := z.filling
	z.filling = newBlock(b.text)
	return z.stage.Push(b)
}

// compressorOf returns b's compressor, and first finds it one if need be.
func (z *Writer) compressorOf(b *block) (_ *compressor, err error) {
	if b.compressor == nil {
		b.compressor, _ = compressors[z.level].Get().(*compressor)
	}
	if b.compressor == nil {
		b.compressor = new(compressor)
		b.compressor.deflater, err = flate.NewWriter(nil, z.level)
	}
	return b.compressor, err
}

func (z *Writer) compress(b *block) error {
	c, err := z.compressorOf(b)
	if err != nil {
		return err
	}
	if c.block == nil {
		c.deflater.ResetDict(c, b.text[:b.dictionary])
	}
	if c.block = b; !b.flushed {
		defer func() {
			c.block = nil
			compressors[z.level].Put(c)
		}()
	}

	if b.first {
		b.deflated.Write(header)
	}
	if _, err := c.deflater.Write(b.input()); err != nil {
		return err
	}
	if b.last {
		return c.deflater.Close()
	}
	return c.deflater.Flush()
}

func (z *Writer) deliver(b *block) error {
	defer blocks.Put(b)
	z.crc = crc32.Update(z.crc, crc32.IEEETable, b.input())
	z.size += uint32(len(b.input()))
	if b.last {
		le := binary.LittleEndian
		b.deflated.Write(le.AppendUint32(le.AppendUint32(b.deflated.AvailableBuffer(), z.crc), z.size))
	}
	_, err := b.deflated.WriteTo(z.out)
	return err
}
