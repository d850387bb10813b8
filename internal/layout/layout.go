// Package layout finds out, by reflection, where the fields of the runtime's hot
// structs lie. Its test keeps apart what different CPUs write, and the cache-line
// lab prints the offsets.
package layout

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/pilfer/pilfer/internal/prim"
	"github.com/pilfer/pilfer/runtime"
)

// A Struct is the layout of one type.
type Struct struct {
	Name   string // with its package, without type arguments
	Size   uintptr
	Fields []Field // in order, without padding
}

// A Field is a range of a Struct's bytes. A struct that is embedded by value and
// has padding of its own is replaced by its fields, named like "forks.top".
type Field struct {
	Name         string
	Offset, Size uintptr
}

// Hot returns, by name, every struct with padding that a runtime is made of.
func Hot() ([]Struct, error) {
	rt, err := runtime.New(runtime.Config{Workers: 1})
	if err != nil {
		return nil, err
	}
	defer rt.Close()
	// A slot's feed is behind an interface, so only a value reveals its type.
	scheduler := reflect.ValueOf(rt).Elem().FieldByName("engine").Elem().FieldByName("Sched").Elem()
	slot := scheduler.FieldByName("everyPosition").Index(0).Elem().FieldByName("slot")
	load, _ := reflect.PointerTo(slot.Type()).MethodByName("Load")
	feed := reflect.NewAt(load.Type.Out(0).Elem(), slot.FieldByName("v").UnsafePointer()).Elem().FieldByName("feed").Elem()

	seen := map[reflect.Type]bool{}
	reach(reflect.TypeOf(rt), seen)
	reach(feed.Type(), seen)

	var hot []Struct
	for t := range seen {
		if padded(t) {
			name, _, _ := strings.Cut(t.String(), "[")
			hot = append(hot, Struct{name, t.Size(), fields(t, "", 0)})
		}
	}
	slices.SortFunc(hot, func(a, b Struct) int { return cmp.Compare(a.Name, b.Name) })
	// Instances of one generic type mostly have one layout.
	return slices.CompactFunc(hot, func(a, b Struct) bool { return reflect.DeepEqual(a, b) }), nil
}

// reach adds t to seen, with all the types that it holds or points to.
func reach(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		reach(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			reach(f.Type, seen)
		}
	}
}

// padded reports whether t is a struct that holds a [prim.Pad], at any depth.
func padded(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Type == reflect.TypeFor[prim.Pad]() || padded(f.Type) {
			return true
		}
	}
	return false
}

func fields(t reflect.Type, prefix string, base uintptr) []Field {
	var all []Field
	for f := range t.Fields() {
		switch {
		case f.Name == "_":
		case padded(f.Type):
			all = append(all, fields(f.Type, prefix+f.Name+".", base+f.Offset)...)
		default:
			all = append(all, Field{prefix + f.Name, base + f.Offset, f.Type.Size()})
		}
	}
	return all
}
