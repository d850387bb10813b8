package spec

import (
	"fmt"
	"slices"
	"strings"
)

// An Enum names a run of consecutive values.
type Enum[E ~int] struct {
	what  string
	first E
	names []string
}

// NewEnum names first, first+1 and so on. Messages call such a value a what.
func NewEnum[E ~int](what string, first E, names ...string) Enum[E] {
	return Enum[E]{what, first, names}
}

// Check returns an error if v has no name.
func (e Enum[E]) Check(v E) error {
	if v < e.first || v >= e.first+E(len(e.names)) {
		return e.unknown(fmt.Sprint(int(v)))
	}
	return nil
}

// Name returns v's name, or failing that its number.
func (e Enum[E]) Name(v E) string {
	if e.Check(v) != nil {
		return fmt.Sprintf("%s(%d)", e.what, int(v))
	}
	return e.names[v-e.first]
}

// Marshal returns v's name.
func (e Enum[E]) Marshal(v E) ([]byte, error) {
	if err := e.Check(v); err != nil {
		return nil, fmt.Errorf("pilfer: %w", err)
	}
	return []byte(e.Name(v)), nil
}

// Unmarshal sets *v to the value that text names. Letter case, spaces, hyphens
// and underscores do not matter.
func (e Enum[E]) Unmarshal(v *E, text []byte) error {
	word := squeeze(string(text))
	i := slices.IndexFunc(e.names, func(name string) bool { return squeeze(name) == word })
	if i < 0 {
		return fmt.Errorf("pilfer: %w", e.unknown(fmt.Sprintf("%q", text)))
	}
	*v = e.first + E(i)
	return nil
}

func (e Enum[E]) unknown(value string) error {
	return fmt.Errorf("unknown %s %s (want one of: %s)", e.what, value, strings.Join(e.names, ", "))
}

func squeeze(word string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '-' || r == '_' {
			return -1
		}
		return r
	}, strings.ToLower(word))
}
