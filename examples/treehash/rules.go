package main

import (
	"regexp"
	"strings"
)

// space is what git takes for white space. Like its case folding, it knows only ASCII.
const space = " \t\r\n"

func lower(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, s)
}

// On every system git refuses names that Windows could take for .git, and
// symbolic links that it could take for .gitmodules. Windows ignores case and
// trailing dots and spaces, starts a stream's name at a colon, splits paths at a
// backslash, and gives long names an 8-character alias. These match lowered names.
var (
	likeDotGit = regexp.MustCompile(`(?s)(^|.\\)(\.git|git~1)[. ]*($|[:\\])`)

	likeGitmodules = regexp.MustCompile(`(?s)(^|.\\)(\.gitmodules|gitmod~[1-4]|` +
		`gi7eba~[1-9]|gi7eb~[1-9]\d|gi7e~[1-9]\d{2}|gi7~[1-9]\d{3}|gi~[1-9]\d{4}|g~[1-9]\d{5}|~[1-9]\d{6}` +
		`)[. ]*($|:)`)
)

// refusedByGit reports whether git would refuse to add e, which lies in the
// directory dir of the work tree.
func refusedByGit(dir string, e entry) bool {
	if e.mode == modeSymlink {
		inGitmodules := strings.Contains(separator+lower(dir), separator+".gitmodules"+separator)
		if inGitmodules || likeGitmodules.MatchString(lower(e.name)) {
			return true
		}
	}
	suspect := e.name[0] == '.' || strings.ContainsAny(e.name, `~\`) // spares most names the regexp
	return suspect && likeDotGit.MatchString(lower(e.name))
}

// asksForConversion reports whether the text of a .gitattributes file sets an
// attribute that can make git store other bytes than a file holds.
func asksForConversion(attributes string) bool {
	for line := range strings.Lines(strings.TrimPrefix(attributes, "\ufeff")) {
		fields := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(space, r) })
		if len(fields) == 0 || fields[0][0] == '#' {
			continue
		}
		for _, attribute := range fields[1:] {
			switch name, _, _ := strings.Cut(attribute, "="); name {
			case "text", "crlf", "eol", "ident", "filter", "working-tree-encoding":
				return true
			}
		}
	}
	return false
}
