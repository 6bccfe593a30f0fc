package planner

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// ownDrains returns the drains of the key that the cluster asks for.
func (v View) ownDrains(cluster string) (drains []report.Drain, problems []meta.Problem) {
	for _, svc := range v.Drainers {
		switch asks, valid := meta.IsDrained(svc); {
		case asks:
			drains = append(drains, report.DrainOf(cache.MetaObjectToName(svc)))
		case !valid:
			problems = append(problems,
				meta.Invalidf("the annotation %s of %s/%s in %s is %.80q, so it drains nothing",
					meta.AnnotationDrain, svc.Namespace, svc.Name, cluster, svc.Annotations[meta.AnnotationDrain]).
					WithFix(`write "true" or "false"`))
		}
	}
	return drains, problems
}

// drainsWithoutService returns the drains of a member whose Service can't be read or is gone. A
// cluster that can be read still says which of its parts are drained, unless it is now another one.
func (v View) drainsWithoutService(
	cluster string, written []*discoveryv1.EndpointSlice,
) ([]report.Drain, []meta.Problem) {
	last := lastOwnDrains(written)
	if !v.Health.Healthy {
		return last, nil
	}
	drains, problems := v.ownDrains(cluster)
	if v.Hold != nil && v.Hold.Replaced {
		return append(drains, last...), problems
	}
	for _, drain := range last {
		// A Service's own drain is stored on it, and must not end because the Service went missing.
		if drain.Name != "" && meta.FindService(v.Drainers, drain.Service()) == nil {
			drains = append(drains, drain)
		}
	}
	return drains, problems
}

// lastOwnDrains returns the drains that a cluster had asked for when its slices were written.
// The local drains are left out, so that they can be ended while that cluster can't be read.
func lastOwnDrains(written []*discoveryv1.EndpointSlice) (drains []report.Drain) {
	for _, slice := range written {
		drains = append(drains, report.DrainsOn(slice.Annotations)...)
	}
	return slices.DeleteFunc(drains, func(d report.Drain) bool { return d.Source != "" })
}

// addLocalDrains completes a member's own drains with those that this cluster or a hub stores for it.
func (m *Member) addLocalDrains(in Input) {
	for _, d := range in.LocalDrains {
		if d.Source == m.name && d.Covers(in.Key) {
			m.drains = append(m.drains, d)
		}
	}
	slices.SortFunc(m.drains, report.CompareDrains)
	m.drains = slices.Compact(m.drains)
}

// drained reports whether there are drains of the member, whether they can be granted or not.
func (m *Member) drained() bool { return len(m.drains) > 0 }

// drain returns the candidates without the drained members, unless only those have ready
// endpoints.
func (r *routing) drain(members []*Member, candidates sets.Set[string]) sets.Set[string] {
	r.drained = sets.New[string]()
	for _, m := range members {
		if m.drained() {
			r.drained.Insert(m.name)
		}
	}
	if rest := candidates.Difference(r.drained); r.total(rest) > 0 || r.total(candidates) == 0 && rest.Len() > 0 {
		return rest
	}
	return candidates
}
