//go:build pilfer_explore

package layout

// Counting shared writes. Under the explorer every atomic and mutex of package prim
// carries a hash of its last writer, so each write changes its bytes, also one that
// is undone at once, like a Lock. The test copies all that a runtime is made of after
// each operation, and names the fields that keep changing.
//
// It cannot see package-level variables (a wake also writes sched.running), nor a write
// outside package prim that is undone within the operation. A context's anchors are such
// variables, and package taskctx tests that requests neither share nor renew them.

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pilfer/pilfer/internal/explore"
	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/internal/sched"
	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/stats"
	"github.com/pilfer/pilfer/task"
)

// private are the types of which each slot or Worker has its own, with all that they lead to.
var private = []string{"sched.slot", "sched.position", "sched.Worker", "sched.cell", "admit.slotDeque", "job.stripe", "future.outsideWait"}

// A word is a field of a shared object.
type word struct {
	name  string
	line  line
	bytes []byte // its very memory
}

// A line is the fields of one object that no padding parts. The explorer's types
// are larger than the real ones, so offsets would not tell.
type line struct {
	object unsafe.Pointer
	pads   int
}

// A memory is the shared words that some roots lead to.
type memory struct {
	seen  map[reflect.Value]bool
	words map[unsafe.Pointer]word
}

func typeName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.String(), "[")
	return name
}

// object adds v, which is addressable.
func (m *memory) object(v reflect.Value, name string) {
	if v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()); !m.seen[v] && !slices.Contains(private, typeName(v.Type().Elem())) {
		m.seen[v] = true
		m.field(v.Elem(), name, &line{object: v.UnsafePointer()})
	}
}

func (m *memory) field(v reflect.Value, name string, at *line) {
	t := v.Type()
	switch {
	case t == reflect.TypeFor[prim.Pad]():
		at.pads++
	case t.Kind() == reflect.Struct && strings.Contains(t.PkgPath(), "/pilfer/") && !strings.HasSuffix(t.PkgPath(), "/prim"):
		for f, field := range v.Fields() {
			m.field(field, name+"."+f.Name, at)
		}
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			m.field(v.Index(i), name+"[]", at)
		}
	default:
		// A pointer may lead into the middle of an object. The word belongs to the outermost.
		address := v.Addr().UnsafePointer()
		if old, ok := m.words[address]; t.Size() > 0 && (!ok || uintptr(at.object) < uintptr(old.line.object)) {
			m.words[address] = word{name, *at, unsafe.Slice((*byte)(address), t.Size())}
		}
		m.follow(v, name)
	}
}

func (m *memory) follow(v reflect.Value, name string) {
	switch v.Kind() {
	case reflect.Interface:
		m.follow(v.Elem(), name)
	case reflect.Pointer:
		if t := v.Type().Elem(); v.IsNil() || strings.HasSuffix(t.PkgPath(), "/explore") {
			return
		} else if t.Name() != "" {
			name = typeName(t)
		}
		m.object(v.Elem(), name)
	case reflect.Slice:
		if v.Type().Elem() == reflect.TypeFor[stats.Counter]() { // a stripe for each slot
			return
		}
		for i := range v.Len() {
			m.object(v.Index(i), name+"[]")
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			m.follow(field, name)
		}
	}
}

// sharedWrites returns the fields that at least every other call of op writes, and
// how many lines a call writes on average.
func sharedWrites(root any, op func()) (fields []string, lines float64) {
	const calls = 64
	fields = []string{}
	for range 4 { // whatever is made on first use
		op()
	}
	m := memory{seen: map[reflect.Value]bool{}, words: map[unsafe.Pointer]word{}}
	m.follow(reflect.ValueOf(root), "")
	counts, before := map[string]int{}, map[unsafe.Pointer]string{}
	for range calls {
		for i, w := range m.words {
			before[i] = string(w.bytes)
		}
		op()
		written := map[line]bool{}
		for i, w := range m.words {
			if before[i] != string(w.bytes) {
				written[w.line] = true
				if counts[w.name]++; counts[w.name] == calls/2 {
					fields = append(fields, w.name)
				}
			}
		}
		lines += float64(len(written)) / calls
	}
	slices.Sort(fields)
	return fields, lines
}

