package dataplanes

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// runPods gives the local cluster a Node with a range, and a slice as Kubernetes makes it for Pods there.
func (s *site) runPods(podCIDR string, addresses ...string) {
	node := &corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: []string{podCIDR}}}
	node.Name = lab.UniqueName("node")
	s.home.AddNode(node)
	slice := lab.Slice(lab.Service(s.ns, "unrelated"), "unrelated", addresses...)
	slice.Labels[discoveryv1.LabelManagedBy] = meta.SliceController
	for i := range slice.Endpoints {
		slice.Endpoints[i].NodeName = &node.Name
	}
	s.home.PutSlice(slice)
}

func TestARemotesAddressInAPodRangeThatIsInUseIsLeftOut(t *testing.T) {
	s := newSite(t, south)
	s.away.SetAddresses(s.away.CreateService(s.ns, "web", exported, global), "10.244.1.5", "10.244.1.6", eastIP)
	s.start()
	expect := func(want ...string) {
		t.Helper()
		lab.Eventually(t, s.home.HasAddresses(s.ns, "web-east", want...))
		lab.Eventually(t, s.home.HasAddresses(s.ns, "web-global", want...))
	}
	expect("10.244.1.5", "10.244.1.6", eastIP)
	s.runPods("10.244.1.0/24", "10.244.1.5")
	expect(eastIP)
	s.expectProblem(s.origin("east", "web"), meta.ReasonAddressDropped, "10.244.1.5")
	s.expectProblem(s.origin("local", "web"), meta.ReasonAddressDropped, "10.244.1.6")

	s.start("--shared-cidrs=east=10.244.0.0/16")
	expect("10.244.1.5", "10.244.1.6", eastIP)
}

func TestARangeThatThePluginDoesNotUseProvesNothing(t *testing.T) {
	s := newSite(t, south)
	s.runPods("10.245.1.0/24", "192.168.7.1")
	s.away.SetAddresses(s.away.CreateService(s.ns, "web", exported), "10.245.1.5", "192.168.7.1", "192.168.7.2")
	s.start()
	lab.Eventually(t, s.home.HasAddresses(s.ns, "web-east", "10.245.1.5", "192.168.7.2"))

	t.Log("the address returns once no local Pod has it")
	s.home.DeleteSlice(s.ns, "unrelated")
	lab.Eventually(t, s.home.HasAddresses(s.ns, "web-east", "10.245.1.5", "192.168.7.1", "192.168.7.2"))
	lab.Eventually(t, rig.HasRow(s.daemon, s.origin("east", "web"), plan.StateSynced))
}

func TestAHostThatIsALocalServiceIsLeftOut(t *testing.T) {
	s := newSite(t, south)
	dns := lab.NewDNS(t, nil)
	clusterIP := s.home.CreateService(s.ns, "other").Spec.ClusterIP
	dns.Set("db.example", clusterIP, "10.8.0.1")
	s.home.CreateService(s.ns, "db", lab.WithAnnotation("svcbridge.io/hosts", "db.example"))
	s.start("--dns-server=" + dns.Address)
	lab.Eventually(t, s.home.HasAddresses(s.ns, "db", "10.8.0.1"))
	s.expectProblem(s.origin("local", "db"), meta.ReasonAddressDropped, clusterIP)
}
