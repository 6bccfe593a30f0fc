package addresses

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestLoadBalancersWorkWithoutTheRightToReadNodes(t *testing.T) {
	w := sharedWorld(t)
	web := w.east.CreateService(w.ns, "web", exported, global, loadBalancer)
	w.east.SetAddresses(web, "10.1.0.1", "10.1.0.2", "10.1.0.3")
	w.west.SetAddresses(w.west.CreateService(w.ns, "web", global, loadBalancer,
		lab.WithAnnotation("svcbridge.io/failover", "east,west"), lab.WithAnnotation("svcbridge.io/min-ready", "3")),
		"10.2.0.1")
	for name, edit := range map[string]lab.ServiceEdit{"plain": exported, "headless": lab.Headless, "nodes": nodePort} {
		w.east.SetAddresses(w.east.CreateService(w.ns, name, exported, edit), "10.1.0.9")
	}
	w.readEast("*=External")
	w.start("--allowed-cidrs=east=192.0.2.0/24")

	w.expectState("east", "web", plan.StateDegraded, rig.Problem("NoAddress", "pending"))
	w.expectState("east", "plain", plan.StateDegraded, rig.Problem("NoAddress", "ClusterIP"))
	w.expectState("east", "headless", plan.StateDegraded, rig.Problem("NoAddress", "headless"))
	w.expectState("east", "nodes", plan.StateBlocked, rig.Problem("NoAddress", "link --nodes"))
	for _, name := range []string{"web", "plain", "headless", "nodes"} {
		lab.Check(t, w.hasRoutes(name+"-east")())
	}
	w.routesTo("web-global", "10.2.0.1:8080")
	w.run("check", 0, "only Services with a load balancer")

	// One address stands for three Pods, which is enough for min-ready.
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: "192.0.2.1"},
		corev1.LoadBalancerIngress{IP: "198.51.100.1"})
	w.routesTo("web-east", "192.0.2.1:80")
	w.routesTo("web-global", "192.0.2.1:80")
	w.expectState("east", "web", plan.StateDegraded, rig.Problem("AddressDropped", "198.51.100.1", "--allowed-cidrs"))
	w.east.SetAddresses(web, "10.1.0.1", "10.1.0.2")
	w.routesTo("web-global", "192.0.2.1:80", "10.2.0.1:8080")
	w.east.SetAddresses(web)
	w.routesTo("web-east")
	w.routesTo("web-global", "10.2.0.1:8080")

	w.east.SetAddresses(web, "10.1.0.1", "10.1.0.2", "10.1.0.3")
	w.dns.Set("lb.example.com", "192.0.2.7")
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{Hostname: "lb.example.com"})
	w.routesTo("web-east", "192.0.2.7:80")
	w.dns.Set("lb.example.com", "192.0.2.8")
	w.routesTo("web-east", "192.0.2.8:80")
	w.routesTo("web-global", "192.0.2.8:80")
	w.east.DeleteService(w.ns, "nodes")
	w.run("verify", 0)

	w.ExpectNoWrite(func() {
		w.dns.Set("lb.example.com")
		w.start()
		w.expectState("east", "web", plan.StateDegraded, rig.Problem("DNSFailed", "lb.example.com", "last answer"))
		w.expectState("local", "web", plan.StateDegraded, rig.Problem("DNSFailed", "lb.example.com", "last answer"))
	})
}

// standsBy makes a Service of west's own that has no Pod, so that east's endpoints serve it in place.
func (w *world) standsBy(name string, edits ...lab.ServiceEdit) {
	w.west.CreateService(w.ns, name, append(edits, lab.WithAnnotation("svcbridge.io/remote-endpoints", "standby"))...)
}

func TestAnIPv4LoadBalancerBeforeIPv6Pods(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ownCluster(t, "west"), shared[1].For(t), nil)
	w.east.SetAddresses(w.east.CreateService(w.ns, "web", exported, global, loadBalancer, func(s *corev1.Service) {
		s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	}), "fd00:1::1")
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: "192.0.2.1"})
	w.standsBy("web")
	w.readEast("east=external")
	w.start()
	expect := func(routes ...string) {
		t.Helper()
		for _, name := range []string{"web-east", "web-global", "web"} {
			w.routesTo(name, routes...)
		}
	}
	expect("192.0.2.1:80")
	w.run("verify", 0)

	t.Log("the Services keep their family while the load balancer has no address, or gets a second one")
	requests := w.Audit()
	w.east.SetIngress(w.ns, "web")
	expect()
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: "2001:db8::1"},
		corev1.LoadBalancerIngress{IP: "192.0.2.2"})
	expect("192.0.2.2:80")
	if replaced := requests().On("services").Verbs("create", "delete"); len(replaced) > 0 {
		t.Errorf("got %v", replaced)
	}
}

func TestAServiceKeepsItsClusterIPWhenItsLoadBalancerChangesFamily(t *testing.T) {
	w := sharedWorld(t)
	w.east.SetAddresses(w.east.CreateService(w.ns, "web", exported, global, loadBalancer, func(s *corev1.Service) {
		s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	}), "fd00:1::1")
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: "192.0.2.1"})
	w.readEast("east=external")
	w.start()
	first := map[string]string{}
	for _, balancer := range []string{"192.0.2.1", "2001:db8::1", "192.0.2.2"} {
		w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: balancer})
		for _, name := range []string{"web-east", "web-global"} {
			w.routesTo(name, balancer+":80")
			address := w.west.Service(w.ns, name).Spec.ClusterIP
			if first[name] = cmp.Or(first[name], address); address != first[name] {
				t.Fatalf("behind %s, %s has the ClusterIP %s and not %s", balancer, name, address, first[name])
			}
		}
	}
	w.run("verify", 0)
}

