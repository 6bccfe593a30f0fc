package consul

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/consul/api"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestAliasesFollowTheCatalog(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.register("db", "10.0.0.9")
	s.register("from-k8s", "10.0.0.8", "k8s")
	s.register("pay_ments", "10.0.0.7")
	daemon := s.start("--consul-service-prefix=vm-", "--consul-domain=corp")
	s.expectAlias("vm-db", "db.service.corp")
	s.expectAlias("vm-consul", "consul.service.corp")
	lab.Eventually(t, rig.HasRow(daemon, "consul/pay_ments", plan.StateBlocked, rig.Problem("Invalid", endpoints)))

	web := s.register("Web", "10.0.0.1")
	s.expectAlias("vm-web", "web.service.corp")
	version := s.Cluster.Service(s.namespace, "vm-web").ResourceVersion
	web.Status, web.Address = api.HealthCritical, "10.0.0.2"
	s.consul.Register(web)
	s.register("later", "10.0.0.3")
	s.expectAlias("vm-later", "later.service.corp")
	if s.Cluster.Service(s.namespace, "vm-web").ResourceVersion != version {
		t.Error("health and addresses are for Consul's DNS to follow, but the alias was written")
	}

	s.consul.Deregister(web)
	s.expectNone("vm-web")
	s.expectNone("vm-from-k8s")
	lab.Check(t, daemon.HasMetric(1, "svcbridge_problems_total", "reason=Invalid")())
	daemon.Terminate()
}

func TestEndpointsFollowTheCatalog(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.register("db", "10.0.0.9")
	dns := lab.NewDNS(t, nil)
	daemon := s.start(endpoints, "--dns-server="+dns.Address, "--dns-period=200ms")
	s.expect("db", "10.0.0.9")
	write := func(registration map[string]any) {
		lab.Must(s.consul.Client.Raw().Write("/v1/catalog/register", registration, nil, nil))(t)
	}

	first := s.register("Pay_ments", "10.0.0.1")
	second := lab.ConsulInstance{Service: first.Service, Node: "other", NodeAddress: "10.0.0.2", Port: 80}
	s.consul.Register(second)
	s.expect("pay-ments", "10.0.0.1", "10.0.0.2")
	created := s.Cluster.Service(s.namespace, "pay-ments")

	first.Status = api.HealthCritical
	s.consul.Register(first)
	s.expect("pay-ments", "10.0.0.2")
	first.Status = api.HealthWarning
	s.consul.Register(first)
	s.expect("pay-ments", "10.0.0.1", "10.0.0.2")
	first.Address = "10.0.0.3"
	s.consul.Register(first)
	s.expect("pay-ments", "10.0.0.3", "10.0.0.2")
	write(map[string]any{"Node": "other", "Address": "10.0.0.4"})
	s.expect("pay-ments", "10.0.0.3", "10.0.0.4")
	write(map[string]any{
		"Node": "other", "Address": "10.0.0.4",
		"Check": map[string]string{"Name": "alive", "Status": api.HealthCritical},
	})
	s.expect("pay-ments", "10.0.0.3")

	// Another port and family, with the last of the old ones gone.
	first.Address, first.Port = "fd00::1", 90
	s.consul.Register(first)
	s.consul.Deregister(second)
	s.expect("pay-ments", "fd00::1")
	lab.Eventually(t, s.Cluster.HasService(s.namespace, "pay-ments", func(svc *corev1.Service) error {
		if svc.UID != created.UID || svc.Spec.ClusterIP != created.Spec.ClusterIP || len(svc.Spec.ClusterIPs) != 2 ||
			svc.Spec.Ports[0].Port != 90 {
			return fmt.Errorf("was %v, is %v", created, svc)
		}
		return nil
	}))

	write(map[string]any{"Node": "other", "Address": "10.0.0.4", "Service": map[string]any{
		"Service": "db-sidecar-proxy", "Kind": api.ServiceKindConnectProxy, "Port": 21000,
		"Proxy": map[string]string{"DestinationServiceName": "db"},
	}})
	s.register("db", "db.example")
	lab.Eventually(t, rig.HasRow(daemon, "consul/db", plan.StateDegraded, rig.Problem("DNSFailed", "db.example")))
	s.expect("db", "10.0.0.9")
	dns.Set("db.example", "10.0.0.8", "fd00::8")
	s.expect("db", "10.0.0.8", "10.0.0.9")
	s.register("pay-ments", "10.0.0.5")
	lab.Eventually(t,
		rig.HasRow(daemon, "consul/pay-ments", plan.StateBlocked, rig.Problem("NameConflict", "consul/Pay_ments")))

	// The name passes to the service that has waited for it.
	s.consul.Deregister(first)
	s.expect("pay-ments", "10.0.0.5")
	s.expectNone("db-sidecar-proxy")
	daemon.Terminate()
}

