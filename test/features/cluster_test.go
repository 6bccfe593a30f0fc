package features

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/test/fakeapi"
)

// This file has the model of one cluster, and what follows from it without any of the product's code.

const (
	namespace = "shop"
	ipv4      = discoveryv1.AddressTypeIPv4
	ipv6      = discoveryv1.AddressTypeIPv6
	// largeSlice is enough for the incremental path.
	largeSlice = 500
)

var portNumbers = map[string]int32{"http": 80, "admin": 90}

// pod is one endpoint at its source.
type pod struct {
	address string
	ready   bool
}

type podSlice struct {
	family discoveryv1.AddressType
	ports  []string
	pods   []pod
}

// cluster is the state of the Service shop/web in one cluster.
type cluster struct {
	name string
	// number is part of each of its addresses.
	number int
	server *fakeapi.Server

	mode  remotes.AddressMode
	trust remotes.Trust
	// limitsRanges is true if --allowed-cidrs leaves out the addresses that end in 3.
	limitsRanges bool
	families     []discoveryv1.AddressType
	ports        []string

	joins        bool
	annotations  map[string]string
	slices       [3]podSlice
	loadBalancer string
	nodes        int
	// drain is the Service that has the annotation, or "".
	drain string
	// held is true if the Service has lost its label unseen, and away while its API server fails.
	held, away bool
	pathLost   bool
	// overlap is an address of this cluster that a Pod in west has too, or "".
	overlap string
}

// address returns the nth address of one of the cluster's groups of addresses.
func (c *cluster) address(family discoveryv1.AddressType, group, n int) string {
	if family == ipv6 {
		return fmt.Sprintf("fd00:%d:%d::%x", c.number, group+1, n)
	}
	return fmt.Sprintf("10.%d.%d.%d", c.number, 3*group+n/250, n%250+n/250*4)
}

// The groups of addresses after those of the slices.
const (
	loadBalancerGroup = 3 + iota
	nodeGroup
)

// allowedCIDRs covers all of the cluster's addresses but the third of each group.
func (c *cluster) allowedCIDRs() (cidrs []netip.Prefix) {
	if !c.limitsRanges {
		return nil
	}
	for _, family := range c.families {
		for group := range nodeGroup + 1 {
			for _, n := range []int{1, 2, 4} {
				addr := netip.MustParseAddr(c.address(family, group, n))
				cidrs = append(cidrs, netip.PrefixFrom(addr, addr.BitLen()))
			}
		}
	}
	return cidrs
}

func (c *cluster) isAllowed(address string) bool {
	addr := netip.MustParseAddr(address)
	inRange := func(cidr netip.Prefix) bool { return cidr.Contains(addr) }
	return !addr.IsUnspecified() && !addr.IsLoopback() && address != c.overlap &&
		(!c.limitsRanges || slices.ContainsFunc(c.allowedCIDRs(), inRange))
}

// offer is one ready address with the ports that it serves.
type offer struct {
	address string
	ports   []string
}

func (o offer) serves(route meta.Route) bool {
	return strings.Contains(o.address, ":") == (route.Family == ipv6) && slices.Contains(o.ports, route.Port)
}

// readyPods returns what the cluster's own clients reach.
func (c *cluster) readyPods() (offers []offer) {
	for _, slice := range c.slices {
		for _, p := range slice.pods {
			if p.ready {
				offers = append(offers, offer{p.address, slice.ports})
			}
		}
	}
	return offers
}

// offers returns the ready, valid and allowed addresses under which the Service is reached from outside.
func (c *cluster) offers() []offer {
	offers := c.readyPods()
	if !c.joins {
		return nil
	}
	if c.mode != remotes.Pods && len(offers) > 0 {
		ports := sets.New[string]()
		for _, o := range offers {
			ports.Insert(o.ports...)
		}
		offers = nil
		for _, address := range c.entrances() {
			offers = append(offers, offer{address, sets.List(ports)})
		}
	}
	return slices.DeleteFunc(offers, func(o offer) bool { return !c.isAllowed(o.address) })
}

