package addresses

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// standByInWest makes west's web the second choice after east.
func (w *world) standByInWest() {
	order := lab.WithAnnotation("svcbridge.io/failover", "east,west")
	w.west.SetAddresses(w.west.CreateService(w.ns, "web", global, order), "10.2.0.1")
}

// expectServing waits until the merged web leads to one cluster's endpoint, and the status says so.
func (w *world) expectServing(cluster, route string) {
	w.t.Helper()
	w.routesTo("web-global", route)
	lab.Eventually(w.t, rig.IsServedBy(w.daemon, "local/"+w.ns+"/web", "web-global", cluster))
}

func TestALoadBalancerWithoutAUsableAddressFailsOver(t *testing.T) {
	w := sharedWorld(t)
	const name = "lb.example.com"
	w.dns.Set(name, "192.0.2.7")
	w.east.SetAddresses(w.east.CreateService(w.ns, "web", global, loadBalancer), "10.1.0.1")
	w.east.SetIngress(w.ns, "web", corev1.LoadBalancerIngress{Hostname: name})
	w.standByInWest()
	w.readEast("east=external")
	w.start()
	for _, unusable := range []string{"0.0.0.0", "127.0.0.1", "169.254.10.10"} {
		w.expectServing("east", "192.0.2.7:80")
		w.dns.Set(name, unusable)
		w.expectServing("west", "10.2.0.1:8080")
		lab.Eventually(t, rig.HasProblem(w.daemon, "local/"+w.ns+"/web", "AddressDropped"))
		w.dns.Set(name, "192.0.2.7")
	}
}

// No other test needs the Nodes of the shared east, so this one may delete them all.
func TestAClusterThatHasLostItsLastNodeFailsOver(t *testing.T) {
	w := sharedWorld(t)
	w.east.AddNode(lab.Node("last", "", "10.0.0.1", ""))
	web := w.east.CreateService(w.ns, "web", exported, global, nodePort)
	w.east.SetAddresses(web, "10.1.0.1")
	w.standByInWest()
	w.grantNodes()
	w.readEast("east=nodeport")
	w.start()
	onNode := fmt.Sprint("10.0.0.1:", web.Spec.Ports[0].NodePort)
	w.expectServing("east", onNode)
	w.routesTo("web-east", onNode)

	w.east.Kubectl("delete", "nodes", "--all")
	lab.Eventually(t, rig.HasProblem(w.daemon, "east/"+w.ns+"/web", "NoAddress"))
	w.east.SetAddresses(web)
	w.expectServing("west", "10.2.0.1:8080")
	w.routesTo("web-east")
}