func TestExportAddressesReplaceTheLoadBalancersStatus(t *testing.T) {
	w := sharedWorld(t)
	const annotation = "svcbridge.io/export-addresses"
	w.dns.Set("nat.example.com", "192.0.2.7")
	w.east.SetAddresses(w.east.CreateService(w.ns, "web", exported, global, loadBalancer,
		lab.WithAnnotation(annotation, " 192.0.2.1,\r\nNAT.example.com. : 8443, 198.51.100.1,")), "10.1.0.1")
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{IP: "192.0.2.99"})
	plain := w.east.CreateService(w.ns, "plain", exported, lab.WithAnnotation(annotation, "192.0.2.2"))
	w.east.SetAddresses(plain, "10.1.0.2")
	w.standsBy("web")
	w.readEast("east=external")
	w.start("--allowed-cidrs=east=192.0.2.0/24", "--mirror-copy-annotations=*")
	expect := func(routes ...string) {
		t.Helper()
		for _, name := range []string{"web-east", "web-global", "web"} {
			w.routesTo(name, routes...)
		}
	}
	expect("192.0.2.1:80", "192.0.2.7:8443")
	w.expectState("east", "web", plan.StateDegraded, rig.Problem("AddressDropped", "198.51.100.1"))
	w.routesTo("plain-east", "192.0.2.2:80")
	if _, copied := w.west.Service(w.ns, "plain-east").Annotations[annotation]; copied {
		t.Error("the mirror has the annotation")
	}
	w.east.SetAddresses(plain)
	w.routesTo("plain-east")

	t.Log("a bad value changes nothing")
	w.east.EditService(w.ns, "web", lab.WithAnnotation(annotation, "192.0.2.256"))
	for _, source := range []string{"east", "local"} {
		lab.Eventually(t, rig.HasProblem(w.daemon, source+"/"+w.ns+"/web", "Invalid"))
	}
	expect("192.0.2.1:80", "192.0.2.7:8443")

	w.east.EditService(w.ns, "web", func(s *corev1.Service) { clear(s.Annotations) })
	expect("192.0.2.99:80")
}

func TestNodePortsFollowNodesAndPods(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shared[0].For(t), ownCluster(t, "east"), nil)
	for i := 1; i <= 3; i++ {
		w.east.AddNode(lab.Node(fmt.Sprint("n", i), "a", fmt.Sprint("10.0.0.", i), fmt.Sprint("192.0.2.", i)))
	}
	web := w.east.CreateService(w.ns, "web", exported, global, nodePort)
	on := func(addresses ...string) (routes []string) {
		for _, address := range addresses {
			routes = append(routes, fmt.Sprintf("%s:%d", address, web.Spec.Ports[0].NodePort))
		}
		return routes
	}
	w.east.SetAddresses(web, "10.1.0.1")
	w.readEast("east=nodeport")
	w.run("check", 1, "may not list nodes", "--nodes")
	w.grantNodes()
	w.run("check", 0, "may read Nodes")
	w.start()
	w.routesTo("web-east", on("10.0.0.1", "10.0.0.2", "10.0.0.3")...)
	w.routesTo("web-global", on("10.0.0.1", "10.0.0.2", "10.0.0.3")...)

	// The changes of one watch arrive in order, so the heartbeats are in before the last one.
	lab.Eventually(t, rig.IsIdle(w.daemon, 2))
	reconciles := func() float64 { return w.daemon.Metrics().Sum("svcbridge_reconciles_total", "controller=mirror") }
	before := reconciles()
	const heartbeats = 20
	for i := range heartbeats {
		w.east.EditNode("n1", func(n *corev1.Node) {
			n.Status.Conditions[0].LastHeartbeatTime, n.Status.Conditions[0].Message = metav1.Now(), fmt.Sprint(i)
		})
		lab.Consistently(t, 60*time.Millisecond, w.hasRoutes("web-east", on("10.0.0.1", "10.0.0.2", "10.0.0.3")...))
	}
	w.east.EditNode("n3", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
	w.routesTo("web-east", on("10.0.0.1", "10.0.0.2")...)
	if made := reconciles() - before; made >= heartbeats/2 {
		t.Errorf("%d heartbeats and one change caused %v reconciliations", heartbeats, made)
	}

	w.east.EditService(w.ns, "web", func(s *corev1.Service) {
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	})
	w.east.EditSlice(w.ns, "web", func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].NodeName = new("n2") })
	w.routesTo("web-east", on("10.0.0.2")...)
	w.start("--remote-node-address=east=external")
	w.routesTo("web-east", on("192.0.2.2")...)
	w.routesTo("web-global", on("192.0.2.2")...)
	w.run("verify", 0)

	// Nodes that can't be read are not nodes that are gone.
	w.east.Kubectl("delete", "clusterrolebinding", lab.BindingName(w.reader, rig.NodeReaderRole))
	w.ExpectNoWrite(func() {
		w.start()
		w.expectState("east", "web", plan.StateDegraded, rig.Problem("NoAddress", "link --nodes"))
		w.expectState("local", "web", plan.StateWaiting, rig.Problem("NoAddress", "link --nodes"))
	})
	w.grantNodes()
	w.expectState("east", "web", plan.StateSynced)
	w.expectState("local", "web", plan.StateSynced)

	// Clients of a headless Service would dial the nodes on the Pods' port.
	w.standsBy("web", lab.Headless)
	lab.Eventually(t, rig.HasProblem(w.daemon, "local/"+w.ns+"/web", "NoAddress"))
	lab.Check(t, w.hasRoutes("web")())
}
