package writer

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// usableSlices returns the wanted slices as the API server would store them. It drops each
// address that would make the server refuse the whole slice.
func (r *reconciliation) usableSlices(svc *corev1.Service, wanted []meta.DesiredSlice) []meta.DesiredSlice {
	var usable []meta.DesiredSlice
	var invalid []string
	for _, slice := range wanted {
		var dropped []string
		slice.Endpoints, dropped = meta.FilterAddresses(slice.Endpoints, func(text string) (string, bool) {
			addr, ok := meta.ParseAddress(text)
			if ok && strings.Contains(text, ":") {
				text = addr.String() // The server accepts only the canonical form of an IPv6 address.
			}
			return text, ok && meta.AddressTypeOf(addr) == slice.AddressType
		})
		invalid = append(invalid, dropped...)
		if !carriesFamily(svc, slice.AddressType) {
			continue
		}
		// The endpoints are sorted, so that a new order at the source causes no write.
		slices.SortStableFunc(slice.Endpoints, func(a, b discoveryv1.Endpoint) int { return strings.Compare(a.Addresses[0], b.Addresses[0]) })
		slice.Ports = slices.Clone(slice.Ports)
		for i := range slice.Ports {
			port := &slice.Ports[i]
			port.Name, port.Protocol = cmp.Or(port.Name, ptr.To("")), cmp.Or(port.Protocol, ptr.To(corev1.ProtocolTCP))
		}
		usable = append(usable, slice)
	}
	if len(invalid) > 0 {
		r.report(meta.ReasonAddressDropped, "Service %s/%s leaves out %s: an endpoint must be an IP address that is not loopback, link-local or unspecified; correct this at the source",
			svc.Namespace, svc.Name, kube.Sample(invalid))
	}
	return usable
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
	losesPort := slices.ContainsFunc(current.Ports, func(old discoveryv1.EndpointPort) bool {
		return !slices.ContainsFunc(next.Ports, func(port discoveryv1.EndpointPort) bool {
			return ptr.Equal(port.Name, old.Name) && ptr.Equal(port.Protocol, old.Protocol)
		})
	})
	ready := make(sets.Set[string], len(next.Endpoints))
	for _, e := range next.Endpoints {
		if meta.IsReady(e) {
			ready.Insert(e.Addresses...)
		}
	}
	return slices.ContainsFunc(current.Endpoints, func(e discoveryv1.Endpoint) bool {
		return meta.IsReady(e) && (losesPort || !ready.HasAll(e.Addresses...))
	})
}
