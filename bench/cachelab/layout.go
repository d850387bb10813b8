package main

import (
	"fmt"
	"io"

	"github.com/pilfer/pilfer/internal/layout"
)

// lineSize is the unit in which perf c2c reports.
const lineSize = 64

// printLayout prints the hot struct of that name, or all of them.
func printLayout(out io.Writer, name string) error {
	hot, err := layout.Hot()
	if err != nil {
		return err
	}
	hot, err = choose("layout", name, hot, func(s layout.Struct) string { return s.Name })
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Lines are %d bytes, counted from the start of the struct.\n", lineSize)
	for _, s := range hot {
		fmt.Fprintf(out, "\n%s, %d bytes\n  offset   size     line  in line  field\n", s.Name, s.Size)
		for _, f := range s.Fields {
			first, last := f.Offset/lineSize, (f.Offset+max(f.Size, 1)-1)/lineSize
			lines := fmt.Sprint(first)
			if last != first {
				lines = fmt.Sprintf("%d-%d", first, last)
			}
			fmt.Fprintf(out, "  %6d %6d %8s     %#02x  %s\n", f.Offset, f.Size, lines, f.Offset%lineSize, f.Name)
		}
	}
	return nil
}
