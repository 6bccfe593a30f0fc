package consul

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	readServices = `service_prefix "" { policy = "read" }` + "\n"
	readNodes    = `node_prefix "" { policy = "read" }` + "\n"
)

// keepsAll returns a check that nothing has been taken from web and db since this call.
func (s *site) keepsAll(mode string) func() {
	s.expectSynced(mode, "web", "10.0.0.1")
	s.expectSynced(mode, "db", "10.0.0.2")
	requests := s.Audit()
	return func() {
		s.t.Helper()
		lab.Consistently(s.t, quiet, func() error {
			all := requests()
			if lost := append(all.Verbs("delete"), all.Verbs("update").On("endpointslices")...); len(lost) > 0 {
				return fmt.Errorf("got %v", lost)
			}
			return nil
		})
	}
}

func TestConsulDownAtStartAndRestartedEmpty(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		s := newSite(t, lab.ConsulOptions{})
		for n := range 50 { // raises the index
			s.consul.Deregister(s.register("filler", fmt.Sprint("10.0.1.", n)))
		}
		s.register("web", "10.0.0.1")
		s.register("db", "10.0.0.2")
		daemon := s.start(mode)
		checkKept := s.keepsAll(mode)

		daemon.Terminate()
		link := s.consul.NewLink()
		link.Refuse()
		daemon = s.start(mode, "--consul-address="+link.URL)
		lab.Eventually(t, s.isUnhealthy(daemon, "--consul-address"))
		checkKept()
		link.Heal()
		lab.Eventually(t, rig.HasState(daemon, "consul/web", plan.StateSynced))

		s.consul.StartAgent()
		lab.Eventually(t, rig.HasState(daemon, "consul/web", plan.StateHeld))
		lab.Eventually(t, rig.HasState(daemon, "consul/db", plan.StateHeld))
		checkKept()

		s.register("web", "10.0.0.3")
		s.register("new", "10.0.0.4")
		s.expectSynced(mode, "web", "10.0.0.3")
		s.expectSynced(mode, "new", "10.0.0.4")
		lab.Eventually(t, rig.HasState(daemon, "consul/web", plan.StateSynced))
		s.expectSynced(mode, "db", "10.0.0.2")
	})
}

func TestATokenLosesItsRights(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		s := newSite(t, lab.ConsulOptions{ACL: true})
		s.register("web", "10.0.0.1")
		s.register("db", "10.0.0.2")
		token := s.consul.CreateToken(readServices + readNodes)
		daemon := s.startWithEnv([]string{"CONSUL_ACL_TOKEN=" + token.Secret}, mode)
		checkKept := s.keepsAll(mode)

		// A change of permissions wakes no query, so a node is added until one has noticed.
		awake := func(condition func() error) func() error {
			return func() error {
				lab.Must(s.consul.Client.Catalog().Register(&api.CatalogRegistration{
					Node: lab.UniqueName("node"), Address: "10.0.0.4",
					Service: &api.AgentService{Service: "waker", Tags: []string{"k8s"}},
				}, nil))(t)
				return condition()
			}
		}
		for i, loss := range []struct{ rules, fix string }{
			{readNodes, "service_prefix"}, {readServices, "node_prefix"},
		} {
			s.consul.SetRules(token, loss.rules)
			if mode == endpoints || loss.rules == readNodes {
				lab.Eventually(t, awake(s.isUnhealthy(daemon, loss.fix)))
			}
			name := fmt.Sprint("new-", i)
			s.register(name, "10.0.0.3")
			checkKept()
			s.consul.SetRules(token, readServices+readNodes)
			lab.Eventually(t, awake(rig.HasState(daemon, "consul/"+name, plan.StateSynced)))
			s.expectSynced(mode, name, "10.0.0.3")
		}
		checkKept()
	})
}

func TestAServiceWithHiddenInstancesIsHeld(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true})
	s.register("web", "10.0.0.1")
	s.register("db", "10.0.0.2")
	token := s.consul.CreateToken(readServices + readNodes)
	daemon := s.startWithEnv([]string{"CONSUL_HTTP_TOKEN=" + token.Secret}, endpoints)
	checkKept := s.keepsAll(endpoints)

	s.consul.SetRules(token, readServices+`node "agent" { policy = "read" }`)
	s.register("web", "10.0.0.3")
	lab.Eventually(t, rig.HasState(daemon, "consul/web", plan.StateWaiting, "no instance", "node_prefix"))
	checkKept()
	s.consul.SetRules(token, readServices+readNodes)
	s.expect("web", "10.0.0.1", "10.0.0.3")
}

func TestTLSAndARotatedToken(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true, TLS: true})
	s.register("web", "10.0.0.1")
	const revoked = "11111111-2222-3333-4444-555555555555"
	file := filepath.Join(t.TempDir(), "token")
	lab.Check(t, os.WriteFile(file, []byte(revoked), 0o600))
	daemon := s.startWithEnv([]string{"CONSUL_HTTP_TOKEN_FILE=" + file, "CONSUL_CACERT=" + s.consul.CAFile},
		"--consul-datacenter=dc1")
	lab.Eventually(t, s.isUnhealthy(daemon, "403"))
	told := daemon.Get("/status")

	token := s.consul.CreateToken(readServices)
	lab.Check(t, os.WriteFile(file, []byte(token.Secret+"\n"), 0o600))
	s.expectAlias("web", "web.service.dc1.consul")
	told += daemon.Logs() + daemon.Get("/metrics")
	if strings.Contains(told, revoked) || strings.Contains(told, token.Secret) {
		t.Error("a token is in the log, the status or the metrics")
	}
}

