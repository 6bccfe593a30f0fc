package address

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// maxOverload is how many times its even share of the traffic an endpoint may get through
// hints. kube-proxy itself has no such limit.
const maxOverload = 3

// Zones counts the local cluster's ready nodes in each zone. Traffic is taken to start
// evenly on all of them.
type Zones map[string]int

// ZonesOf counts the nodes that are ready and have a zone.
func ZonesOf(nodes []Node) Zones {
	zones := Zones{}
	for _, node := range nodes {
		if node.Ready && node.Zone != "" {
			zones[node.Zone]++
		}
	}
	return zones
}

// AsksForHints reports whether a Service wants its traffic to stay in its zone.
func AsksForHints(svc *corev1.Service) bool {
	mode, set := svc.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if !set {
		mode = svc.Annotations[corev1.AnnotationTopologyMode]
	}
	return ptr.Deref(svc.Spec.TrafficDistribution, "") != "" || strings.EqualFold(strings.TrimSpace(mode), "auto")
}

// Hint gives each ready endpoint a hint for its own zone, if every local zone is served
// well that way. It returns what the status should say.
func (z Zones) Hint(wanted []meta.DesiredSlice) (note string) {
	if obstacle := z.obstacle(wanted); obstacle != "" {
		return "no zone hints: " + obstacle
	}
	hintOwnZones(wanted)
	return "zone hints keep traffic in its zone"
}

// KeepHints stands in for Hint while the local zones are not known. A Service that has hints keeps
// them, and its new endpoints get them too, since kube-proxy ignores all hints if one is missing.
func KeepHints(wanted []meta.DesiredSlice, written []*discoveryv1.EndpointSlice) (note string) {
	hinted := slices.ContainsFunc(written, func(slice *discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Hints != nil })
	})
	if !hinted {
		return "no zone hints: the local Nodes have not been read"
	}
	hintOwnZones(wanted)
	return "the zone hints stay as they were, since the local Nodes have not been read"
}

func hintOwnZones(wanted []meta.DesiredSlice) {
	for i := range wanted {
		endpoints := slices.Clone(wanted[i].Endpoints)
		for n, e := range endpoints {
			if meta.IsReady(e) && e.Zone != nil {
				endpoints[n].Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: *e.Zone}}}
			}
		}
		wanted[i].Endpoints = endpoints
	}
}

// obstacle judges each port and family by itself, as kube-proxy does.
func (z Zones) obstacle(wanted []meta.DesiredSlice) string {
	if len(z) == 0 {
		return "no ready local node has the label " + corev1.LabelTopologyZone
	}
	routes := map[meta.Route]Zones{}
	for _, slice := range wanted {
		ready := Zones{}
		for _, e := range slice.Endpoints {
			if meta.IsReady(e) {
				ready[ptr.Deref(e.Zone, "")]++
			}
		}
		if len(ready) == 0 || len(slice.Ports) == 0 {
			continue
		}
		for _, route := range meta.RoutesOf(slice.AddressType, slice.Ports) {
			if routes[route] == nil {
				routes[route] = Zones{}
			}
			for zone, count := range ready {
				routes[route][zone] += count
			}
		}
	}
	if len(routes) == 0 {
		return "no endpoint is ready"
	}
	for _, route := range slices.SortedFunc(maps.Keys(routes), meta.Route.Compare) {
		if obstacle := z.overloaded(routes[route]); obstacle != "" {
			return obstacle
		}
	}
	return ""
}

func (z Zones) overloaded(endpoints Zones) string {
	if endpoints[""] > 0 {
		return "a ready endpoint has no zone"
	}
	for _, zone := range slices.Sorted(maps.Keys(z)) {
		if endpoints[zone] == 0 {
			return "no endpoint is ready in the local zone " + zone
		}
		if z[zone]*endpoints.total() > maxOverload*endpoints[zone]*z.total() {
			return fmt.Sprintf("the endpoints in %s would get over %d times their share of the traffic",
				zone, maxOverload)
		}
	}
	return ""
}

func (z Zones) total() (sum int) {
	for _, count := range z {
		sum += count
	}
	return sum
}
