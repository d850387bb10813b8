package workspan

import (
	"path"
	"reflect"
	"runtime"
	"strings"
)

// A site is a [Site] without its time.
type site struct {
	what, function, file string
	line                 int
}

// described puts a word or two before the name of the call at s.
func (s site) described(relation string) site {
	s.what = relation + " " + s.what
	return s
}

// siteOfFunc returns where a function is declared.
func siteOfFunc(fn any, what string) site {
	f := runtime.FuncForPC(reflect.ValueOf(fn).Pointer())
	file, line := f.FileLine(f.Entry())
	return site{what: what, function: shortName(f.Name()), file: file, line: line}
}

// stacks reads the goroutine's stack. It remembers each frame that it has seen.
type stacks struct {
	module string // how the names of pilfer's files begin in this program
	pcs    []uintptr
	frames map[uintptr]frame
}

func newStacks() *stacks {
	_, file, _, _ := runtime.Caller(0)
	return &stacks{module: strings.TrimSuffix(path.Dir(file), "runtime/workspan"), frames: map[uintptr]frame{}}
}

type frame struct {
	site site // without what
	ours bool
}

// caller returns the innermost call from the user's code into pilfer, with the
// name of the function called as its what.
func (s *stacks) caller() site {
	for depth := 16; ; depth *= 4 { // the usual call is a few frames away
		if len(s.pcs) < depth {
			s.pcs = make([]uintptr, depth)
		}
		n, called := runtime.Callers(1, s.pcs[:depth]), ""
		for _, pc := range s.pcs[:n] {
			f := s.frame(pc)
			if !f.ours {
				f.site.what = called
				return f.site
			}
			called = f.site.function
		}
		if n < depth {
			return site{what: called}
		}
	}
}

func (s *stacks) frame(pc uintptr) frame {
	f, known := s.frames[pc]
	if !known {
		found, _ := runtime.CallersFrames([]uintptr{pc}).Next()
		f = frame{site{function: shortName(found.Function), file: found.File, line: found.Line}, s.ours(found.File)}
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
func shortName(function string) string { return punctuation.Replace(path.Base(function)) }

var punctuation = strings.NewReplacer("[...]", "", "(*", "", ")", "")
