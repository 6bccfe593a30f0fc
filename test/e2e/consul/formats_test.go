package consul

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// expectRoutes waits until a Service's ports, joined to its slices as kube-proxy does it, lead
// exactly to these, such as "default 80/TCP>10.0.0.1:8080".
func (s *site) expectRoutes(service string, want ...string) {
	s.t.Helper()
	lab.Eventually(s.t, s.Cluster.HasService(s.namespace, service, func(svc *corev1.Service) error {
		var got []string
		for _, slice := range s.Cluster.Slices(s.namespace, service) {
			for _, port := range svc.Spec.Ports {
				for _, e := range slice.Endpoints {
					if to := slice.Ports[0]; *to.Name == port.Name && *to.Protocol == port.Protocol && meta.IsReady(e) {
						got = append(got, fmt.Sprintf("%s %d/%s>%s:%d",
							port.Name, port.Port, port.Protocol, e.Addresses[0], *to.Port))
					}
				}
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("routes are %q, want %q", got, want)
		}
		return nil
	}))
}

// exitDiffers is the exit code of verify when it finds a difference.
const exitDiffers = 3

// command runs check or verify with the site's flags.
func (s *site) command(name string, env []string, args ...string) lab.Result {
	return lab.RunSvcbridge(s.t, lab.Command{Args: append([]string{name}, s.Args(s.flags(args...)...)...), Env: env})
}

func (s *site) expectResult(result lab.Result, code int, text string) {
	s.t.Helper()
	if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, text) {
		s.t.Errorf("want exit code %d and %q, got %+v", code, text, result)
	}
}

func (s *site) expectUID(service string, want types.UID) {
	s.t.Helper()
	if got := s.Cluster.Service(s.namespace, service).UID; got != want {
		s.t.Errorf("%s was made anew", service)
	}
}

func TestAnAliasResolvesInItsDatacenter(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{Datacenter: "dc1"})
	far := lab.NewConsul(t, lab.ConsulOptions{Datacenter: "dc2", Join: s.consul.Consul})
	s.register("web", "10.0.0.1")
	far.Register(lab.ConsulInstance{Service: "web", Address: "10.0.0.2", Port: 80})
	s.start("--consul-datacenter=dc2")
	s.expectAlias("web", "web.service.dc2.consul")

	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.consul.DNS)
	}}
	alias := s.Cluster.Service(s.namespace, "web").Spec.ExternalName
	if got, err := resolver.LookupHost(t.Context(), alias+"."); err != nil || !slices.Equal(got, []string{"10.0.0.2"}) {
		t.Errorf("the agent in dc1 resolves %s to %v, %v", alias, got, err)
	}
}

func TestAnAliasNamesItsNamespaceAndPartition(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.register("web", "10.0.0.1")
	address := "--consul-address=" + s.consul.NewerAgent()
	s.startWithEnv([]string{"CONSUL_NAMESPACE=team", "CONSUL_PARTITION=eu"}, address, "--consul-datacenter=dc1")
	s.expectAlias("web", "web.service.team.ns.eu.ap.dc1.dc.consul")
	s.expectResult(s.command("check", []string{"CONSUL_NAMESPACE=a_b"}, address), 1, "$CONSUL_NAMESPACE")
}

func TestNamesThatDifferInCaseAreOneService(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		s := newSite(t, lab.ConsulOptions{})
		s.register("other", "10.0.0.9")
		first := []lab.ConsulInstance{s.register("Agent", "10.0.0.1"), s.register("vault", "10.0.0.1")}
		daemon := s.start(mode)
		services := []string{"agent", "vault"}
		uids := map[string]types.UID{}
		for _, service := range services {
			uids[service] = s.Cluster.Service(s.namespace, service).UID
		}
		expect := func(addresses ...string) {
			t.Helper()
			for _, service := range services {
				if mode == endpoints {
					s.expect(service, addresses...)
				}
			}
			// Consul's answers are in order, so this shows that the earlier changes have arrived.
			marker := s.register(lab.UniqueName("marker"), "10.0.0.8")
			s.expectSynced(mode, marker.Service, marker.Address)
			lab.Eventually(t, rig.HasState(daemon, "consul/Agent", plan.StateSynced))
			lab.Eventually(t, rig.HasState(daemon, "consul/vault", plan.StateSynced))
			if n := daemon.Metrics().Sum("svcbridge_problems_total", "reason=NameConflict"); n > 0 {
				t.Fatalf("%v conflicts were reported", n)
			}
			for _, service := range services {
				s.expectUID(service, uids[service])
			}
		}
		second := []lab.ConsulInstance{s.register("agent", "10.0.0.2"), s.register("Vault", "10.0.0.2")}
		expect("10.0.0.1", "10.0.0.2")
		for _, instance := range first {
			s.consul.Deregister(instance)
		}
		expect("10.0.0.2")
		daemon.Terminate()
		daemon = s.start(mode)
		expect("10.0.0.2")
		s.expectResult(s.command("verify", nil, mode), 0, "")

		// A deleted Service comes back, although its origin's spelling is no longer listed.
		s.Cluster.DeleteService(s.namespace, "agent")
		lab.Eventually(t, rig.HasState(daemon, "consul/agent", plan.StateSynced))
		s.expectSynced(mode, "agent", "10.0.0.2")
		s.consul.Deregister(second[1])
		s.expectNone("vault")
	})
}