func TestInstallationsShareANamespace(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	foreign := s.Cluster.CreateService(s.namespace, "taken")
	s.register("taken", "10.0.0.1", "blue")
	s.register("both", "10.0.0.2", "blue", "green")
	s.register("lawn", "10.0.0.3", "green")
	sea := s.register("sea", "10.0.0.4", "blue")
	blue := s.start(endpoints, "--consul-tag=blue", "--adopt")
	s.expect("both", "10.0.0.2")
	s.expect("sea", "10.0.0.4")

	other := rig.New(t, s.Cluster)
	requests := other.Audit()
	green := other.Start(s.flags("--consul-tag=green", "--adopt")...)
	s.expectAlias("lawn", "lawn.service.consul")
	lab.Eventually(t, rig.HasRow(green, "consul/both", plan.StateBlocked, rig.Problem("NameConflict")))
	lab.Eventually(t, rig.HasRow(blue, "consul/taken", plan.StateBlocked, rig.Problem("NameConflict")))
	s.consul.Deregister(sea)
	s.expectNone("sea")

	s.expectAlias("lawn", "lawn.service.consul")
	if writes := requests().Writes().On("services", "endpointslices"); len(writes) != 1 {
		t.Errorf("the second installation has one Service, but wrote %v", writes)
	}
	if s.Cluster.Service(s.namespace, "taken").ResourceVersion != foreign.ResourceVersion ||
		len(s.Cluster.Slices(s.namespace, "taken")) > 0 {
		t.Error("the foreign Service was touched")
	}
}

func TestAdoptionAndChangesOfModeAreInPlace(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.register("web", "10.0.0.1")
	old := s.Cluster.CreateService(s.namespace, "web", lab.WithLabel("consul", "true"), lab.WithPorts(),
		func(svc *corev1.Service) {
			svc.Spec.Type, svc.Spec.ExternalName = corev1.ServiceTypeExternalName, "web.service.consul"
		})
	for _, mode := range []string{aliases, endpoints, aliases} {
		daemon := s.start(mode, "--adopt")
		s.expectSynced(mode, "web", "10.0.0.1")
		if mode == aliases {
			s.expect("web")
		}
		if svc := s.Cluster.Service(s.namespace, "web"); svc.UID != old.UID ||
			svc.Labels["svcbridge.io/instance"] != s.Name {
			t.Fatalf("%s: got %v", mode, svc)
		}
		daemon.Terminate()
	}
}

// It isn't parallel, as every other daemon would have to cache its Services.
func TestAThousandServices(t *testing.T) {
	const services, batch = 1000, 50
	cluster := shared.For(t)
	s := &site{
		Installation: rig.New(t, cluster), t: t, consul: lab.NewConsul(t, lab.ConsulOptions{}),
		namespace: lab.NewNamespace(cluster),
	}
	s.register("web", "10.0.0.1")
	for range services / batch {
		var ops []map[string]any
		for range batch {
			name := lab.UniqueName("s")
			ops = append(ops, map[string]any{"Service": map[string]any{
				"Verb": "set", "Node": "node",
				"Service": map[string]any{"ID": name, "Service": name, "Address": "10.0.0.2", "Port": 80},
			}})
		}
		lab.Must(s.consul.Client.Raw().Write("/v1/txn", ops, nil, nil))(t)
	}
	daemon := s.start(endpoints)
	// In steps, so that a busy machine needs only to make progress.
	for step := batch; step <= services; step += batch {
		lab.Eventually(t, func() error {
			if n := daemon.Metrics().Sum("svcbridge_writes_total", "resource=endpointslices", "verb=create",
				"result=ok"); int(n) <= step {
				return fmt.Errorf("only %v slices were made", n)
			}
			return nil
		})
	}
	list := lab.Must(cluster.Client.DiscoveryV1().EndpointSlices(s.namespace).List(t.Context(), metav1.ListOptions{}))(
		t).Items
	list = slices.DeleteFunc(list, func(slice discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) != 1 })
	if len(list) != services+1 {
		t.Errorf("got %d slices with one endpoint", len(list))
	}

	// A change of health names its service, so it costs no sweep.
	lab.Eventually(t, rig.IsIdle(daemon, services))
	reads := func() float64 { return daemon.Metrics().Sum("svcbridge_consul_requests_total", "endpoint=instances") }
	before := reads()
	s.consul.Register(lab.ConsulInstance{
		Service: "web", ID: "web10.0.0.1", Address: "10.0.0.1", Port: 80, Status: api.HealthCritical,
	})
	s.expect("web")
	lab.Eventually(t, rig.IsIdle(daemon, services))
	if n := reads() - before; n > 10 {
		t.Errorf("one change of health took %v reads", n)
	}
	if metrics := daemon.Metrics(); metrics.Sum("svcbridge_consul_requests_total") != metrics.Sum(
		"svcbridge_consul_requests_total", "code=200") {
		t.Errorf("Consul refused requests:\n%v", metrics.Select("svcbridge_consul_requests_total"))
	}
}