func TestCheckNamesTheMissingRight(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true})
	for rules, fix := range map[string]string{
		readNodes: "service_prefix", readServices: "node_prefix", readServices + readNodes: "",
	} {
		result := lab.RunSvcbridge(t, lab.Command{
			Args: append([]string{"check"}, s.Args(s.flags(endpoints)...)...),
			Env:  []string{"CONSUL_HTTP_TOKEN=" + s.consul.CreateToken(rules).Secret},
		})
		if (result.Code == 0) != (fix == "") || !strings.Contains(result.Stdout, fix) {
			t.Errorf("with %s: got %+v", rules, result)
		}
	}
}

func TestStaleAfterTakesTrafficOffAnUnreachableConsul(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.register("web", "10.0.0.1")
	link := s.consul.NewLink()
	s.start(endpoints, "--consul-address="+link.URL, "--stale-after=1s")
	s.expect("web", "10.0.0.1")
	link.Refuse()
	s.expect("web")
	link.Heal()
	s.expect("web", "10.0.0.1")
}

// Two exporters fill an empty Consul one after the other, and the daemon first sees it in between.
func TestRemovalsWaitAfterConsulHasLostItsData(t *testing.T) {
	t.Parallel()
	// With the writes of a busy catalog, the new index is higher than the old one.
	for name, test := range map[string]struct {
		mode          string
		before, after int
	}{"a lower index": {aliases, 30, 0}, "a higher index": {endpoints, 0, 30}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, lab.ConsulOptions{})
			fill := func(writes int) (first lab.ConsulInstance) {
				for n := range writes {
					s.consul.Deregister(s.register("filler", fmt.Sprint("10.0.1.", n)))
				}
				s.register("cart", "10.0.0.2")
				return s.register("web", "10.0.0.1")
			}
			fill(test.before)
			s.register("late", "10.0.0.3")
			link := s.consul.NewLink()
			flags := []string{test.mode, "--consul-address=" + link.URL}
			daemon := s.start(flags...)
			s.expectSynced(test.mode, "late", "10.0.0.3")
			uid := s.Cluster.Service(s.namespace, "late").UID

			link.Refuse()
			s.consul.StartAgent()
			web := fill(test.after)
			link.Heal()
			lab.Eventually(t, rig.HasState(daemon, "consul/late", plan.StateHeld))
			lab.Eventually(t, rig.HasProblem(daemon, "consul/late", "RemovalHeld"))

			t.Log("a service that has returned can be deregistered as usual")
			s.register("web", "10.0.0.4")
			s.consul.Deregister(web)
			s.expectSynced(test.mode, "web", "10.0.0.4")
			s.consul.Deregister(lab.ConsulInstance{ID: "web10.0.0.4"})
			s.expectNone("web")

			t.Log("the hold outlasts a restart")
			daemon.Terminate()
			daemon = s.start(flags...)
			lab.Eventually(t, rig.HasState(daemon, "consul/late", plan.StateHeld))
			s.register("late", "10.0.0.3")
			lab.Eventually(t, rig.HasState(daemon, "consul/late", plan.StateSynced))
			if s.Cluster.Service(s.namespace, "late").UID != uid {
				t.Error("the Service was made anew")
			}

			t.Log("an outage that loses nothing holds nothing")
			link.Refuse()
			lab.Eventually(t, s.isUnhealthy(daemon, "--consul-address"))
			s.consul.Deregister(lab.ConsulInstance{ID: "late10.0.0.3"})
			link.Heal()
			s.expectNone("late")
		})
	}
}

// A new leader may answer before it has applied its log, and discovery_max_stale lets any server answer.
func TestAnAnswerOfALaggingServerHoldsNoLaterRemoval(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{aliases, endpoints} {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, lab.ConsulOptions{})
			s.register("cart", "10.0.0.2")
			web := s.register("web", "10.0.0.1")
			link := s.consul.NewLink()
			daemon := s.start(mode, "--consul-address="+link.URL)
			s.expectSynced(mode, "web", "10.0.0.1")

			var answered atomic.Bool
			link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path != "/v1/catalog/services" || answered.Swap(true) {
					return false
				}
				w.Header().Set("X-Consul-Index", "2")
				w.Header().Set("X-Consul-KnownLeader", "true")
				w.Header().Set("X-Consul-LastContact", "0")
				fmt.Fprint(w, `{"consul": [], "cart": []}`)
				return true
			})
			s.register("db", "10.0.0.3")
			lab.Eventually(t, daemon.HasLogged("lost its data"))
			s.register("queue", "10.0.0.4")
			s.expectSynced(mode, "queue", "10.0.0.4")
			s.consul.Deregister(web)
			s.expectNone("web")
		})
	}
}
