package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file plans a Service for a registry outside Kubernetes, which knows only a name and
// instances with addresses and ports.

const (
	instancePortName = "default"
	// maxSliceEndpoints is the API server's limit.
	maxSliceEndpoints = 1000
)

// Instance is one registered process, as its source gives it.
type Instance struct {
	Address string
	Port    int
	Ready   bool
}

var illegalInName = regexp.MustCompile(`[^a-z0-9-]`)

// ServiceName returns the Service's name for a registered one, or "" if that
// has no letter or digit.
func ServiceName(registered string) string {
	name := strings.Trim(illegalInName.ReplaceAllString(strings.ToLower(registered), "-"), "-")
	if name != "" && name[0] <= '9' {
		name = "svc-" + name
	}
	return meta.FitName(name)
}

// Unnameable returns the plan for a registered name for which ServiceName returns "".
func Unnameable(registered string) Plan {
	return Plan{Verdict: Skip, Problems: []meta.Problem{meta.Problemf(ReasonInvalid,
		"%.80q can't name a Service; register it under a name with one of a-z or 0-9", registered)}}
}

// PlanInstances plans a ClusterIP Service with the instances as its endpoints. existing holds the
// key's present Services, so that the plan can keep their port and ClusterIPs.
func PlanInstances(objectMeta metav1.ObjectMeta, instances []Instance, existing []*corev1.Service) Plan {
	var current corev1.ServiceSpec
	if svc := meta.FindService(existing, Key{Namespace: objectMeta.Namespace, Name: objectMeta.Name}); svc != nil {
		current = svc.Spec
	}
	usable, problems := usableEndpoints(instances)
	port := choosePort(instances, usable, current)
	// Keep an ExternalName Service if no instance has a usable IP address, because an alias also
	// works for instances with host names.
	if port == 0 || len(usable) == 0 && current.Type == corev1.ServiceTypeExternalName {
		return Plan{Verdict: Skip, Problems: problems}
	}
	svc := &corev1.Service{ObjectMeta: objectMeta, Spec: corev1.ServiceSpec{
		Ports:      []corev1.ServicePort{{Name: instancePortName, Port: port}},
		IPFamilies: chooseFamilies(usable, current),
	}}
	return Plan{
		Verdict:  Want,
		Services: []meta.DesiredService{{Service: svc, Slices: usable.slices()}},
		Problems: append(problems, usable.unsupportedFamily(current)...),
	}
}

// endpointSet maps each address and port to whether it is ready.
type endpointSet map[netip.AddrPort]bool

func usableEndpoints(instances []Instance) (endpointSet, []meta.Problem) {
	usable := endpointSet{}
	var badAddresses, badPorts []string
	for _, instance := range instances {
		switch addr, ok := meta.ParseAddress(instance.Address); {
		case !ok:
			badAddresses = append(badAddresses, fmt.Sprintf("%.80q", instance.Address))
		case !instance.hasPort():
			badPorts = append(badPorts, addr.String())
		default:
			endpoint := netip.AddrPortFrom(addr, uint16(instance.Port))
			usable[endpoint] = usable[endpoint] || instance.Ready
		}
	}
	var problems []meta.Problem
	if len(badAddresses) > 0 {
		problems = append(problems, meta.Problemf(meta.ReasonAddressDropped,
			"left out %s; register an IP address that is not loopback, link-local or unspecified, and no host name", kube.Sample(badAddresses)))
	}
	if len(badPorts) > 0 {
		problems = append(problems, meta.Problemf(meta.ReasonAddressDropped,
			"left out %s for want of a port; register one from 1 to 65535", kube.Sample(badPorts)))
	}
	return usable, problems
}

func (i Instance) hasPort() bool { return len(validation.IsValidPortNum(i.Port)) == 0 }