func TestAFilterPicksInstances(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	for i, tag := range []string{"http", "rpc", "serf"} {
		s.consul.Register(lab.ConsulInstance{
			Service: "nomad", ID: tag, Address: "10.0.0.1", Port: 4646 + i, Tags: []string{tag},
		})
	}
	s.register("db", "10.0.0.2", "sql")
	web := s.register("web", "10.0.0.3", "http")
	const filter = `--consul-filter="http" in Service.Tags`
	daemon := s.start(endpoints, filter, "--audit-period=1s")
	s.expectRoutes("nomad", "default 4646/TCP>10.0.0.1:4646")
	s.expect("web", "10.0.0.3")
	s.expectResult(s.command("check", nil, endpoints, filter), 0, "")
	s.expectResult(s.command("verify", nil, endpoints, filter), 0, "")
	s.expectNone("db")

	web.Tags = nil
	s.consul.Register(web)
	s.expectNone("web")
	s.register("db", "10.0.0.2", "http")
	s.expect("db", "10.0.0.2")
	if n := daemon.Metrics().Sum("svcbridge_audit_repairs_total"); n > 0 {
		t.Errorf("the audit made %v repairs", n)
	}
	daemon.Terminate()

	// A filter that matches nothing is like a wrong selector.
	daemon = s.start(endpoints, `--consul-filter="htp" in Service.Tags`)
	lab.Eventually(t, rig.HasState(daemon, "consul/nomad", plan.StateHeld))
	lab.Eventually(t, rig.HasState(daemon, "consul/db", plan.StateHeld))
	daemon.Terminate()

	for _, bad := range []string{`--consul-filter="http" in`, `--consul-filter=Service.Colour == red`} {
		s.expectResult(s.command("check", nil, endpoints, bad), 1, "--consul-filter is refused by Consul")
		daemon = s.start(endpoints, bad)
		lab.Eventually(t,
			rig.HasRow(daemon, "consul/nomad", plan.StateDegraded, rig.Problem("Invalid", "--consul-filter")))
		daemon.Terminate()
	}
	s.expectRoutes("nomad", "default 4646/TCP>10.0.0.1:4646")
	s.expectResult(s.command("run", nil, aliases, filter), 2, "a filter has no effect")
}

func TestAFilterFollowsNodes(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.register("web", "10.0.0.1")
	daemon := s.start(endpoints, `--consul-filter=Node.Meta.rack == a`)
	lab.Eventually(t, rig.IsIdle(daemon, 2))
	lab.Must(s.consul.Client.Catalog().Register(&api.CatalogRegistration{
		Node: "node", Address: "192.0.2.1", NodeMeta: map[string]string{"rack": "a"},
	}, nil))(t)
	s.expect("web", "10.0.0.1")
}

func TestAnInstanceTaggedUDPHasItsOwnPort(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.consul.Register(lab.ConsulInstance{Service: "statsd", ID: "tcp", Address: "10.0.0.1", Port: 32781})
	udp := lab.ConsulInstance{Service: "statsd", ID: "udp", Address: "10.0.0.2", Port: 32774, Tags: []string{"udp"}}
	s.consul.Register(udp)
	s.consul.Register(lab.ConsulInstance{Service: "dns", Address: "10.0.0.3", Port: 53, Tags: []string{"tcp", "UDP"}})
	s.start(endpoints)
	s.expectRoutes("statsd", "default 32781/TCP>10.0.0.1:32781", "default-udp 32774/UDP>10.0.0.2:32774")
	s.expectRoutes("dns", "default 53/TCP>10.0.0.3:53", "default-udp 53/UDP>10.0.0.3:53")
	udp.Tags = nil
	s.consul.Register(udp)
	s.expectRoutes("statsd", "default 32781/TCP>10.0.0.1:32781", "default 32781/TCP>10.0.0.2:32774")
}

func TestNamedPorts(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.consul.Register(lab.ConsulInstance{Service: "api", Address: "10.0.0.1", Ports: api.ServicePorts{
		{Name: "http", Port: 8080, Default: true}, {Name: "Admin_UI", Port: 9090},
	}})
	s.start(endpoints, "--consul-address="+s.consul.NewerAgent())
	s.expectRoutes("api", "admin-ui 9090/TCP>10.0.0.1:9090", "http 8080/TCP>10.0.0.1:8080")
	// An instance without named ports serves the default one.
	s.register("api", "10.0.0.2")
	s.expectRoutes("api", "admin-ui 9090/TCP>10.0.0.1:9090", "http 8080/TCP>10.0.0.1:8080", "http 8080/TCP>10.0.0.2:80")
	// Nothing says which of two default ports it has, so it serves neither.
	s.consul.Register(lab.ConsulInstance{
		Service: "api", ID: "grpc", Address: "10.0.0.3",
		Ports: api.ServicePorts{{Name: "grpc", Port: 50, Default: true}},
	})
	s.expectRoutes("api", "admin-ui 9090/TCP>10.0.0.1:9090", "default 80/TCP>10.0.0.2:80", "grpc 50/TCP>10.0.0.3:50",
		"http 8080/TCP>10.0.0.1:8080")
}

func TestANameThatConsulRedirectsIsALastingProblem(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		s := newSite(t, lab.ConsulOptions{})
		const fix = "slash" // A name that is no DNS label is Invalid too, but has another fix.
		s.register("/web", "10.0.0.1")
		s.register("a//b", "10.0.0.2")
		s.register("web", "10.0.0.3")
		daemon := s.start(mode)
		s.expectSynced(mode, "web", "10.0.0.3")
		lab.Eventually(t,
			rig.HasRow(daemon, "consul/%2Fweb", plan.StateBlocked, rig.Problem("Invalid", `"/web"`, fix)))
		lab.Eventually(t,
			rig.HasRow(daemon, "consul/a%2F%2Fb", plan.StateBlocked, rig.Problem("Invalid", `"a//b"`, fix)))
		s.expectResult(s.command("check", nil, mode), 0, fix)
		s.expectResult(s.command("verify", nil, mode), exitDiffers, fix)
	})
}
