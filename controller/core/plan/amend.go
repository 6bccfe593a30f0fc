package plan

import "github.com/svcbridge/svcbridge/kube/meta"

// SliceName names one of a key's source slices.
type SliceName struct{ Cluster, Name string }

// Amend returns its plan's Services with only the slices that follow from the changed ones. It
// returns false if the change may affect anything else. It is called for one change after
// another, and never again once it has returned false.
type Amend func(changed []SliceName) (Plan, bool)

// amendFrom is the number of endpoints from which a whole plan costs more than a write.
const amendFrom = 500

// IsLarge reports whether a plan is worth keeping in memory for its Amend.
func (p *Plan) IsLarge() bool {
	return len(p.Services) > 0 && meta.CountEndpoints(p.Services[0].Slices) >= amendFrom
}
