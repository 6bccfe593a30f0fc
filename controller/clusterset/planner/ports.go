package planner

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// standbyPorts returns, for each standby cluster, the merged ports that it serves because
// no serving cluster has an endpoint for them. The failover order is applied to each such
// port separately.
func (d Decision) standbyPorts() map[string]sets.Set[string] {
	// Clients of a headless Service get all its addresses from DNS, whatever the
	// port, so a standby's endpoints would take traffic on the other ports too.
	if d.Merge.winner.Headless || d.routing.serving.Len() == len(d.Members) {
		return nil
	}
	ports := map[string]sets.Set[string]{}
	for _, port := range d.Merge.ports {
		r := d.routing
		r.ready = d.countServing(func(routed []discoveryv1.EndpointPort) bool {
			return slices.ContainsFunc(routed, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name })
		})
		if r.total(r.serving) > 0 {
			continue
		}
		candidates := sets.New[string]()
		for name, ready := range r.ready {
			if ready > 0 && r.policy.rank(name) >= 0 {
				candidates.Insert(name)
			}
		}
		// As for the whole Service, a withdrawn or drained cluster stays if no other can serve.
		for _, out := range []sets.Set[string]{r.withdrawn, r.drained} {
			if rest := candidates.Difference(out); rest.Len() > 0 {
				candidates = rest
			}
		}
		for name := range r.preferred(candidates) {
			ports[name] = ports[name].Union(sets.New(port.Name))
		}
	}
	return ports
}
