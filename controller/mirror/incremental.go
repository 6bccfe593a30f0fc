package mirror

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// incremental returns the update for a source's plan. read returns one of the source's slices from
// the cache, or nil.
func (p planner) incremental(
	source *corev1.Service, whole plan.Plan, caches endpoints.Caches, read func(name string) *discoveryv1.EndpointSlice,
) plan.IncrementalUpdate {
	want := whole.Services[0]
	want.Slices = nil
	return func(changed []plan.SliceName) (plan.Plan, bool) {
		list := make([]*discoveryv1.EndpointSlice, len(changed))
		for i, name := range changed {
			list[i] = read(name.Name)
		}
		if slices.Contains(list, nil) {
			return plan.Plan{}, false
		}
		own, imported := meta.OwnSlices(p.remote, list)
		group, possible := caches.Update(p.sourceOf(source, own))
		part := want
		part.Slices = group.WithoutFailover()
		return plan.Plan{Verdict: plan.Want, Services: []meta.DesiredService{part}}, possible && len(imported) == 0
	}
}
