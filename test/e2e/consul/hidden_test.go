package consul

import (
	"fmt"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func (s *site) warns(daemon *lab.TestDaemon, text string) func() error {
	return func() error {
		status, err := rig.Status(s.t.Context(), daemon.Daemon)
		for _, source := range status.Sources {
			if source.Name == "consul" && source.Healthy && strings.Contains(strings.Join(source.Warnings, " "), text) {
				return nil
			}
		}
		return fmt.Errorf("no warning with %q in %+v: %w", text, status.Sources, err)
	}
}

// waking changes the catalog until a condition holds, since a change of permissions wakes no query.
func (s *site) waking(condition func() error) func() error {
	return func() error {
		s.consul.Register(lab.ConsulInstance{Service: "waker", Node: lab.UniqueName("waker"), Tags: []string{"k8s"}})
		return condition()
	}
}

func TestAServiceThatACLsHideIsHeld(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode string) {
		s := newSite(t, lab.ConsulOptions{ACL: true})
		s.register("web", "10.0.0.1")
		s.register("db", "10.0.0.2")
		token := s.consul.CreateToken(readServices + readNodes)
		env, address := []string{"CONSUL_HTTP_TOKEN=" + token.Secret}, "--consul-address="+s.consul.NewerAgent()
		daemon := s.startWithEnv(env, mode, address)
		checkKept := s.keepsAll(mode)
		hideDB := func() {
			s.consul.SetRules(token, readServices+readNodes+`service "db" { policy = "deny" }`)
			lab.Eventually(t, s.waking(rig.HasRow(daemon, "consul/db", plan.StateHeld,
				rig.Problem("RemovalHeld", "ACLs", "service_prefix"))))
		}

		hideDB()
		lab.Eventually(t, s.warns(daemon, "ACLs hide some services"))
		s.expectResult(s.command("check", env, mode, address), 0, "ACLs hide some services")
		s.expectResult(s.command("verify", env, mode, address), exitDiffers, "a list that ACLs have filtered")
		checkKept()
		s.consul.SetRules(token, readServices+readNodes)
		lab.Eventually(t, s.waking(rig.HasState(daemon, "consul/db", plan.StateSynced)))

		hideDB()
		daemon.Terminate()
		daemon = s.startWithEnv(env, mode, address)
		hideDB()
		checkKept()
		if s.Cluster.Service(s.namespace, "db").Annotations["svcbridge.io/held-since"] == "" {
			t.Error("the Service lacks the annotation by which prune --held finds it")
		}
		daemon.Terminate()
		s.startWithEnv(env, mode, address, "--removal-hold=1s")
		s.expectNone("db")
		s.expectSynced(mode, "web", "10.0.0.1")
	})
}

func TestAnInstanceThatACLsHideIsHeld(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{ACL: true})
	leaving := s.register("web", "10.0.0.1")
	s.register("web", "10.0.0.2")
	s.consul.Register(lab.ConsulInstance{Service: "web", Node: "secret", Address: "10.0.0.3", Port: 80})
	token := s.consul.CreateToken(readServices + readNodes)
	env, address := []string{"CONSUL_HTTP_TOKEN=" + token.Secret}, "--consul-address="+s.consul.NewerAgent()
	daemon := s.startWithEnv(env, endpoints, address)
	s.expect("web", "10.0.0.1", "10.0.0.2", "10.0.0.3")

	s.consul.SetRules(token, readServices+readNodes+`node "secret" { policy = "deny" }`)
	lab.Eventually(t, s.waking(rig.HasRow(daemon, "consul/web", plan.StateHeld,
		rig.Problem("RemovalHeld", "10.0.0.3", "node_prefix"))))
	lab.Eventually(t, s.waking(s.warns(daemon, "ACLs hide some nodes")))

	// The token still sees this instance's node, so the instance was really deregistered.
	s.consul.Deregister(leaving)
	s.register("web", "10.0.0.4")
	s.expect("web", "10.0.0.2", "10.0.0.3", "10.0.0.4")

	daemon.Terminate()
	daemon = s.startWithEnv(env, endpoints, address)
	lab.Eventually(t, rig.HasRow(daemon, "consul/web", plan.StateHeld, rig.Problem("RemovalHeld", "10.0.0.3")))
	s.expect("web", "10.0.0.2", "10.0.0.3", "10.0.0.4")
	daemon.Terminate()
	daemon = s.startWithEnv(env, endpoints, address, "--removal-hold=1s")
	s.expect("web", "10.0.0.2", "10.0.0.4")
	lab.Eventually(t, rig.HasState(daemon, "consul/web", plan.StateSynced, "ACLs hide some of its instances"))
}
