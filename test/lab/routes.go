package lab

import (
	"fmt"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

// HasRoutes is the condition that kube-proxy would send a Service's traffic to exactly these
// [Routes], in any order.
func (c *TestCluster) HasRoutes(namespace, service string, want ...string) func() error {
	want = slices.Sorted(slices.Values(want))
	return func() error {
		all, err := c.Cluster.Slices(c.t.Context(), namespace, service)
		if got := Routes(all); err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%s/%s in %s has the routes %v, want %v", namespace, service, c.Name, got, want)
		}
		return err
	}
}

// Routes returns the endpoints that kube-proxy would use, sorted and written like "http>10.1.0.1".
// For each port and family it takes the ready ones or, if there is none, those that are serving
// and terminating.
func Routes(all []discoveryv1.EndpointSlice) []string {
	type frontend struct {
		port   string
		family discoveryv1.AddressType
	}
	ready, used := map[frontend][]string{}, map[frontend][]string{}
	for _, slice := range all {
		for _, port := range slice.Ports {
			from := frontend{ptr.Deref(port.Name, ""), slice.AddressType}
			for _, e := range slice.Endpoints {
				route := from.port + ">" + e.Addresses[0]
				switch {
				case ptr.Deref(e.Conditions.Ready, true):
					ready[from] = append(ready[from], route)
				case ptr.Deref(e.Conditions.Serving, true) && ptr.Deref(e.Conditions.Terminating, false):
					used[from] = append(used[from], route)
				}
			}
		}
	}
	maps.Copy(used, ready)
	found := slices.Concat(slices.Collect(maps.Values(used))...)
	slices.Sort(found)
	return slices.Compact(found)
}

// DeleteSlices deletes the slices that a Service has now, and fails the test if it has none.
func (c *TestCluster) DeleteSlices(namespace, service string) {
	c.t.Helper()
	all := c.Slices(namespace, service)
	if len(all) == 0 {
		c.t.Fatalf("%s/%s in %s has no slice to delete", namespace, service, c.Name)
	}
	for _, slice := range all {
		c.DeleteSlice(namespace, slice.Name)
	}
}
