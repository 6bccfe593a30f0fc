package writer

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// withTerminating is web, with a first slice whose endpoint is terminating.
func withTerminating(serving bool, sliceTexts ...string) []meta.DesiredService {
	return edited(web(sliceTexts...), func(want *meta.DesiredService) {
		want.Slices[0].Endpoints[0].Conditions = discoveryv1.EndpointConditions{
			Ready: new(false), Serving: &serving, Terminating: new(true),
		}
	})
}

func secondLikeFirst(want *meta.DesiredService) {
	endpoints := want.Slices[0].Endpoints
	endpoints[1].Conditions = endpoints[0].Conditions
}

func withBackendPerSlice(want *meta.DesiredService) {
	want.ClusterLabel, want.KeepsCapacity = meta.LabelBackend, true
	for i, slice := range want.Slices {
		want.Slices[i].Labels = map[string]string{meta.LabelBackend: slice.ID}
	}
}

func TestApplyLeavesAnEndpointThatNoOutdatedSliceHides(t *testing.T) {
	const (
		deleteA, updateA = "delete endpointslices web/a", "update endpointslices web/a"
		updateB, updateC = "update endpointslices web/b", "update endpointslices web/c"
		createB, createC = "create endpointslices web/b", "create endpointslices web/c"
	)
	before := withTerminating(false, "a=10.0.0.1", "b=10.0.0.2")
	allOfA := map[string]error{deleteA: errInternal, updateA: errInternal}
	runApplyCases(t, map[string]applyCase{
		"the outdated slice goes first": {
			before: before, wanted: web("b=10.0.0.1"), trust: Routine, calls: []string{deleteA, updateB},
		},
		"it is emptied if it can't be deleted": {
			before: before, wanted: web("b=10.0.0.1"), trust: Routine, failures: map[string]error{deleteA: errInternal},
			calls: []string{deleteA, updateA, updateB}, fails: true,
		},
		"the last endpoint stays if it can't be emptied either": {
			before: before, wanted: web("b=10.0.0.1"), trust: Routine, failures: allOfA,
			calls: []string{deleteA, updateA}, fails: true,
		},
		"the last endpoint stays if it can't be updated": {
			before: before, wanted: withTerminating(false, "a=10.0.0.3", "b=10.0.0.1"), trust: Routine,
			failures: allOfA, calls: []string{updateA}, fails: true,
		},
		"the last endpoint's slice is not deleted": {
			before: before, wanted: web("c=10.0.0.1"), trust: Routine, failures: allOfA,
			calls: []string{createC, deleteA, updateA}, fails: true,
		},
		"nothing waits if another endpoint serves": {
			before: before, wanted: web("b=10.0.0.1,10.0.0.3"), trust: Routine, failures: allOfA,
			calls: []string{deleteA, updateA, updateB}, fails: true,
		},
		"nothing waits for an entry that kube-proxy would fall back on": {
			before: withTerminating(true, "a=10.0.0.1", "b=10.0.0.2"), wanted: web("b=10.0.0.1"), trust: Routine,
			failures: allOfA, calls: []string{deleteA, updateA, updateB}, fails: true,
		},
		"an update doesn't count on one that comes after it": {
			before: withTerminating(false, "a=10.0.0.1", "b=10.0.0.2", "c=10.0.0.1"), trust: Routine,
			wanted: web("b=10.0.0.1", "c=10.0.0.3"), failures: allOfA,
			calls: []string{deleteA, updateA, updateC}, fails: true,
		},
		"the last endpoint stays while the outdated slice stands in for one that can't be created": {
			before: edited(withTerminating(false, "a=10.0.0.1,10.0.0.3", "b=10.0.0.2"), secondLikeFirst),
			wanted: web("b=10.0.0.1", "c=10.0.0.3"), trust: Routine,
			failures: map[string]error{createC: errInternal}, calls: []string{createC, updateA}, fails: true,
		},
		"nothing waits in a headless Service, whose DNS has every ready entry": {
			before: edited(withTerminating(false, "a=10.0.0.1", "b=10.0.0.2"), headless),
			wanted: edited(web("b=10.0.0.1"), headless), trust: Routine, failures: allOfA,
			calls: []string{deleteA, updateA, updateB}, fails: true,
		},
		"a last resort stays if its ready entry in another backend's slice can't be created": {
			before: edited(withTerminating(true, "a=10.0.0.1"), withBackendPerSlice),
			wanted: edited(web("b=10.0.0.1"), withBackendPerSlice), trust: Routine,
			failures: map[string]error{createB: errInternal}, calls: []string{createB}, fails: true,
		},
	})
}
