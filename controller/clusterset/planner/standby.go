package planner

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file lists the endpoints of a cluster that is drained or stands by, in a form that no data plane
// sends new traffic to while another endpoint is ready.

// standingBy returns such a slice. lastResort is true if kube-proxy should use them
// while no endpoint is ready.
func (d Decision) standingBy(
	m *Member, slice meta.DesiredSlice, source *sourceSlice, lastResort bool,
) meta.DesiredSlice {
	if d.hasOwnPortNumber(slice.AddressType, slice.Ports) {
		slice.OnlyReady, lastResort = !m.drained(), false
	}
	if lastResort && hasUDPPort(slice.Ports) {
		source.Idle = d.idlePeriodOf(sliceID{source.ID, slice.AddressType})
		lastResort = d.udp.mayServe(source.Idle)
	}
	slice.Endpoints = keptOut(slice, terminating(lastResort))
	return slice
}

// servedPortNumbers is nil without OVN-Kubernetes. That applies kube-proxy's rule to each port number by
// itself, so it sends traffic to a terminating endpoint if no ready one has the same number.
func (d Decision) servedPortNumbers() map[meta.Route]sets.Set[int32] {
	if !d.OVN {
		return nil
	}
	numbers := map[meta.Route]sets.Set[int32]{}
	for _, m := range d.Members {
		for _, slice := range m.slices {
			if !slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
				continue
			}
			for _, port := range m.mergedPorts(slice.Ports) {
				route := meta.Route{Family: slice.AddressType, Port: *port.Name}
				if m.fixed || d.routing.serving.Has(m.name) || d.standby[m.name].Has(route) {
					numbers[route] = numbers[route].Union(sets.New(ptr.Deref(port.Port, 0)))
				}
			}
		}
	}
	return numbers
}

// hasOwnPortNumber reports whether OVN-Kubernetes would send traffic to terminating endpoints on some
// ports, although others are ready.
func (d Decision) hasOwnPortNumber(family discoveryv1.AddressType, ports []discoveryv1.EndpointPort) bool {
	return slices.ContainsFunc(ports, func(port discoveryv1.EndpointPort) bool {
		served, anyReady := d.portNumbers[meta.Route{Family: family, Port: *port.Name}]
		return anyReady && !served.Has(ptr.Deref(port.Port, 0))
	})
}

// emptyStandbyNote says which standbys in place have no endpoints listed, and what follows from that.
func (d Decision) emptyStandbyNote() string {
	const effect = " until svcbridge promotes it, so it can't take over while svcbridge is down"
	if d.mode != modeStandby {
		return ""
	}
	// The writer leaves out whatever is not ready under this field.
	if d.Local.Spec.PublishNotReadyAddresses {
		return "under publishNotReadyAddresses, a standby has no endpoints listed" + effect
	}
	empty := map[string]bool{}
	for _, m := range d.Members {
		for _, slice := range m.slices {
			if !m.fixed && !d.routing.serving.Has(m.name) &&
				d.hasOwnPortNumber(slice.AddressType, m.mergedPorts(slice.Ports)) {
				empty[m.name] = true
			}
		}
	}
	if len(empty) == 0 {
		return ""
	}
	return "under OVN-Kubernetes, a standby with other port numbers (" + kube.Sample(slices.Collect(maps.Keys(empty))) +
		") has no endpoints listed" + effect
}
