package main

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/pilfer/pilfer/internal/prim"
)

// A spacing is a distance between words that different workers write.
type spacing struct {
	name  string
	bytes uintptr
}

// The last spacing is pilfer's own, to which the others are compared.
var spacings = []spacing{{"packed", 8}, {"line", 64}, {"padded", prim.LineSize}}

// words returns n words at this spacing. The first starts a 128-byte block, and
// nothing else lives in the blocks that they occupy. Since the work reaches them
// through pointers, every spacing runs the very same instructions.
func (s spacing) words(n int) []*atomic.Int64 {
	const wordSize = 8
	arena := make([]atomic.Int64, (n+1)*prim.LineSize/wordSize)
	offset := -uintptr(unsafe.Pointer(&arena[0])) % prim.LineSize
	words := make([]*atomic.Int64, n)
	for i := range words {
		words[i] = &arena[offset/wordSize]
		offset += s.bytes
	}
	return words
}

// A job is work for two workers at once. Each side returns a checksum, and the
// two must add up to want.
type job struct {
	sides [2]func() int64
	want  int64
}

// A work makes jobs of n operations.
type work struct {
	name, about string
	prepare     func(s spacing, n int64) job
}

var works = []work{
	{"counters", "each worker adds to a counter of its own", counters},
	{"deques", "each worker pushes to and pops from a deque of its own", deques},
	{"steal", "one worker pushes to a deque and the other steals", steal},
}

func counters(s spacing, n int64) job {
	w := s.words(2)
	return job{want: 2 * n, sides: [2]func() int64{
		func() int64 { return count(w[0], n) },
		func() int64 { return count(w[1], n) },
	}}
}

//go:noinline
func count(counter *atomic.Int64, n int64) int64 {
	for range n {
		counter.Add(1)
	}
	return counter.Load()
}

func deques(s spacing, n int64) job {
	w := s.words(4)
	a, b := &deque{top: w[0], bottom: w[1]}, &deque{top: w[2], bottom: w[3]}
	return job{want: 2 * sumBelow(n), sides: [2]func() int64{
		func() int64 { return forkAndJoin(a, n) },
		func() int64 { return forkAndJoin(b, n) },
	}}
}

// forkAndJoin uses d as a worker does whose forks nobody steals.
//
//go:noinline
func forkAndJoin(d *deque, n int64) (sum int64) {
	d.push(0) // An outer fork, so that no pop has to race for the last item.
	for i := range n {
		d.push(i)
		item, _ := d.pop()
		sum += item
	}
	return sum
}

func steal(s spacing, n int64) job {
	w := s.words(2)
	d := &deque{top: w[0], bottom: w[1]}
	return job{want: sumBelow(n), sides: [2]func() int64{
		func() int64 { produce(d, n); return 0 },
		func() int64 { return consume(d, n) },
	}}
}

//go:noinline
func produce(d *deque, n int64) {
	for i := int64(0); i < n; {
		if d.push(i) {
			i++
		}
	}
}

//go:noinline
func consume(d *deque, n int64) (sum int64) {
	for n > 0 {
		if item, ok := d.steal(); ok {
			sum += item
			n--
		}
	}
	return sum
}

func sumBelow(n int64) int64 { return n * (n - 1) / 2 }

// check reports whether the sides' checksums show that all the work was done.
func (j job) check(a, b int64) error {
	if a+b != j.want {
		return fmt.Errorf("wrong checksum: got %d, want %d", a+b, j.want)
	}
	return nil
}
