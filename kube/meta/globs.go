package meta

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Globs chooses among namespaces or clusters. The zero value takes all.
type Globs struct{ Include, Exclude []string }

var validGlob = regexp.MustCompile(`^[-a-z0-9*?]{1,63}$`)

// Add takes one more glob, which excludes if it starts with !.
func (g *Globs) Add(text string) error {
	glob, excludes := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "!")
	switch {
	case !validGlob.MatchString(glob):
		return fmt.Errorf("%.80q can never match; use a-z, 0-9 and dashes, with * for any text, "+
			"? for one character and a leading ! to exclude", text)
	case excludes:
		g.Exclude = append(g.Exclude, glob)
	default:
		g.Include = append(g.Include, glob)
	}
	return nil
}

// Match reports whether a name is included and not excluded.
func (g Globs) Match(name string) bool {
	return (len(g.Include) == 0 || MatchesAny(g.Include, name)) && !MatchesAny(g.Exclude, name)
}

// MatchesAny reports whether a name matches one of the globs, which must be valid. Unlike in
// path.Match, * and ? also match a slash, since label keys contain one.
func MatchesAny(globs []string, name string) bool {
	hideSlashes := func(text string) string { return strings.ReplaceAll(text, "/", ":") }
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(hideSlashes(strings.TrimSpace(glob)), hideSlashes(name))
		return matched
	})
}
