package workloads

// The price of going parallel where it cannot pay, or hardly.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/pgzip"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/examples/pargzip/gz"
	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

func smallInputs() []*harness.Workload {
	return []*harness.Workload{
		smallLoop("small", 100, 2), smallLoop("small-10000", 10_000, 1.3), doLoop(), doSplit(), costlySetup(), flushedStage(),
	}
}

// countUp calls loop so many times over the given number of items, and returns their sum.
func countUp(times, items int, loop func(counts []uint64)) (sum uint64) {
	counts := make([]uint64, items)
	for range times {
		loop(counts)
	}
	for _, c := range counts {
		sum += c
	}
	return sum
}

// addIndices is the cheap body of countUp's loops.
func addIndices(counts []uint64, lo, hi int) {
	for i := lo; i < hi; i++ {
		counts[i] += uint64(i)
	}
}

func addIndicesInRanges(w *pilfer.Worker, counts []uint64) {
	parallel.ForRange(w, len(counts), func(_ *pilfer.Worker, lo, hi int) { addIndices(counts, lo, hi) })
}

// counting returns a contestant whose round is countUp.
func counting(name string, items int, loop func(p harness.Params, counts []uint64)) harness.Contestant {
	return harness.Contestant{Name: name, Run: timed(func(p harness.Params) uint64 {
		return countUp(p.Size, items, func(counts []uint64) { loop(p, counts) })
	})}
}

// shortLoop sets the given contestants beside serial code and plain goroutines.
func shortLoop(name, title string, items int, target harness.Target, ours ...harness.Contestant) *harness.Workload {
	times := min(50_000, 50_000_000/items)
	return &harness.Workload{
		Name:  "loops/" + name,
		Title: title,
		Sizes: harness.Sizes{times, times / 5, times / 500},
		Item:  "loop",
		Want:  func(times int) uint64 { return uint64(times) * sumBelow(items) },
		Contestants: append(ours,
			counting(bySerial, items, func(_ harness.Params, counts []uint64) { addIndices(counts, 0, items) }),
			counting(byChunks, items, func(p harness.Params, counts []uint64) {
				chunks(p.Workers, items, func(lo, hi int) { addIndices(counts, lo, hi) })
			})),
		Targets: []harness.Target{target},
	}
}

// callEach is parallel.For without a scheduler. Like For, it cannot inline its body.
//
//go:noinline
func callEach(n int, body func(w *pilfer.Worker, i int)) {
	for i := range n {
		body(nil, i)
	}
}

// claimEach is callEach that publishes each index before it starts, as For must.
//
//go:noinline
func claimEach(n int, claimed *atomic.Uint64, body func(w *pilfer.Worker, i int)) {
	for i := range n {
		claimed.Add(1)
		body(nil, i)
	}
}

func smallLoop(name string, items int, bar float64) *harness.Workload {
	const byCalls = "serial, with For's calls"
	return shortLoop(name, fmt.Sprintf("A loop over %d cheap items, %%s times, inside a task", items), items,
		harness.Ratio(harness.Each, byFor, byCalls).AtMost(bar),
		harness.Contestant{Name: byFor, Run: forked(func(w *pilfer.Worker, times int) uint64 {
			return countUp(times, items, func(counts []uint64) {
				parallel.For(w, items, func(_ *pilfer.Worker, i int) { counts[i] += uint64(i) })
			})
		})},
		harness.Contestant{Name: byForRange, Run: forked(func(w *pilfer.Worker, times int) uint64 {
			return countUp(times, items, func(counts []uint64) { addIndicesInRanges(w, counts) })
		})},
		counting(byCalls, items, func(_ harness.Params, counts []uint64) {
			callEach(items, func(_ *pilfer.Worker, i int) { counts[i] += uint64(i) })
		}),
		counting(byCalls+" and claims", items, func(_ harness.Params, counts []uint64) {
			claimEach(items, new(atomic.Uint64), func(_ *pilfer.Worker, i int) { counts[i] += uint64(i) })
		}))
}

func doLoop() *harness.Workload {
	const items, byDo = 1000, "pilfer Do and ForRange"
	return shortLoop("do", "A loop over 1,000 cheap items, %s times, each under a Do of its own", items,
		harness.Ratio(harness.Each, byDo, bySerial).AtMost(2.2),
		counting(byDo, items, func(_ harness.Params, counts []uint64) {
			pilfer.Do(func(w *pilfer.Worker) { addIndicesInRanges(w, counts) })
		}))
}

// A small tree has 64 leaves of about 100 ns.
const smallTreeDepth, smallTreeLeaf = 6, 128

func smallTreeSerial(depth int) uint64 {
	if depth == 0 {
		return churn(1, smallTreeLeaf)
	}
	return smallTreeSerial(depth-1) + smallTreeSerial(depth-1)
}

func smallTreeSplit(w *pilfer.Worker, depth int) uint64 {
	if depth == 0 {
		return churn(1, smallTreeLeaf)
	}
	a, b := pilfer.Split(w, smallTreeSplit, depth-1, depth-1)
	return a + b
}