// entrances returns the addresses of the load balancer or of the nodes.
func (c *cluster) entrances() (addresses []string) {
	if c.mode == remotes.External {
		return strings.Fields(c.loadBalancer)
	}
	for _, family := range c.families {
		for n := range c.nodes {
			addresses = append(addresses, c.address(family, nodeGroup, 1+n))
		}
	}
	return addresses
}

// size returns how many endpoints a copy of the Service can have.
func (c *cluster) size() (size int) {
	if c.mode != remotes.Pods {
		return len(c.entrances())
	}
	for _, slice := range c.slices {
		size += len(slice.pods)
	}
	return size
}

func (c *cluster) putService() error {
	svc := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Annotations: maps.Clone(c.annotations)},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": "web"}},
	}
	if c.joins && !c.held {
		svc.Labels = map[string]string{meta.LabelExport: "true", meta.Prefix + "global": "true"}
	}
	if c.drain == svc.Name {
		svc.Annotations[meta.AnnotationDrain] = "true"
	}
	for _, family := range c.families {
		svc.Spec.IPFamilies = append(svc.Spec.IPFamilies, corev1.IPFamily(family))
	}
	for _, name := range c.ports {
		number := portNumbers[name]
		svc.Spec.Ports = append(svc.Spec.Ports,
			corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: number, NodePort: 30000 + number})
	}
	if c.loadBalancer != "" {
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: c.loadBalancer}}
	}
	return c.server.Replace(fakeapi.Services, svc)
}

func (c *cluster) putDrainMarker() error {
	if c.drain != meta.DrainMarker {
		return c.server.Remove(fakeapi.Services, namespace, meta.DrainMarker)
	}
	return c.server.Replace(fakeapi.Services, &corev1.Service{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: meta.DrainMarker, Annotations: map[string]string{meta.AnnotationDrain: "true"},
	}})
}

// putOverlap gives this cluster a Pod, of another Service, at the address that it shares with a remote.
func (c *cluster) putOverlap(remote *cluster) error {
	name := "db-" + remote.name
	if remote.overlap == "" {
		return c.server.Remove(fakeapi.EndpointSlices, namespace, name)
	}
	family := ipv4
	if strings.Contains(remote.overlap, ":") {
		family = ipv6
	}
	return c.server.Replace(fakeapi.EndpointSlices, &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
			discoveryv1.LabelServiceName: "db", discoveryv1.LabelManagedBy: meta.SliceController,
		}},
		AddressType: family,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{remote.overlap}, NodeName: new("db-node")}},
	})
}

func (c *cluster) putSlice(index int) error {
	model, name := c.slices[index], fmt.Sprint("web-", index)
	if len(model.pods) == 0 {
		return c.server.Remove(fakeapi.EndpointSlices, namespace, name)
	}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: "web"},
		},
		AddressType: model.family,
	}
	for _, port := range model.ports {
		slice.Ports = append(slice.Ports,
			discoveryv1.EndpointPort{
				Name: &port, Protocol: new(corev1.ProtocolTCP), Port: new(8000 + portNumbers[port]),
			})
	}
	for _, p := range model.pods {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{p.address},
			Conditions: discoveryv1.EndpointConditions{Ready: &p.ready, Serving: &p.ready},
		})
	}
	return c.server.Replace(fakeapi.EndpointSlices, slice)
}

const maxNodes = 3

func (c *cluster) putNodes() error {
	var errs []error
	for n := range maxNodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", n)}}
		if n >= c.nodes {
			errs = append(errs, c.server.Remove(fakeapi.Nodes, "", node.Name))
			continue
		}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		for _, family := range c.families {
			node.Status.Addresses = append(node.Status.Addresses,
				corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: c.address(family, nodeGroup, 1+n)})
		}
		errs = append(errs, c.server.Replace(fakeapi.Nodes, node))
	}
	return errors.Join(errs...)
}
