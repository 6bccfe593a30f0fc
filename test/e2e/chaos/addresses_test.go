package chaos

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const balancerHost = "lb.example"

// addressesSource is a load balancer and a node port in south, which one more remote reads
// with --remote-addresses=external.
type addressesSource struct {
	*world
	link               *lab.TestLink
	balanced, onNodes  member
	balancerIP, nodeIP string
}

func newAddressesSource(w *world) *addressesSource {
	reader := rig.Reader(w.south)
	w.south.Grant(reader, "", rig.NodeReaderRole)
	south := &cluster{c: w.south}
	s := &addressesSource{
		world: w, link: w.addLink(w.south.NewLink(reader)), balanced: member{cluster: south},
		onNodes: member{cluster: south}, balancerIP: w.newAddress(), nodeIP: w.newAddress(),
	}
	exported := lab.WithLabel(meta.LabelExport, "true")
	s.balanced.service = w.saveService(south,
		lab.Service(w.ns, "balanced", exported, lab.WithType(corev1.ServiceTypeLoadBalancer)))
	s.onNodes.service = w.saveService(south,
		lab.Service(w.ns, "on-nodes", exported, lab.WithType(corev1.ServiceTypeNodePort)))
	for _, m := range []*member{&s.balanced, &s.onNodes} {
		m.slice = w.refill(south, m.service, nil, true)
	}
	w.dns.Set(balancerHost, s.balancerIP)
	w.south.SetIngress(w.ns, "balanced", corev1.LoadBalancerIngress{Hostname: balancerHost})
	w.south.AddNode(lab.Node(w.ns, "", s.nodeIP, ""))
	return s
}

func (s *addressesSource) args() []string {
	return []string{"--remote-kubeconfig=south=" + s.link.Kubeconfig, "--remote-addresses=south=external"}
}

func (s *addressesSource) change() {
	switch s.random.IntN(3) {
	case 0:
		s.note("  move the load balancer")
		s.balancerIP = s.newAddress()
		s.dns.Set(balancerHost, s.balancerIP)
	case 1:
		s.note("  move the node")
		s.nodeIP = s.newAddress()
		s.south.EditNode(s.ns, func(node *corev1.Node) { node.Status.Addresses[0].Address = s.nodeIP })
	default:
		m := pick(s.random, []*member{&s.balanced, &s.onNodes})
		s.note("  scale %s", m.service.Name)
		m.slice = s.refill(m.cluster, m.service, m.slice, s.random.IntN(3) > 0)
	}
}

// remember has nothing to do, since south is never restored.
func (*addressesSource) remember(*cluster) func() { return func() {} }

func (s *addressesSource) want() map[cache.ObjectName]service {
	want := map[cache.ObjectName]service{}
	add := func(remote string, source *corev1.Service, endpoints ...string) {
		want[cache.NewObjectName(s.ns, source.Name+"-"+remote)] = service{
			Controller: "mirror", Origin: remote + "/" + s.ns + "/" + source.Name, Ports: describe(source).Ports,
			Endpoints: endpoints,
			Labels:    map[string]string{meta.LabelMirrored: "true", meta.LabelMirrorPrefix: remote},
		}
	}
	through := func(pods *discoveryv1.EndpointSlice, address string, number int32) string {
		return endpoint(address, meta.IsReady(pods.Endpoints[0]), port("http", number, corev1.ProtocolTCP))
	}
	add("south", s.balanced.service, through(s.balanced.slice, s.balancerIP, 80))
	add("south", s.onNodes.service, through(s.onNodes.slice, s.nodeIP, s.onNodes.service.Spec.Ports[0].NodePort))
	// These have only a ClusterIP, and must never get their Pods' addresses.
	for _, name := range plainInSouth {
		add("south", lab.Service(s.ns, name))
	}
	for _, remote := range remotes {
		for _, m := range []member{s.balanced, s.onNodes} {
			if s.remoteLinks[remote].Redirected() {
				add(remote, m.service, endpointsOf(m.slice)...)
			}
		}
	}
	return want
}
