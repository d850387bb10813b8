package deque

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/anishathalye/porcupine"
)

// This file states what each operation means on a sequential queue. The stress
// tests and the explorer both check their histories against it.

// A state is the sequential queue. Its values are bytes.
type state struct {
	items                     string
	capacity                  int
	pushShut, popShut, closed bool
}

func (s state) room() int { return s.capacity - len(s.items) }

func (s state) push(vs string) (state, bool) {
	s.items += vs
	return s, s.room() >= 0 && !s.closed
}

func (s state) pop(vs string) (state, bool) {
	var ok bool
	s.items, ok = strings.CutPrefix(s.items, vs)
	return s, ok
}

// An outcome is what a call did: whether it could have in a given state, and
// the state after.
type outcome struct {
	text  string
	apply func(state) (state, bool)
}

// A call performs one operation.
type call func() outcome

func did(apply func(state) (state, bool), what ...any) outcome {
	return outcome{strings.TrimSpace(fmt.Sprintln(what...)), apply}
}

// linearizable reports whether history, whose outputs are outcomes, has an order
// that respects real time and that a sequential queue allows.
func linearizable(initial state, history []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return initial },
		Step: func(s, _, output any) (bool, any) {
			next, ok := output.(outcome).apply(s.(state))
			return ok, next
		},
	}, history)
}

func describe(history []porcupine.Operation) string {
	var b strings.Builder
	for _, op := range history {
		fmt.Fprintf(&b, "\n\tclient %d, from %d to %d: %s", op.ClientId, op.Call, op.Return, op.Output.(outcome).text)
	}
	return b.String()
}

type dequeCalls struct{ *Owner[byte] }

// push returns a call that pushes the same pointer each time it is made.
func (d dequeCalls) push(v byte) call {
	return func() outcome {
		d.Push(&v)
		return did(func(s state) (state, bool) { return s.push(string(v)) }, "Push", string(v))
	}
}

func (d dequeCalls) pop() outcome { return took("Pop", d.Pop(), strings.CutSuffix) }

func (d dequeCalls) reclaim() outcome { return took("Reclaim", d.Reclaim(), strings.CutSuffix) }

func (d dequeCalls) steal() outcome { return took("Steal", d.Thief().Steal(), strings.CutPrefix) }

func took(name string, item *byte, cut func(string, string) (string, bool)) outcome {
	if item == nil {
		return did(func(s state) (state, bool) { return s, s.items == "" }, name, "nil")
	}
	return did(func(s state) (_ state, ok bool) {
		s.items, ok = cut(s.items, string(*item))
		return s, ok
	}, name, string(*item))
}

type ringCalls struct{ *Ring[byte] }

func (r ringCalls) push(v byte) call {
	return func() outcome { return pushed(string(v), count(r.TryPush(v)), true) }
}

func (r ringCalls) forcePush(v byte) call {
	return func() outcome { return pushed(string(v), count(r.core().ForcePush(v)), false) }
}

func (r ringCalls) pushBatch(vs string) call {
	return func() outcome { return pushed(vs, r.TryPushBatch([]byte(vs)), true) }
}

func (r ringCalls) pop() outcome {
	v, ok := r.TryPop()
	return popped([]byte{v}[:count(ok)], true)
}

func (r ringCalls) forcePop() outcome {
	v, ok := r.core().ForcePop()
	return popped([]byte{v}[:count(ok)], false)
}

func (r ringCalls) popBatch() outcome {
	buf := make([]byte, 2)
	return popped(buf[:r.TryPopBatch(buf)], true)
}

func (r ringCalls) shutPush() outcome {
	r.core().ShutPush()
	return did(func(s state) (state, bool) { s.pushShut = true; return s, true }, "ShutPush")
}

func (r ringCalls) openPush() outcome {
	r.core().OpenPush()
	return did(func(s state) (state, bool) { s.pushShut = false; return s, true }, "OpenPush")
}

func (r ringCalls) shutPop() outcome {
	r.core().ShutPop()
	return did(func(s state) (state, bool) { s.popShut = true; return s, true }, "ShutPop")
}

func (r ringCalls) openPop() outcome {
	r.core().OpenPop()
	return did(func(s state) (state, bool) { s.popShut = false; return s, true }, "OpenPop")
}

func count(ok bool) int {
	if ok {
		return 1
	}
	return 0
}

func pushed(vs string, n int, gated bool) outcome {
	return did(func(s state) (state, bool) {
		shut := gated && s.pushShut
		if n == 0 {
			return s, shut || s.room() == 0
		}
		s, ok := s.push(vs[:n])
		return s, ok && !shut
	}, "push", vs, "took", n)
}

func popped(vs []byte, gated bool) outcome {
	return did(func(s state) (state, bool) {
		shut := gated && s.popShut
		if len(vs) == 0 {
			return s, shut || s.items == ""
		}
		s, ok := s.pop(string(vs))
		return s, ok && !shut
	}, "pop gave", string(vs))
}

type queueCalls struct {
	*Queue[byte]
	ctx context.Context
}

func (q queueCalls) push(v byte) call {
	return func() outcome { return sent(v, q.Push(q.ctx, v)) }
}

func (q queueCalls) tryPush(v byte) call {
	return func() outcome { return sent(v, q.TryPush(v)) }
}

func (q queueCalls) pop() outcome {
	v, err := q.Pop(q.ctx)
	return received([]byte{v}, err)
}

func (q queueCalls) tryPop() outcome {
	v, err := q.TryPop()
	return received([]byte{v}, err)
}

func (q queueCalls) tryPopBatch() outcome {
	buf := make([]byte, 2)
	n, err := q.TryPopBatch(buf)
	return received(buf[:n], err)
}

func (q queueCalls) clear() outcome {
	n := q.Clear()
	return did(func(s state) (state, bool) {
		ok := len(s.items) == n
		s.items = ""
		return s, ok
	}, "Clear", n)
}

func (q queueCalls) close() outcome {
	q.Close()
	return did(func(s state) (state, bool) { s.closed = true; return s, true }, "Close")
}

// A push or pop that gives up must have met a full or empty queue.
func sent(v byte, err error) outcome {
	return did(func(s state) (state, bool) {
		switch {
		case err == nil:
			return s.push(string(v))
		case errors.Is(err, ErrClosed):
			return s, s.closed
		default:
			return s, !s.closed && s.room() == 0
		}
	}, "push", string(v), err)
}

func received(vs []byte, err error) outcome {
	return did(func(s state) (state, bool) {
		if err == nil {
			return s.pop(string(vs))
		}
		return s, s.items == "" && s.closed == errors.Is(err, ErrClosed)
	}, "pop", strconv.Quote(string(vs)), err)
}

// nearWrap returns an empty deque of two slots, whose indices wrap after the
// given number of items.
func nearWrap[T any](items uint64) *Owner[T] {
	o := new(Owner[T])
	o.top.Store(-items)
	o.bottom.Store(-items)
	o.resize(2, -items, -items)
	return o
}

func mustRing[T any](capacity int) *Ring[T] {
	r, err := NewRing[T](capacity)
	if err != nil {
		panic(err)
	}
	return r
}

// smallQueue returns a queue on a ring of the given capacity.
func smallQueue[T any](capacity int, unbounded bool) *Queue[T] {
	return &Queue[T]{ring: mustRing[T](capacity).core(), unbounded: unbounded}
}
