package measure

import (
	"path"
	"reflect"
	"runtime"
	"strings"
)

// A Site is a place in the user's code, and what a part has to do with it.
type Site struct {
	What     string // such as "before parallel.For"
	Function string
	File     string
	Line     int
}

// described puts a word or two before the name of the call at s.
func (s Site) described(relation string) Site {
	s.What = relation + " " + s.What
	return s
}

// siteOfFunc returns where a function is declared.
func siteOfFunc(fn any, what string) Site {
	f := runtime.FuncForPC(reflect.ValueOf(fn).Pointer())
	file, line := f.FileLine(f.Entry())
	return Site{What: what, Function: shortName(f.Name()), File: file, Line: line}
}

// stacks reads the goroutine's stack. It remembers each frame that it has seen.
type stacks struct {
	module string // how the names of pilfer's files begin in this program
	pcs    []uintptr
	frames map[uintptr]frame
}

func newStacks() *stacks {
	_, file, _, _ := runtime.Caller(0)
	return &stacks{module: strings.TrimSuffix(path.Dir(file), "runtime/internal/measure"), frames: map[uintptr]frame{}}
}

type frame struct {
	site Site // without What
	ours bool
}

// caller returns the innermost call from the user's code into pilfer, with the
// name of the function called as its What.
func (s *stacks) caller() Site {
	for depth := 16; ; depth *= 4 { // the usual call is a few frames away
		if len(s.pcs) < depth {
			s.pcs = make([]uintptr, depth)
		}
		n, called := runtime.Callers(1, s.pcs[:depth]), ""
		for _, pc := range s.pcs[:n] {
			f := s.frame(pc)
			if !f.ours {
				f.site.What = called
				return f.site
			}
			called = f.site.Function
		}
		if n < depth {
			return Site{What: called}
		}
	}
}

func (s *stacks) frame(pc uintptr) frame {
	f, known := s.frames[pc]
	if !known {
		found, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		f = frame{Site{Function: shortName(found.Function), File: found.File, Line: found.Line}, s.ours(found.File)}
		s.frames[pc] = f
	}
	return f
}

// ours reports whether a file is part of the runtime. The name of a function would
// not tell: a closure of ours that is inlined into the user's code is named after that.
func (s *stacks) ours(file string) bool {
	file, inModule := strings.CutPrefix(file, s.module)
	return inModule && !strings.HasSuffix(file, "_test.go") &&
		(strings.HasPrefix(file, "runtime/") || strings.HasPrefix(file, "internal/"))
}

// shortName turns "example.com/graph.(*Graph[...]).Run" into "graph.Graph.Run".
func shortName(function string) string {
	name := path.Base(function)
	for _, punctuation := range []string{"[...]", "(*", ")"} { // A strings.Replacer would add 35 kB to every program.
		name = strings.ReplaceAll(name, punctuation, "")
	}
	return name
}