func doSplit() *harness.Workload {
	const byDo = "pilfer Do and Split"
	repeating := func(tree func() uint64) func(*harness.Trial) {
		return timed(func(p harness.Params) (sum uint64) {
			for range p.Size {
				sum += tree()
			}
			return sum
		})
	}
	return &harness.Workload{
		Name:  "loops/do-split",
		Title: "A recursion with 64 leaves of about 100 ns, %s times, each under a Do of its own",
		Sizes: harness.Sizes{10_000, 3000, 20},
		Item:  "call",
		Want:  func(times int) uint64 { return uint64(times) * churn(1, smallTreeLeaf) << smallTreeDepth },
		Contestants: []harness.Contestant{
			{Name: byDo, Run: repeating(func() (sum uint64) {
				pilfer.Do(func(w *pilfer.Worker) { sum = smallTreeSplit(w, smallTreeDepth) })
				return sum
			})},
			{Name: bySerial, Run: repeating(func() uint64 { return smallTreeSerial(smallTreeDepth) })},
		},
		Targets: []harness.Target{
			harness.Ratio(harness.Each, byDo, bySerial).AtMost(1.2),
			harness.Ratio(harness.CPU, byDo, bySerial).AtMost(1.2),
		},
	}
}

// costlySetup shows what ForRange pays for not knowing that its items are all cheap.
func costlySetup() *harness.Workload {
	const items, setup = 20_000, 16_000 // steps of churn
	body := func(counts []uint64, lo, hi int) {
		spend(setup)
		addIndices(counts, lo, hi)
	}
	return &harness.Workload{
		Name:  "loops/setup",
		Title: "A loop over 20,000 cheap items whose ranges take about 13 µs to set up, %s times",
		Sizes: harness.Sizes{300, 100, 2},
		Item:  "loop",
		Want:  func(times int) uint64 { return uint64(times) * sumBelow(items) },
		Contestants: []harness.Contestant{
			counting(byForRange, items, func(_ harness.Params, counts []uint64) {
				pilfer.Do(func(w *pilfer.Worker) {
					parallel.ForRange(w, items, func(_ *pilfer.Worker, lo, hi int) { body(counts, lo, hi) })
				})
			}),
			counting(byChunks, items, func(p harness.Params, counts []uint64) {
				chunks(p.Workers, items, func(lo, hi int) { body(counts, lo, hi) })
			}),
		},
	}
}

// A flusher is a compressing writer for a stream of messages.
type flusher interface {
	io.WriteCloser
	Flush() error
}

// A stagedDeflater does pgzip's work for short messages through a Stage: it deflates
// each alone, with no dictionary, and takes the checksum. It must be flushed after each
// Write, and so has one message in flight.
type stagedDeflater struct {
	*parallel.Stage[[]byte]
	out       io.Writer
	crc, size uint32
}

func newStagedDeflater(out io.Writer, level int) *stagedDeflater {
	must(out.Write([]byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255}))
	z, deflated, deflater := &stagedDeflater{out: out}, new(bytes.Buffer), must(flate.NewWriter(nil, level))
	z.Stage = must(parallel.NewStage(background, 1,
		func(_ *pilfer.Worker, message []byte) (*bytes.Buffer, error) {
			deflater.Reset(deflated)
			must(deflater.Write(message))
			return deflated, deflater.Flush()
		},
		func(_ *pilfer.Worker, deflated *bytes.Buffer) error {
			_, err := deflated.WriteTo(out)
			return err
		}))
	return z
}

func (z *stagedDeflater) Write(p []byte) (int, error) {
	z.crc, z.size = crc32.Update(z.crc, crc32.IEEETable, p), z.size+uint32(len(p))
	return len(p), z.Push(bytes.Clone(p))
}

func (z *stagedDeflater) Close() error {
	check(z.Stage.Close())
	lastBlock := []byte{3, 0} // an empty one
	_, err := z.out.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(lastBlock, z.crc), z.size))
	return err
}

func flushedStage() *harness.Workload {
	const byStage, message = "pilfer Stage", 500
	playing := func(open func(out io.Writer) flusher) func(*harness.Trial) {
		return func(t *harness.Trial) {
			playGzip(t, t.Size*message, func(out *bytes.Buffer, text []byte) {
				z := open(out)
				for part := range slices.Chunk(text, message) {
					must(z.Write(part))
					check(z.Flush())
				}
				check(z.Close())
			})
		}
	}
	return &harness.Workload{
		Name:  "loops/flush",
		Title: "Compress %s messages of 500 bytes into one stream, with a flush after each",
		Note: `pgzip deflates a short message with no dictionary, and the Stage here does the same. The example keeps
its compressor from one message to the next, and so compresses better.`,
		Sizes:   harness.Sizes{3000, 1000, 10},
		Item:    "message",
		Columns: []harness.Metric{harness.Each, harness.CPU, percentOfInput},
		Want:    func(n int) uint64 { return uint64(crc32.ChecksumIEEE(gzipText(n * message))) },
		Contestants: []harness.Contestant{
			{Name: byStage, Run: playing(func(out io.Writer) flusher { return newStagedDeflater(out, gzipLevel) })},
			{Name: byPgzip, Run: playing(func(out io.Writer) flusher { return must(pgzip.NewWriterLevel(out, gzipLevel)) })},
			{Name: byPargzip, Run: playing(func(out io.Writer) flusher { return must(gz.NewWriter(background, out, gzipLevel)) })},
		},
		Targets: []harness.Target{harness.Ratio(harness.Each, byStage, byPgzip).AtMost(1.1)},
	}
}
