// Topwords ranks the words of a tree's Go files in two ways, and prints the work and
// the span of each. It is the case that docs/profiling.md walks through.
//
// Usage:
//
//	topwords DIR
package main

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/workspan"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal(`usage: topwords DIR, such as "$(go env GOROOT)/src"`)
	}
	if err := run(os.DirFS(os.Args[1]), os.Stdout); err != nil {
		log.Fatalf("topwords: %q: %v", os.Args[1], err)
	}
}

func run(tree fs.FS, out io.Writer) error {
	files, err := readGoFiles(tree)
	if err != nil {
		return err
	}
	for _, rank := range []func(*runtime.Worker, []string) []wordCount{rankWithSerialMerge, rankInParallel} {
		var ranking []wordCount
		report := workspan.Measure(64, func(w *runtime.Worker) { ranking = rank(w, files) })
		if _, err := fmt.Fprintf(out, "%d words, first %v\n%s\n\n", len(ranking), ranking[:min(len(ranking), 3)], report); err != nil {
			return err
		}
	}
	return nil
}

func readGoFiles(tree fs.FS) (files []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || path.Ext(name) != ".go" {
			return err
		}
		text, err := fs.ReadFile(tree, name)
		files = append(files, string(text))
		return err
	})
	return files, err
}