func TestExploreSharedWritesOfEachOperation(t *testing.T) {
	type env struct {
		ctx, server context.Context
		rt          *runtime.Runtime
		w           *runtime.Worker
		q, limited  *runtime.Queue
	}
	nothing := func(context.Context) (int, error) { return 0, nil }
	half := func(*runtime.Worker) {}
	roundTrip := func(ctx context.Context, to runtime.Executor, opts ...task.Option) {
		f, err := runtime.Submit(ctx, to, nothing, opts...)
		if err == nil {
			_, err = f.Wait(ctx)
		}
		explore.Assert(err == nil, "%v", err)
	}
	for name, c := range map[string]struct {
		op      func(env)
		outside bool
		workers int // 1 if zero
		policy  runtime.Policy
		lines   int
		fields  string // not listed where they are many
	}{
		"a fork":                       {op: func(e env) { runtime.JoinVoid(e.w, half, half) }},
		"a child and its wait":         {op: func(e env) { roundTrip(e.ctx, e.rt) }},
		"a child in a named queue":     {op: func(e env) { roundTrip(e.ctx, e.q) }},
		"a child of a higher priority": {op: func(e env) { roundTrip(e.ctx, e.rt, task.WithPriority(task.High)) }},
		"a child under Fair":           {policy: runtime.Fair, op: func(e env) { roundTrip(e.ctx, e.rt) }, lines: 3},
		"a tenant's child":             {op: func(e env) { roundTrip(e.ctx, e.rt, task.WithTenant("t", 1)) }, lines: 7},
		"a request under the server's context": {op: func(e env) {
			e.ctx.Done() // another request, since the explorer's anchors do not outlast their last
			f, _ := runtime.Submit(e.server, e.rt, func(ctx context.Context) (int, error) { roundTrip(ctx, e.rt); return 0, nil })
			_, _ = f.Wait(e.server)
		}},
		"a bare child": {op: func(e env) { _ = e.rt.Go(e.ctx, func() {}) }},
		"a group and its wait": {op: func(e env) {
			g := e.rt.NewGroup(e.ctx)
			for range 2 {
				g.Go(func(context.Context) error { return nil })
			}
			_ = g.Wait()
		}},
		"a child under MaxConcurrent": {op: func(e env) { roundTrip(e.ctx, e.limited) }, lines: 3},
		"a child with a key":          {op: func(e env) { roundTrip(e.ctx, e.rt, task.WithKey("k")) }, lines: 1},
		"a child with a timeout":      {op: func(e env) { roundTrip(e.ctx, e.rt, task.WithTimeout(time.Hour)) }, lines: 1},
		"a child with a dependency": {lines: 3, op: func(e env) {
			first, _ := runtime.Submit(e.ctx, e.rt, nothing)
			roundTrip(e.ctx, e.rt, task.After(first))
		}},
		"a steal that wakes a worker": {workers: 2, lines: 1, fields: "sched.Scheduler.idle.sets[].free sched.Scheduler.idle.word", op: func(e env) {
			stolen := prim.NewSignal()
			runtime.JoinVoid(e.w, func(*runtime.Worker) { stolen.Wait() }, func(*runtime.Worker) { stolen.Post() })
		}},
		"a function from outside": {outside: true, lines: 2, op: func(e env) { _ = e.rt.Go(e.ctx, func() {}) }},
		"Blocking":                {op: func(env) { runtime.Blocking(func() {}) }},
		"DoContext in a task":     {op: func(e env) { _ = runtime.DoContext(e.ctx, func(*runtime.Worker) error { return nil }) }},
		"the visit of a Do":       {outside: true, op: func(e env) { schedulerOf(e.rt).Visit(nil, nil, func(*sched.Worker) {}) }},
		"a task from outside and its wait": { // which wakes a worker
			outside: true, op: func(e env) { roundTrip(e.ctx, e.rt) },
			lines: 4, fields: "mpmc.Ring.cells[].stamp mpmc.Ring.head mpmc.Ring.tail sched.Scheduler.idle.sets[].free sched.Scheduler.idle.word",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var fields []string
			var lines float64
			result := explore.Run(explore.Options{MaxSteps: 1 << 20}, func() {
				explore.Coast()
				rt, err := runtime.New(runtime.Config{Workers: max(c.workers, 1), Policy: c.policy, QueueSize: 1024})
				explore.Assert(err == nil, "%v", err)
				q, err := rt.NewQueue(runtime.QueueConfig{Name: "named"})
				explore.Assert(err == nil, "%v", err)
				limited, err := rt.NewQueue(runtime.QueueConfig{Name: "limited", MaxConcurrent: 8})
				explore.Assert(err == nil, "%v", err)
				server, cancel := context.WithCancel(context.Background())
				defer cancel()
				measure := func(ctx context.Context, w *runtime.Worker) {
					fields, lines = sharedWrites(rt, func() { c.op(env{ctx, server, rt, w, q, limited}) })
				}
				if c.outside {
					measure(context.Background(), nil)
				} else {
					err = rt.Run(server, func(w *runtime.Worker) error { measure(w.Context(), w); return nil })
				}
				explore.Assert(err == nil && rt.Close() == nil, "%v", err)
			})
			require.Nil(t, result.Failure)
			if c.lines == 0 || c.fields != "" {
				assert.Equal(t, strings.Fields(c.fields), fields)
			}
			assert.InDelta(t, c.lines, lines, 0.4, "%v", fields) // a few calls reserve room, or reach a checkpoint
		})
	}
}

func schedulerOf(rt *runtime.Runtime) *sched.Scheduler {
	return (*sched.Scheduler)(reflect.ValueOf(rt).Elem().FieldByName("engine").Elem().FieldByName("Sched").UnsafePointer())
}
