package meta

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestOwnSlices(t *testing.T) {
	for _, test := range []struct {
		cluster, label, manager string
		own                     bool
	}{
		{"east", "", "", true},
		{"east", "east", "other-tool", true},
		{"east", "north", "other-tool", false},
		{"east", "north", "endpointslicemirroring-controller.k8s.io", false},
		{"east", "north", SliceController, true},
		{"", "north", "", false},
	} {
		slice := &discoveryv1.EndpointSlice{}
		slice.Labels = map[string]string{LabelSourceCluster: test.label, discoveryv1.LabelManagedBy: test.manager}
		if own, others := OwnSlices(test.cluster, []*discoveryv1.EndpointSlice{slice}); (len(own) == 1) != test.own ||
			(len(others) == 1) == test.own {
			t.Errorf("%+v: got %d slices, and the others %v", test, len(own), others)
		}
	}
}
