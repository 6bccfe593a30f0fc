package consulexport

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// input is all that the planner knows of one key.
type input struct {
	key plan.Key
	// services have the key's name. If two ask for the same instance, the earlier one gets it.
	services []*corev1.Service
	// registered is true if Consul has instances for the key.
	registered bool

	slices    func(*corev1.Service) (list []*discoveryv1.EndpointSlice, loaded bool)
	ingresses func(*corev1.Service) []*networkingv1.Ingress
	node      func(name string) *corev1.Node
}

// wanted is the planner's answer for one key.
type wanted struct {
	verdict   plan.Verdict
	instances map[string]instance
	remarks
}

// plan returns the instances that a key should have.
func (o *options) plan(in input) wanted {
	want := wanted{verdict: plan.Gone, instances: map[string]instance{}}
	owners := map[string]*corev1.Service{}
	for _, svc := range in.services {
		if !o.exports(svc, &want.remarks) {
			continue
		}
		want.verdict = plan.Want
		if _, valid := o.keyOf(svc); !valid {
			want.problem(svc,
				meta.Invalidf(
					"the annotation %s is empty or has over %d bytes, so the Service gets no new name in Consul",
					annotationName, maxNameLength).
					WithFix("correct or remove it"))
			if !in.registered {
				continue
			}
		}
		list, loaded := in.slices(svc)
		if !loaded {
			return wanted{verdict: plan.Skip}
		}
		var lost []string
		for _, i := range o.instancesOf(in, svc, list, &want.remarks) {
			if owner := owners[i.ID]; owner == nil {
				owners[i.ID], want.instances[i.ID] = svc, i
			} else if other := want.instances[i.ID]; other.Port != i.Port || other.Address != i.Address {
				lost = append(lost, i.Address+" of "+owner.Namespace+"/"+owner.Name)
			}
		}
		if len(lost) > 0 {
			want.problem(svc,
				meta.Problemf(meta.ReasonNameConflict,
					"an instance's ID is made of its name and its address, and %q already has %s",
					in.key.Name, kube.Sample(lost)).
					WithFix("give this Service another name with the annotation %s", annotationName))
		}
	}
	return want
}

// builder makes the instances of one Service.
type builder struct {
	*remarks
	svc  *corev1.Service
	base registration
	port portChoice
	pods []pod
	// addressChecks is true if instances that are not Pods get a check.
	addressChecks bool
}

// pod is one address of a Service's slices.
type pod struct {
	address string
	discoveryv1.Endpoint
	ports []discoveryv1.EndpointPort
}

func (o *options) instancesOf(in input, svc *corev1.Service, list []*discoveryv1.EndpointSlice, r *remarks) []instance {
	b := builder{
		remarks: r, svc: svc, port: choosePort(svc, r), pods: o.podsOf(svc, list),
		base: registration{
			Service: in.key.Name, Tags: append([]string{o.tag}, splitTags(svc.Annotations[annotationTags])...),
			Meta: serviceMeta(svc, r), Weights: defaultWeights,
		},
		// A Service with neither a selector nor a slice only publishes its addresses, and has no Pods
		// for a check to follow.
		addressChecks: o.addressChecks && (len(svc.Spec.Selector) > 0 || len(list) > 0),
	}
	switch {
	case len(svc.Spec.ExternalIPs) > 0:
		return b.atAddresses(svc.Spec.ExternalIPs)
	case svc.Spec.Type == corev1.ServiceTypeLoadBalancer && !o.loadBalancerEndpoints:
		return b.atLoadBalancer()
	}
	if svc.Annotations[annotationWeight] != "" {
		r.note("the annotation %s has no effect, since it is only for load balancers and external IPs",
			annotationWeight)
	}
	if svc.Spec.Type == corev1.ServiceTypeNodePort {
		return b.atNodes(in.node, nodeAddressTypes[o.nodePorts])
	}
	if o.ingress != off {
		if address, port := ingressAddress(svc.Name, in.ingresses(svc), o.ingress); address != "" {
			return b.atIngress(address, port)
		}
	}
	return b.atPods()
}

// podsOf returns each address once. While a Pod moves between slices it is in two, and counts as
// ready if either says so.
func (o *options) podsOf(svc *corev1.Service, list []*discoveryv1.EndpointSlice) (pods []pod) {
	position := map[string]int{}
	for _, slice := range slices.SortedFunc(slices.Values(list), func(a, b *discoveryv1.EndpointSlice) int {
		return cmp.Compare(a.Name, b.Name)
	}) {
		// Endpoints that were added to a user's Service from other clusters are exported there.
		if !meta.IsGenerated(svc) && slice.Labels[discoveryv1.LabelManagedBy] == meta.SliceManager &&
			slices.Contains(o.importers, slice.Labels[meta.LabelController]) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			for _, address := range endpoint.Addresses {
				p := pod{address, endpoint, slice.Ports}
				if i, seen := position[address]; !seen {
					position[address], pods = len(pods), append(pods, p)
				} else if p.saysReady() && !pods[i].saysReady() {
					pods[i] = p
				}
			}
		}
	}
	return pods
}

