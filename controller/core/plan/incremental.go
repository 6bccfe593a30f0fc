package plan

// SliceName names one of a key's source slices.
type SliceName struct{ Cluster, Name string }

// IncrementalUpdate returns its plan's Services with only the slices that follow from the changed
// ones. It returns false if the change may affect anything else. It is called for one change after
// another, and never again once it has returned false.
type IncrementalUpdate func(changed []SliceName) (Plan, bool)
