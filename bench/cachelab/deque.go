package main

import (
	"sync/atomic"

	"github.com/pilfer/pilfer/internal/prim"
)

const dequeSize = 4096

// A deque is a Chase-Lev deque of fixed size whose indices can be put anywhere.
// Package deque has the real one, with its layout fixed and its protocol explained.
type deque struct {
	_      prim.Pad
	top    *atomic.Int64 // the oldest item; whoever takes that raises it
	bottom *atomic.Int64 // the next push; only the owner writes it
	_      prim.Pad
	items  [dequeSize]atomic.Int64
	_      prim.Pad
}

func (d *deque) push(item int64) bool {
	bottom := d.bottom.Load()
	if bottom-d.top.Load() == dequeSize {
		return false
	}
	d.items[bottom%dequeSize].Store(item)
	d.bottom.Store(bottom + 1)
	return true
}

func (d *deque) pop() (item int64, ok bool) {
	newest := d.bottom.Add(-1)
	top := d.top.Load()
	if top < newest {
		return d.items[newest%dequeSize].Load(), true
	}
	if ok = top == newest && d.top.CompareAndSwap(top, top+1); ok {
		item = d.items[newest%dequeSize].Load()
	}
	d.bottom.Store(newest + 1)
	return item, ok
}

func (d *deque) steal() (item int64, ok bool) {
	top := d.top.Load()
	if top >= d.bottom.Load() {
		return 0, false
	}
	item = d.items[top%dequeSize].Load()
	return item, d.top.CompareAndSwap(top, top+1)
}
