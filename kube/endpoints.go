package kube

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// IsReady reports whether an endpoint takes traffic. A missing condition
// means that it does.
func IsReady(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }

// IsServing reports whether an endpoint takes traffic and can answer it. With
// publishNotReadyAddresses, a failing or terminating Pod is still called ready.
func IsServing(e discoveryv1.Endpoint) bool {
	return IsReady(e) && ptr.Deref(e.Conditions.Serving, true) && !ptr.Deref(e.Conditions.Terminating, false)
}

// CountReady counts the ready endpoints of a Service's slices.
func CountReady(list []*discoveryv1.EndpointSlice) int { return countEndpoints(list, IsReady) }

// CountServing counts the endpoints that IsServing accepts. Failover goes by it.
func CountServing(list []*discoveryv1.EndpointSlice) int { return countEndpoints(list, IsServing) }

// countEndpoints lets the larger family stand for both, since a dual-stack pod
// is in one slice of each.
func countEndpoints(list []*discoveryv1.EndpointSlice, counts func(discoveryv1.Endpoint) bool) int {
	ready := map[discoveryv1.AddressType]sets.Set[string]{}
	most := 0
	for _, slice := range list {
		if ready[slice.AddressType] == nil {
			ready[slice.AddressType] = sets.New[string]()
		}
		for _, e := range slice.Endpoints {
			if counts(e) && len(e.Addresses) > 0 {
				ready[slice.AddressType].Insert(e.Addresses[0])
			}
		}
		most = max(most, ready[slice.AddressType].Len())
	}
	return most
}

// LabelSourceCluster names the cluster that a slice's endpoints are in (KEP-1645).
const LabelSourceCluster = "multicluster.kubernetes.io/source-cluster"

// sliceController manages the slices that Kubernetes makes from a selector.
const sliceController = "endpointslice-controller.k8s.io"

// OwnSlices leaves out the slices that some tool has imported into a cluster
// from others, and names those others. A slice that Kubernetes made from a
// selector has local Pods, whatever labels it inherited from its Service.
func OwnSlices(cluster string, list []*discoveryv1.EndpointSlice) (own []*discoveryv1.EndpointSlice, others []string) {
	for _, slice := range list {
		if from := slice.Labels[LabelSourceCluster]; from == "" || from == cluster || slice.Labels[discoveryv1.LabelManagedBy] == sliceController {
			own = append(own, slice)
		} else {
			others = append(others, from)
		}
	}
	return own, others
}

// ParseAddress returns an address if an EndpointSlice may hold it.
func ParseAddress(text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(text)
	addr = addr.Unmap()
	return addr, err == nil && addr.Zone() == "" &&
		!addr.IsUnspecified() && !addr.IsLoopback() && !addr.IsLinkLocalUnicast() && !addr.IsLinkLocalMulticast()
}

// AddressTypeOf returns the kind of slice that an address belongs in.
func AddressTypeOf(addr netip.Addr) discoveryv1.AddressType {
	if addr.Is4() {
		return discoveryv1.AddressTypeIPv4
	}
	return discoveryv1.AddressTypeIPv6
}

// FilterAddresses returns a copy of endpoints in which each address is replaced
// by what keep returns for it. The addresses that it refuses are returned too,
// and an endpoint with none left goes.
func FilterAddresses(endpoints []discoveryv1.Endpoint, keep func(string) (string, bool)) (kept []discoveryv1.Endpoint, dropped []string) {
	kept = make([]discoveryv1.Endpoint, 0, len(endpoints))
	for _, e := range endpoints {
		var addresses []string
		for _, text := range e.Addresses {
			if address, ok := keep(text); ok {
				addresses = append(addresses, address)
			} else {
				dropped = append(dropped, text)
			}
		}
		if e.Addresses = addresses; len(addresses) > 0 {
			kept = append(kept, e)
		}
	}
	return kept, dropped
}

// Sample lists the first few of some values, for a message.
func Sample(values []string) string {
	const shown = 3
	values = sets.List(sets.New(values...))
	if len(values) <= shown {
		return strings.Join(values, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(values[:shown], ", "), len(values)-shown)
}

// usableSlices returns the wanted slices as the API server would store them,
// less the addresses for which it would refuse a whole slice.
func (p *pass) usableSlices(svc *corev1.Service, wanted []Slice) []Slice {
	var usable []Slice
	var invalid []string
	for _, slice := range wanted {
		var dropped []string
		slice.Endpoints, dropped = FilterAddresses(slice.Endpoints, func(text string) (string, bool) {
			addr, ok := ParseAddress(text)
			if ok && strings.Contains(text, ":") {
				text = addr.String() // IPv6 must be canonical
			}
			return text, ok && AddressTypeOf(addr) == slice.AddressType
		})
		invalid = append(invalid, dropped...)
		if !carriesFamily(svc, slice.AddressType) {
			continue
		}
		// A source may reorder its endpoints, which is no change.
		slices.SortStableFunc(slice.Endpoints, func(a, b discoveryv1.Endpoint) int { return strings.Compare(a.Addresses[0], b.Addresses[0]) })
		slice.Ports = slices.Clone(slice.Ports)
		for i := range slice.Ports {
			port := &slice.Ports[i]
			port.Name, port.Protocol = cmp.Or(port.Name, ptr.To("")), cmp.Or(port.Protocol, ptr.To(corev1.ProtocolTCP))
		}
		usable = append(usable, slice)
	}
	if len(invalid) > 0 {
		p.report(ReasonAddressDropped, "Service %s/%s leaves out %s: an endpoint must be an IP address that is not loopback, link-local or unspecified; correct this at the source",
			svc.Namespace, svc.Name, Sample(invalid))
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

// sameSlice spells the comparison out because it runs for every endpoint of
// every event, where reflection is the daemon's largest cost.
func sameSlice(a, b *discoveryv1.EndpointSlice) bool {
	return sameMeta(&a.ObjectMeta, &b.ObjectMeta) &&
		slices.EqualFunc(a.Ports, b.Ports, func(x, y discoveryv1.EndpointPort) bool {
			return ptr.Equal(x.Name, y.Name) && ptr.Equal(x.Port, y.Port) && ptr.Equal(x.Protocol, y.Protocol) && ptr.Equal(x.AppProtocol, y.AppProtocol)
		}) &&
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
		if IsReady(e) {
			ready.Insert(e.Addresses...)
		}
	}
	return slices.ContainsFunc(current.Endpoints, func(e discoveryv1.Endpoint) bool {
		return IsReady(e) && (losesPort || !ready.HasAll(e.Addresses...))
	})
}
