package plan

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file decides which of a remote's Services may be imported.

// AnnotationExportTo names, on a source Service, the clusters that may import it.
const AnnotationExportTo = meta.Prefix + "export-to"

// Globs chooses among namespaces or clusters. The zero value takes all.
type Globs struct{ Include, Exclude []string }

var validGlob = regexp.MustCompile(`^[-a-z0-9*?]{1,63}$`)

// Add takes one more glob, which excludes if it starts with !.
func (g *Globs) Add(text string) error {
	glob, excludes := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "!")
	switch {
	case !validGlob.MatchString(glob):
		return fmt.Errorf("%.80q can never match; use a-z, 0-9 and dashes, with * for any text, ? for one character and a leading ! to exclude", text)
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

// SplitList splits an annotation at commas, spaces and line breaks. An editor's byte order
// mark counts as a space.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) })
}

// ImportRules are the choices of both sides on what crosses from one remote.
type ImportRules struct {
	// Importer is this cluster's --cluster-name, which may be "".
	Importer   string
	Namespaces Globs
}

// Skips returns why a Service is left out on purpose, or "". If its annotation can't be
// read, the error says so, and the Service must be neither newly imported nor removed.
func (r ImportRules) Skips(svc *corev1.Service) (reason string, _ error) {
	if !r.Namespaces.Match(svc.Namespace) {
		return "--import-namespaces leaves out the namespace " + svc.Namespace, nil
	}
	text, limited := svc.Annotations[AnnotationExportTo]
	if !limited {
		return "", nil
	}
	var importers Globs
	entries := SplitList(text)
	if len(entries) == 0 {
		return "", fmt.Errorf("the annotation %s is empty; name clusters, or write * for all or !* for none", AnnotationExportTo)
	}
	for _, entry := range entries {
		if err := importers.Add(entry); err != nil {
			return "", fmt.Errorf("in the annotation %s, %w", AnnotationExportTo, err)
		}
	}
	// A daemon without a name can't tell whether an exclusion means it.
	if r.Importer == "" && (!slices.Contains(importers.Include, "*") || len(importers.Exclude) > 0) {
		return fmt.Sprintf("its annotation %s is %.80q, and a daemon without --cluster-name matches only *", AnnotationExportTo, text), nil
	}
	if !importers.Match(r.Importer) {
		return fmt.Sprintf("its annotation %s is %.80q, which leaves out %s", AnnotationExportTo, text, r.Importer), nil
	}
	return "", nil
}
