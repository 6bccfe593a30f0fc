package writer

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// normalized returns the slices of the Service's families, as the API server would store them.
func normalized(svc *corev1.Service, wanted []meta.DesiredSlice) []meta.DesiredSlice {
	var carried []meta.DesiredSlice
	for _, slice := range wanted {
		if !carriesFamily(svc, slice.AddressType) {
			continue
		}
		// The endpoints are sorted, so that a new order at the source causes no write.
		slice.Endpoints = slices.Clone(slice.Endpoints)
		slices.SortStableFunc(slice.Endpoints, meta.CompareEndpoints)
		slice.Ports = normalizedPorts(slice.Ports)
		carried = append(carried, safeToList(svc, slice))
	}
	return carried
}

func normalizedPorts(wanted []discoveryv1.EndpointPort) []discoveryv1.EndpointPort {
	ports := slices.Clone(wanted)
	for i := range ports {
		port := &ports[i]
		port.Name = cmp.Or(port.Name, new(""))
		port.Protocol = cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
	}
	return ports
}

func carriesFamily(svc *corev1.Service, family discoveryv1.AddressType) bool {
	if family == discoveryv1.AddressTypeFQDN || svc.Spec.Type == corev1.ServiceTypeExternalName {
		return false
	}
	// A dry run's Service has no families yet.
	return len(svc.Spec.IPFamilies) == 0 || slices.Contains(svc.Spec.IPFamilies, corev1.IPFamily(family))
}

// sameSlice compares field by field. It runs for every endpoint of every event, where
// reflection would be the daemon's largest cost.
func sameSlice(a, b *discoveryv1.EndpointSlice) bool {
	return sameMeta(&a.ObjectMeta, &b.ObjectMeta) &&
		meta.SamePorts(a.Ports, b.Ports) &&
		slices.EqualFunc(a.Endpoints, b.Endpoints, func(x, y discoveryv1.Endpoint) bool {
			return slices.Equal(x.Addresses, y.Addresses) &&
				ptr.Equal(x.Conditions.Ready, y.Conditions.Ready) &&
				ptr.Equal(x.Conditions.Serving, y.Conditions.Serving) &&
				ptr.Equal(x.Conditions.Terminating, y.Conditions.Terminating) &&
				ptr.Equal(x.Hostname, y.Hostname) && ptr.Equal(x.Zone, y.Zone) &&
				ptr.Equal(x.NodeName, y.NodeName) && ptr.Equal(x.TargetRef, y.TargetRef) &&
				(x.Hints == y.Hints || reflect.DeepEqual(x.Hints, y.Hints))
		})
}

// losesEndpoints reports whether a ready address of current is not ready in
// next, or has lost a port.
func losesEndpoints(current, next *discoveryv1.EndpointSlice) bool {
	losesPort := !meta.SamePorts(current.Ports, next.Ports) && !portIDsOf(next).IsSuperset(portIDsOf(current))
	ready := meta.ReadyAddresses(next.Endpoints)
	return slices.ContainsFunc(current.Endpoints, func(e discoveryv1.Endpoint) bool {
		return meta.IsReady(e) && (losesPort || !ready.HasAll(e.Addresses...))
	})
}

// portID is what ties a slice's port to a port of the Service.
type portID struct {
	name     string
	protocol corev1.Protocol
}

func portIDsOf(slice *discoveryv1.EndpointSlice) sets.Set[portID] {
	ports := sets.New[portID]()
	for _, port := range slice.Ports {
		ports.Insert(portID{ptr.Deref(port.Name, ""), ptr.Deref(port.Protocol, corev1.ProtocolTCP)})
	}
	return ports
}
