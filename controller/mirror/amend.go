package mirror

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// amender returns the Amend for a source's plan, or nil. read returns one of the source's
// slices from the cache, or nil.
func (p planner) amender(source *corev1.Service, whole plan.Plan, read func(name string) *discoveryv1.EndpointSlice) plan.Amend {
	// Load balancers, node ports, probes and zone hints judge all endpoints together. A note may
	// be about any slice.
	if !whole.IsLarge() || whole.Note != "" || p.addresses.Indirect() || source.Annotations[probe.Annotation] != "" ||
		p.stages.Zones != nil && address.AsksForHints(source) {
		return nil
	}
	return func(changed []plan.SliceName) (plan.Plan, bool) {
		list := make([]*discoveryv1.EndpointSlice, len(changed))
		for i, name := range changed {
			if list[i] = read(name.Name); list[i] == nil {
				return plan.Plan{}, false
			}
		}
		part := p.plan(source, list, true, nil)
		return part, part.Verdict == plan.Want && len(part.Services[0].Slices) == len(list)
	}
}
