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

// This file makes a Service of what a registry outside Kubernetes knows: a
// name, and instances that each have an address and a port.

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

// Unnameable is the plan for a name of which ServiceName leaves nothing.
func Unnameable(registered string) Plan {
	return Plan{Verdict: Skip, Problems: []meta.Problem{meta.Problemf(ReasonInvalid,
		"%.80q can't name a Service; register it under a name with one of a-z or 0-9", registered)}}
}

// PlanInstances plans a ClusterIP Service with the instances as its endpoints.
// existing holds the key's present Services, whose port and ClusterIPs stay.
func PlanInstances(objectMeta metav1.ObjectMeta, instances []Instance, existing []*corev1.Service) Plan {
	var current corev1.ServiceSpec
	if svc := meta.FindService(existing, Key{Namespace: objectMeta.Namespace, Name: objectMeta.Name}); svc != nil {
		current = svc.Spec
	}
	targets, problems := usableTargets(instances)
	port := choosePort(instances, targets, current)
	// An alias can serve host names, which endpoints can't.
	if port == 0 || len(targets) == 0 && current.Type == corev1.ServiceTypeExternalName {
		return Plan{Verdict: Skip, Problems: problems}
	}
	svc := &corev1.Service{ObjectMeta: objectMeta, Spec: corev1.ServiceSpec{
		Ports:      []corev1.ServicePort{{Name: instancePortName, Port: port}},
		IPFamilies: chooseFamilies(targets, current),
	}}
	return Plan{
		Verdict:  Want,
		Services: []meta.DesiredService{{Service: svc, Slices: targets.slices()}},
		Problems: append(problems, targets.outsideCluster(current)...),
	}
}

// targets says of each address and port whether it is ready.
type targets map[netip.AddrPort]bool

func usableTargets(instances []Instance) (targets, []meta.Problem) {
	usable := targets{}
	var badAddresses, badPorts []string
	for _, instance := range instances {
		switch addr, ok := meta.ParseAddress(instance.Address); {
		case !ok:
			badAddresses = append(badAddresses, fmt.Sprintf("%.80q", instance.Address))
		case !instance.hasPort():
			badPorts = append(badPorts, addr.String())
		default:
			target := netip.AddrPortFrom(addr, uint16(instance.Port))
			usable[target] = usable[target] || instance.Ready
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

// choosePort keeps the port that clients know while any instance uses it.
// Otherwise it takes the most common one, and of those the lowest.
func choosePort(instances []Instance, usable targets, current corev1.ServiceSpec) int32 {
	var present int32
	if len(current.Ports) > 0 {
		present = current.Ports[0].Port
	}
	votes := map[int32]int{}
	for _, instance := range instances {
		if instance.hasPort() {
			votes[int32(instance.Port)] = 0
		}
	}
	if _, used := votes[present]; used || len(votes) == 0 {
		return present
	}
	for target := range usable {
		votes[int32(target.Port())]++
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(votes)), func(a, b int32) int {
		return cmp.Or(cmp.Compare(votes[a], votes[b]), cmp.Compare(b, a))
	})
}

// chooseFamilies only ever adds a family: to lose one is to lose a ClusterIP.
func chooseFamilies(usable targets, current corev1.ServiceSpec) []corev1.IPFamily {
	families := sets.New(current.IPFamilies...)
	if prefersDualStack(current) {
		families.Insert(corev1.IPv4Protocol, corev1.IPv6Protocol)
	}
	for target := range usable {
		families.Insert(corev1.IPFamily(meta.AddressTypeOf(target.Addr())))
	}
	return sets.List(families)
}

func prefersDualStack(spec corev1.ServiceSpec) bool {
	return ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyPreferDualStack
}

// outsideCluster reports the targets of a family that the Service has asked
// for and not got.
func (t targets) outsideCluster(current corev1.ServiceSpec) []meta.Problem {
	if !prefersDualStack(current) || len(current.IPFamilies) != 1 {
		return nil
	}
	var outside []string
	for target := range t {
		if corev1.IPFamily(meta.AddressTypeOf(target.Addr())) != current.IPFamilies[0] {
			outside = append(outside, target.Addr().String())
		}
	}
	if len(outside) == 0 {
		return nil
	}
	return []meta.Problem{meta.Problemf(meta.ReasonAddressDropped,
		"left out %s, as this cluster has only %s Services; register an address of that family", kube.Sample(outside), current.IPFamilies[0])}
}

// slices returns at least one slice for each family and port, since a slice can
// have only one of each.
func (t targets) slices() []meta.DesiredSlice {
	type kind struct {
		family discoveryv1.AddressType
		port   uint16
	}
	groups := map[kind][]discoveryv1.Endpoint{}
	for _, target := range slices.SortedFunc(maps.Keys(t), netip.AddrPort.Compare) {
		k, ready := kind{meta.AddressTypeOf(target.Addr()), target.Port()}, t[target]
		groups[k] = append(groups[k], discoveryv1.Endpoint{
			Addresses:  []string{target.Addr().String()},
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

// split halves a slice that is too large by one bit of each address's hash.
// Cutting a sorted list instead would move an endpoint across every boundary
// for each that comes or goes, and leave it in no slice between two writes.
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