// saysReady is consul-k8s' rule for a Pod's check. Kubernetes also counts an endpoint without the
// condition as ready.
func (p pod) saysReady() bool { return ptr.Deref(p.Conditions.Ready, false) }

func (p pod) isReady() bool { return meta.IsReady(p.Endpoint) }

// newInstance returns an instance without a check. hashed is the address that its ID is made from.
func (b builder) newInstance(hashed, address string, port int) instance {
	i := instance{registration: b.base}
	i.ID, i.Address, i.Port = instanceID(i.Service, hashed), address, port
	return i
}

func (b builder) withCheck(i instance, ready bool) instance {
	i.checks = readinessCheck(b.svc.Namespace, i.ID, ready)
	return i
}

func withPodMeta(i instance, p pod) instance {
	ref := ptr.Deref(p.TargetRef, corev1.ObjectReference{})
	i.Meta = maps.Clone(i.Meta)
	if p.TargetRef != nil {
		i.Meta[metaRefKind], i.Meta[metaRefName] = ref.Kind, ref.Name
	}
	if p.NodeName != nil {
		i.Meta[metaNode] = *p.NodeName
	}
	if p.Zone != nil {
		i.Meta[metaZone] = *p.Zone
	}
	return i
}

func (b builder) atPods() (instances []instance) {
	for _, p := range b.pods {
		if p.Conditions.Ready == nil {
			b.note("an endpoint without the condition ready is critical, as in consul-k8s; write ready: " +
				"true in its slice")
		}
		instances = append(instances,
			b.withCheck(withPodMeta(b.newInstance(p.address, p.address, b.podPort(p)), p), p.saysReady()))
	}
	return instances
}

// atNodes returns one instance for each Pod, at its node's address. The ID is made from the Pod's
// address, as in consul-k8s.
func (b builder) atNodes(node func(string) *corev1.Node, types []corev1.NodeAddressType) (instances []instance) {
	var unusable []string
	for _, p := range b.pods {
		if p.NodeName == nil {
			unusable = append(unusable, "the endpoint "+p.address)
			continue
		}
		address := nodeAddress(node(*p.NodeName), types)
		if address == "" {
			unusable = append(unusable, "the node "+*p.NodeName)
			continue
		}
		i := withPodMeta(b.newInstance(p.address, address, b.servicePort()), p)
		if b.addressChecks {
			i = b.withCheck(i, p.isReady())
		}
		instances = append(instances, i)
	}
	if len(unusable) > 0 {
		b.problem(b.svc,
			meta.Problemf(meta.ReasonAddressDropped, "no node address of the types %v is known for %s",
				types, kube.Sample(unusable)).
				WithFix("give the node one, or change --consul-export-node-ports"))
	}
	return instances
}

func nodeAddress(node *corev1.Node, types []corev1.NodeAddressType) string {
	if node == nil {
		return ""
	}
	for _, wanted := range types {
		for _, address := range node.Status.Addresses {
			if address.Type == wanted {
				return address.Address
			}
		}
	}
	return ""
}

func (b builder) atLoadBalancer() []instance {
	var addresses []string
	for _, ingress := range b.svc.Status.LoadBalancer.Ingress {
		if address := cmp.Or(ingress.IP, ingress.Hostname); address != "" {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		b.note("its load balancer has no address yet")
	}
	return b.atAddresses(addresses)
}

func (b builder) atAddresses(addresses []string) (instances []instance) {
	b.base.Weights = weightsOf(b.svc, b.remarks)
	for _, address := range addresses {
		i := b.newInstance(address, address, b.servicePort())
		if b.addressChecks {
			i = b.withCheck(i, slices.ContainsFunc(b.pods, pod.isReady))
		}
		instances = append(instances, i)
	}
	return instances
}

func (b builder) atIngress(address string, port int) []instance {
	if len(b.pods) == 0 {
		return nil
	}
	return []instance{
		b.withCheck(withPodMeta(b.newInstance(address, address, port), b.pods[0]),
			slices.ContainsFunc(b.pods, pod.saysReady)),
	}
}

// servicePort returns the port for an address that leads to the whole Service.
func (b builder) servicePort() int {
	ports := b.svc.Spec.Ports
	if b.port.number > 0 || len(ports) == 0 {
		return b.port.number
	}
	port := ports[max(0, slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Name == b.port.name }))]
	if b.svc.Spec.Type == corev1.ServiceTypeNodePort {
		return int(cmp.Or(port.NodePort, port.Port))
	}
	return int(port.Port)
}

func (b builder) podPort(p pod) int {
	if b.port.number > 0 || len(p.ports) == 0 {
		return b.port.number
	}
	named := slices.IndexFunc(p.ports, func(p discoveryv1.EndpointPort) bool {
		return b.port.name != "" && ptr.Deref(p.Name, "") == b.port.name
	})
	return int(ptr.Deref(p.ports[max(0, named)].Port, 0))
}
