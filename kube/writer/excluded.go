package writer

import "github.com/svcbridge/svcbridge/kube/meta"

// ExcludedError refuses a write in a namespace that belongs to another installation.
type ExcludedError struct{ Problem meta.Problem }

func (e ExcludedError) Error() string { return e.Problem.Message() }

// ExcludeNamespaces replaces the namespaces in which nothing is written, each with the problem that says why.
// The writer keeps the map.
func (w *Writer) ExcludeNamespaces(problems map[string]meta.Problem) { w.excluded.Store(&problems) }

// ExcludedNamespaces returns the map that ExcludeNamespaces last got. It must not be changed.
func (w *Writer) ExcludedNamespaces() map[string]meta.Problem {
	if problems := w.excluded.Load(); problems != nil {
		return *problems
	}
	return nil
}
