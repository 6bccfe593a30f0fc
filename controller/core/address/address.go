package address

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/resolve"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// ReasonNoAddress is the reason of a Service that can't be reached in its remote's mode.
const ReasonNoAddress = "NoAddress"

// Chooser has the rules for one cluster. The zero value takes all Pod addresses.
type Chooser struct {
	Mode remotes.AddressMode
	// NodeAddress is the kind of address that nodes are reached at.
	NodeAddress corev1.NodeAddressType
	// MarkSelectorless tells the path checks which addresses may be outside the cluster.
	MarkSelectorless bool
	Nodes            Nodes
	// LocalFamilies are those of the Service that gets the addresses, if it exists.
	LocalFamilies []corev1.IPFamily
	// LocalHeadless is true if that Service is headless whatever the source is.
	LocalHeadless bool
}

// Indirect reports whether the addresses stand for Pods that have others.
func (c Chooser) Indirect() bool { return c.Mode != "" && c.Mode != remotes.Pods }

// Choice is the endpoints through which a Service is reached.
type Choice struct {
	Slices   []meta.DesiredSlice
	Problems []meta.Problem
	Note     string
	// Unknown is true if the addresses can't be told now, so the present ones must stay.
	Unknown bool
}

// Choose returns the endpoints for a cluster's Service, whose own slices are pods.
func (c Chooser) Choose(
	cluster string, svc *corev1.Service, pods []*discoveryv1.EndpointSlice, names *resolve.Names,
) Choice {
	var choice Choice
	from := source{cluster, svc, pods}
	switch {
	case !c.Indirect():
		choice.Slices = plan.CopySlices(cluster, pods)
		if c.MarkSelectorless && len(svc.Spec.Selector) == 0 {
			for i := range choice.Slices {
				choice.Slices[i].Annotations = map[string]string{meta.AnnotationSelectorless: "true"}
			}
		}
	case svc.Spec.Type == corev1.ServiceTypeExternalName:
	case c.usesLoadBalancer(svc):
		choice = c.loadBalancer(from, names)
	default:
		choice = c.nodePorts(from)
	}
	return choice
}

// source is a remote's Service with the slices of its Pods.
type source struct {
	cluster string
	*corev1.Service
	pods []*discoveryv1.EndpointSlice
}

func (s source) noAddress(why meta.Problem) Choice {
	problem := why.Prefixf("the Service in %s has no address that can be reached from here", s.cluster)
	return Choice{Problems: []meta.Problem{problem}}
}

// conditionsOf sums up the Pods, since a load balancer and a node port stay when none is ready.
func conditionsOf(pods []*discoveryv1.EndpointSlice) discoveryv1.EndpointConditions {
	ready, healthy, ending := meta.CountReady(pods) > 0, meta.CountServing(pods) > 0, false
	for _, slice := range pods {
		ending = ending || !healthy && slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return ptr.Deref(e.Conditions.Serving, false) && ptr.Deref(e.Conditions.Terminating, false)
		})
	}
	return discoveryv1.EndpointConditions{Ready: &ready, Serving: new(healthy || ending), Terminating: &ending}
}

// FollowPods gives the last known addresses the present conditions of the Pods behind them, for as
// long as the addresses themselves can't be told. It changes the slices' endpoints in place.
func FollowPods(known []meta.DesiredSlice, pods []*discoveryv1.EndpointSlice) {
	conditions := conditionsOf(pods)
	for _, slice := range known {
		for i := range slice.Endpoints {
			slice.Endpoints[i].Conditions = conditions
		}
	}
}

// ports returns the Service's ports under the numbers that number gives them. It leaves out
// a port whose number is 0, and one that the ready Pods don't serve.
func (s source) ports(number func(corev1.ServicePort) int32) (ports []discoveryv1.EndpointPort) {
	served := sets.New[string]()
	for _, slice := range s.pods {
		if slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			for _, port := range slice.Ports {
				served.Insert(ptr.Deref(port.Name, ""))
			}
		}
	}
	for _, port := range s.Spec.Ports {
		if n := number(port); n != 0 && (served.Len() == 0 || served.Has(port.Name)) {
			ports = append(ports, discoveryv1.EndpointPort{
				Name: &port.Name, Protocol: &port.Protocol, AppProtocol: port.AppProtocol, Port: &n,
			})
		}
	}
	return ports
}

// slices returns the endpoints of some families, with the Pods' conditions.
func (s source) slices(
	id string, families []corev1.IPFamily, ports []discoveryv1.EndpointPort, endpoints []discoveryv1.Endpoint,
) (wanted []meta.DesiredSlice) {
	conditions := conditionsOf(s.pods)
	for _, family := range families {
		slice := meta.DesiredSlice{
			ID:          s.cluster + "/" + s.Namespace + "/" + s.Name + "/" + id + "/",
			AddressType: discoveryv1.AddressType(family), Ports: ports,
		}
		for _, e := range endpoints {
			e.Conditions = conditions
			if len(resolve.OfFamilies(e.Addresses, []corev1.IPFamily{family})) > 0 {
				slice.Endpoints = append(slice.Endpoints, e)
			}
		}
		if len(slice.Endpoints) > 0 {
			wanted = append(wanted, plan.Split(slice)...)
		}
	}
	return wanted
}
