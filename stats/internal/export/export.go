// Package export has what the exporters of metrics share.
package export

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pilfer/pilfer/stats"
)

// Label turns a name into valid UTF-8, one to one. Both formats refuse a whole
// export for one invalid string.
func Label(name string) string {
	if !utf8.ValidString(name) || strings.HasPrefix(name, `"`) {
		return strconv.Quote(name)
	}
	return name
}

// Runtimes returns the label of each source, or why they cannot be exported together.
func Runtimes(sources []stats.Source) ([]string, error) {
	if len(sources) == 0 {
		return nil, errors.New("no source to collect from")
	}
	var labels []string
	for i, src := range sources {
		if src == nil || IsNilPointer(src) {
			return nil, fmt.Errorf("source %d is nil", i)
		}
		name := src.Stats().Name
		if slices.Contains(labels, Label(name)) {
			return nil, fmt.Errorf("two runtimes are named %q; give each its own Config.Name", name)
		}
		labels = append(labels, Label(name))
	}
	return labels, nil
}

// IsNilPointer reports whether an interface holds a nil pointer, as it does when a
// *Runtime is passed before it has been made. Such an interface is not itself nil.
func IsNilPointer[I any](value I) bool {
	v := reflect.ValueOf(value)
	return v.Kind() == reflect.Pointer && v.IsNil()
}

// Bit returns 1 for true and 0 for false.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