// choosePort keeps the Service's present port while any instance uses it. Otherwise it returns the
// most common port, or the lowest of several that are equally common.
func choosePort(instances []Instance, usable endpointSet, current corev1.ServiceSpec) int32 {
	var present int32
	if len(current.Ports) > 0 {
		present = current.Ports[0].Port
	}
	counts := map[int32]int{}
	for _, instance := range instances {
		if instance.hasPort() {
			counts[int32(instance.Port)] = 0
		}
	}
	if _, used := counts[present]; used || len(counts) == 0 {
		return present
	}
	for endpoint := range usable {
		counts[int32(endpoint.Port())]++
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(counts)), func(a, b int32) int {
		return cmp.Or(cmp.Compare(counts[a], counts[b]), cmp.Compare(b, a))
	})
}

// chooseFamilies never removes a family, because the Service would lose that family's ClusterIP.
func chooseFamilies(usable endpointSet, current corev1.ServiceSpec) []corev1.IPFamily {
	families := sets.New(current.IPFamilies...)
	if prefersDualStack(current) {
		families.Insert(corev1.IPv4Protocol, corev1.IPv6Protocol)
	}
	for endpoint := range usable {
		families.Insert(corev1.IPFamily(meta.AddressTypeOf(endpoint.Addr())))
	}
	return sets.List(families)
}

func prefersDualStack(spec corev1.ServiceSpec) bool {
	return ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyPreferDualStack
}

// unsupportedFamily reports the endpoints whose IP family the cluster lacks. That shows when the
// Service prefers dual stack and has been given only one family.
func (t endpointSet) unsupportedFamily(current corev1.ServiceSpec) []meta.Problem {
	if !prefersDualStack(current) || len(current.IPFamilies) != 1 {
		return nil
	}
	var outside []string
	for endpoint := range t {
		if corev1.IPFamily(meta.AddressTypeOf(endpoint.Addr())) != current.IPFamilies[0] {
			outside = append(outside, endpoint.Addr().String())
		}
	}
	if len(outside) == 0 {
		return nil
	}
	return []meta.Problem{meta.Problemf(meta.ReasonAddressDropped,
		"left out %s, as this cluster has only %s Services; register an address of that family", kube.Sample(outside), current.IPFamilies[0])}
}

// slices returns at least one slice for each IP family and port number, since a slice has one
// family and one number for each port name.
func (t endpointSet) slices() []meta.DesiredSlice {
	type kind struct {
		family discoveryv1.AddressType
		port   uint16
	}
	groups := map[kind][]discoveryv1.Endpoint{}
	for _, endpoint := range slices.SortedFunc(maps.Keys(t), netip.AddrPort.Compare) {
		k, ready := kind{meta.AddressTypeOf(endpoint.Addr()), endpoint.Port()}, t[endpoint]
		groups[k] = append(groups[k], discoveryv1.Endpoint{
			Addresses:  []string{endpoint.Addr().String()},
			Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &ready},
		})
	}
	var all []meta.DesiredSlice
	for k, endpoints := range groups {
		all = append(all, split(meta.DesiredSlice{
			ID:          strconv.Itoa(int(k.port)) + "/",
			AddressType: k.family,
			Ports:       []discoveryv1.EndpointPort{{Name: ptr.To(instancePortName), Port: ptr.To(int32(k.port))}},
			Endpoints:   endpoints,
		}, 0)...)
	}
	slices.SortFunc(all, func(a, b meta.DesiredSlice) int {
		return cmp.Or(cmp.Compare(a.AddressType, b.AddressType), cmp.Compare(a.ID, b.ID))
	})
	return all
}

// split divides a slice that is too large in two, by one bit of each address's hash. If a sorted
// list were cut instead, adding one endpoint would move others between slices, and each of those
// would be in no slice between two writes.
func split(slice meta.DesiredSlice, bit int) []meta.DesiredSlice {
	if len(slice.Endpoints) <= maxSliceEndpoints {
		return []meta.DesiredSlice{slice}
	}
	halves := [2]meta.DesiredSlice{slice, slice}
	for i := range halves {
		halves[i].ID, halves[i].Endpoints = slice.ID+strconv.Itoa(i), nil
	}
	for _, endpoint := range slice.Endpoints {
		half := &halves[sha256.Sum256([]byte(endpoint.Addresses[0]))[bit/8]>>(bit%8)&1]
		half.Endpoints = append(half.Endpoints, endpoint)
	}
	return append(split(halves[0], bit+1), split(halves[1], bit+1)...)
}
