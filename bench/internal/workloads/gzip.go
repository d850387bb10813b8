package workloads

import (
	"bytes"
	"compress/gzip"
	"hash/crc32"
	"io"
	"slices"
	"strconv"

	kgzip "github.com/klauspost/compress/gzip"
	"github.com/klauspost/pgzip"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/examples/pargzip/gz"
)

func gzipWriters() []*harness.Workload {
	return append(
		[]*harness.Workload{gzipWriter("gzip-small", "Compress %s bytes of text, 1,000 times", harness.Sizes{1024, 1024, 100}, 1000)},
		andATenth(gzipWriter("gzip", "Compress %s bytes of text", harness.Sizes{64 << 20, 16 << 20, 1<<20 + 1000}, 1))...)
}

// gzipText returns n bytes of words, the short ones more often.
func gzipText(n int) (text []byte) {
	for i := uint64(0); len(text) < n; i += 2 {
		word := mix(i) >> (50 + mix(i+1)%14)
		text = append(strconv.AppendUint(text, mix(word)>>32, 36), ' ')
	}
	return text[:n]
}

const (
	byPargzip, byPgzip = "pilfer Stage (examples/pargzip)", "pgzip"
	gzipLevel          = 6
)

// playGzip times compress on n bytes of text. The answer is the checksum of the text, read back.
func playGzip(t *harness.Trial, n int, compress func(out *bytes.Buffer, text []byte)) {
	text, out := gzipText(n), bytes.NewBuffer(make([]byte, 0, n))
	for t.Next() {
		out.Reset()
		timeAllocating(t, func() { compress(out, text) })
		t.Report(percentOfInput, 100*float64(out.Len())/float64(n))
		sum := crc32.NewIEEE()
		must(io.Copy(sum, must(gzip.NewReader(out))))
		t.Answer(uint64(sum.Sum32()))
	}
}

func gzipWriter(name, title string, sizes harness.Sizes, times int) *harness.Workload {
	const writeSize = 32 << 10 // as io.Copy's
	// open is called for each stream.
	play := func(t *harness.Trial, open func(out io.Writer) io.WriteCloser) {
		playGzip(t, t.Size, func(out *bytes.Buffer, text []byte) {
			for range times {
				out.Reset()
				z := open(out)
				for part := range slices.Chunk(text, writeSize) {
					must(z.Write(part))
				}
				check(z.Close())
			}
		})
	}
	return &harness.Workload{
		Name: "loops/" + name, Title: title, Sizes: sizes,
		Note: `All three gzip writers use klauspost/compress at level 6, and the parallel ones blocks of 1 MiB. The
others are reused through Reset, and pgzip's blocks in flight are tuned.`,
		Columns: append(slices.Clone(timeAndMemory), percentOfInput),
		Want:    func(n int) uint64 { return uint64(crc32.ChecksumIEEE(gzipText(n))) },
		Contestants: []harness.Contestant{
			{Name: byPargzip, Run: func(t *harness.Trial) {
				play(t, func(out io.Writer) io.WriteCloser { return must(gz.NewWriter(background, out, gzipLevel)) })
			}},
			{Name: byPgzip, Tune: []int{2, 4, 8}, Run: func(t *harness.Trial) {
				z := must(pgzip.NewWriterLevel(nil, gzipLevel))
				play(t, func(out io.Writer) io.WriteCloser {
					z.Reset(out)
					check(z.SetConcurrency(gz.BlockSize, t.Setting))
					return z
				})
			}},
			{Name: bySerial, Run: func(t *harness.Trial) {
				z := must(kgzip.NewWriterLevel(nil, gzipLevel))
				play(t, func(out io.Writer) io.WriteCloser { z.Reset(out); return z })
			}},
		},
		Targets: []harness.Target{harness.Ratio(harness.Time, byPargzip, byPgzip).AtMost(1.05)},
	}
}

const percentOfInput harness.Metric = "output, % of input"
