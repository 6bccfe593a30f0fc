package consulexport

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestHandEditsAreRepaired(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	addresses := []string{"10.1.0.1", "10.1.0.2", "10.1.0.3", "10.1.0.4"}
	s.export("web", addresses)
	// These are not ours: one is on another node, and one lacks the tag.
	s.consul.Register(lab.ConsulInstance{
		Service: "web", Node: "other-cluster", Address: "10.2.0.1", Port: lab.TargetPort, Tags: []string{"k8s"},
	})
	s.consul.Register(lab.ConsulInstance{
		Service: "web", ID: "by-hand", Node: nodeName, Address: "10.2.0.2", Port: lab.TargetPort,
	})
	all := passing(append(addresses, "10.2.0.1", "10.2.0.2")...)
	daemon := s.start()
	s.expect("web", all...)
	s.expectSource(daemon, true, "1 instances without the tag k8s")
	s.expectState(daemon, "web", plan.StateSynced)

	daemon.Signal(syscall.SIGSTOP)
	moved, renamed := s.plainInstance("web", "10.1.0.1"), s.plainInstance("web", "10.1.0.2")
	moved.Port, renamed.Service = 1, "renamed"
	for _, edited := range []api.AgentService{
		moved, renamed, s.plainInstance("web", "10.9.9.9"), s.plainInstance("stray", "10.9.9.9"),
	} {
		s.registerAsConsulK8s(edited)
	}
	s.consul.Deregister(lab.ConsulInstance{Node: nodeName, ID: s.plainInstance("web", "10.1.0.3").ID})
	lab.Must(s.consul.Client.Catalog().Deregister(&api.CatalogDeregistration{
		Node: nodeName, CheckID: s.namespace + "/" + s.plainInstance("web", "10.1.0.4").ID,
	}, nil))(t)
	s.run(nil, "verify", nil, 3, s.namespace+"/web", "lacks 10.1.0.3:8080", "should not have 10.9.9.9:8080",
		"wrong check for 10.1.0.4:8080", "address for 10.1.0.1:8080, 10.1.0.2:8080")
	daemon.Signal(syscall.SIGCONT)

	s.expect("web", all...)
	s.expect("stray")
	s.expect("renamed")
	s.run(nil, "verify", nil, 0)
}

func TestChangesDuringAnOutageOfConsulArrive(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	svc := s.export("web", []string{"10.1.0.1"})
	daemon := s.start()
	s.expect("web", passing("10.1.0.1")...)
	s.link.Refuse()
	s.Cluster.PutSlice(lab.Slice(svc, "web", "10.1.0.2"))
	s.expectSource(daemon, false, "check that Consul is up")
	s.expectState(daemon, "web", plan.StateWaiting)
	s.run(nil, "verify", nil, 1, "can't read consul-export")
	s.link.Heal()
	s.expect("web", passing("10.1.0.2")...)

	t.Log("a write that meets an empty Consul has all of it written again")
	s.consul.StartAgent()
	s.setReady("web", 0, false)
	s.expect("web", "10.1.0.2:8080 critical")
	s.expectState(daemon, "web", plan.StateSynced)
}

func TestNothingGoesBeforeEverythingIsLoaded(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.export("web", []string{"10.1.0.2"})
	s.registerAsConsulK8s(s.plainInstance("web", "10.1.0.1"))
	s.registerAsConsulK8s(s.plainInstance("gone", "10.1.0.9"))
	local := s.Cluster.NewLink(s.Account)
	local.Intercept(lab.Deny(http.MethodGet, "/nodes"))
	daemon := s.start("--kubeconfig=" + local.Kubeconfig)
	s.awaitPolls(daemon)
	s.expectWrites()
	s.expectState(daemon, "gone", plan.StateWaiting, rig.Says("nodes"))
	local.Heal()
	s.expect("web", passing("10.1.0.2")...)
	s.expect("gone")
}

func TestAMassRemovalIsHeld(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	for i := range 7 {
		s.export(fmt.Sprint("web", i), []string{fmt.Sprint("10.1.0.", i+1)})
	}
	daemon := s.start()
	lab.Eventually(t, rig.IsIdle(daemon, 7))
	daemon.Terminate()

	t.Log("a wrong flag renames every service")
	daemon = s.start("--consul-export-service-prefix=new-")
	heldSince := func() string { return s.entries("web0")[0].Service.Meta["svcbridge-held-since"] }
	for i := range 7 {
		s.expect(fmt.Sprint("new-web", i), passing(fmt.Sprint("10.1.0.", i+1))...)
		s.expectState(daemon, fmt.Sprint("web", i), plan.StateHeld,
			rig.Problem("RemovalHeld", "prune --held --source consul-export"))
	}
	since := lab.Must(time.Parse(time.RFC3339, heldSince()))(t)
	daemon.Terminate()
	daemon = s.start("--consul-export-service-prefix=new-")
	s.expectState(daemon, "web0", plan.StateHeld,
		rig.Problem("RemovalHeld", since.Add(24*time.Hour).Format(time.RFC3339)))
	s.run(nil, "verify", []string{"--consul-export-service-prefix=new-"}, 3, "RemovalHeld")
	daemon.Terminate()

	t.Log("with the flag corrected, the old ones are synced again, and the new ones go")
	daemon = s.start("--consul-export-service-prefix=")
	s.expect("new-web0")
	s.expectState(daemon, "web0", plan.StateSynced)
	if heldSince() != "" {
		t.Error("the mark of the hold has stayed")
	}
	lab.Eventually(t, rig.IsIdle(daemon, 14))
	daemon.Terminate()

	t.Log("prune ends a hold")
	daemon = s.start("--consul-export-deny-namespaces=" + s.namespace)
	for i := range 7 {
		s.expectState(daemon, fmt.Sprint("web", i), plan.StateHeld)
	}
	s.registerAsConsulK8s(s.plainInstance("live", "10.1.0.9"))
	daemon.Terminate()
	prune := func(args ...string) lab.Result {
		return lab.Svcbridge(t,
			append([]string{"prune", "--source=consul-export", "--consul-address=" + s.consul.URL}, args...)...)
	}
	lab.Expect(s.t, prune("--held"), 0, "ConsulService", "web6", "would be deleted")
	s.expect("web6", passing("10.1.0.7")...)
	lab.Expect(s.t, prune("--held", "--yes", "-n", "other"), 0, "Nothing to prune")
	lab.Expect(s.t, prune("--held", "--yes"), 0, "web6")
	s.expect("web6")
	s.expect("live", passing("10.1.0.9")...)
	lab.Expect(s.t, prune("--yes"), 0, "live")
	s.expect("live")
	lab.Expect(s.t, lab.Svcbridge(t, "prune", "--all", "--consul-address="+s.consul.URL), 2,
		"no effect without --source consul-export")
}

func TestAHoldEnds(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.registerAsConsulK8s(s.plainInstance("gone", "10.1.0.1"))
	daemon := s.start("--removal-hold=3s")
	s.expect("gone")
	lab.Check(t, daemon.HasLogged("RemovalHeld", "gone")())
}

// Two installations stand for two clusters that were both left at the default node and tag.
func TestTwoClustersOnOneNodeDontFight(t *testing.T) {
	west := newSite(t, lab.ConsulOptions{})
	east := siteAt(t, west.consul)
	west.export("web", []string{"10.1.0.1"})
	west.export("cart", []string{"10.1.0.2"})
	east.export("web", []string{"10.2.0.1"})
	daemons := map[*site]*lab.TestDaemon{west: west.start()}
	west.expect("web", passing("10.1.0.1")...)
	daemons[east] = east.start()
	east.expectSource(daemons[east], true, "another writer uses the Consul node k8s-sync")
	east.expectState(daemons[east], "cart", plan.StateDegraded, rig.Problem("Overridden", "--consul-export-node"))
	lab.Eventually(t, func() error {
		_, _ = west.takeWrites(), east.takeWrites()
		for s, daemon := range daemons {
			s.awaitPolls(daemon)
		}
		if writes := slices.Concat(west.takeWrites(), east.takeWrites()); len(writes) > 0 {
			return fmt.Errorf("they still write: %q", writes)
		}
		return nil
	})
	lab.Check(t,
		errors.Join(west.consul.HasInstances("web", passing("10.1.0.1", "10.2.0.1")...)(),
			west.consul.HasInstances("cart", passing("10.1.0.2")...)()))
}

func TestAnInstanceThatIsOverwrittenAgainAndAgainIsLeft(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.export("web", []string{"10.1.0.1"})
	daemon := s.start()
	theirs := s.plainInstance("web", "10.1.0.1")
	theirs.Port = 1
	for range 3 {
		s.expect("web", passing("10.1.0.1")...)
		s.expectState(daemon, "web", plan.StateSynced)
		s.registerAsConsulK8s(theirs)
	}
	s.expectState(daemon, "web", plan.StateDegraded, rig.Problem("Overridden"))
	lab.Check(t, s.consul.HasInstances("web", "10.1.0.1:1 passing")())
	s.setReady("web", 0, false)
	s.expect("web", "10.1.0.1:8080 critical")
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	svc := s.export("web", []string{"10.1.0.1"})
	leader := s.start("--leader-elect")
	s.expect("web", passing("10.1.0.1")...)
	standby := s.start("--leader-elect")
	s.expectSource(standby, true, "")

	// The standby's last read of Consul is now out of date.
	s.Cluster.PutSlice(lab.Slice(svc, "web", "10.1.0.2"))
	s.expect("web", passing("10.1.0.2")...)
	s.takeWrites()
	leader.Terminate()
	s.expectState(standby, "web", plan.StateSynced)
	s.expectWrites()
	s.setReady("web", 0, false)
	s.expect("web", "10.1.0.2:8080 critical")
}

func TestADryRunWritesNothing(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.export("web", []string{"10.1.0.2"})
	s.registerAsConsulK8s(s.plainInstance("web", "10.1.0.1"))
	daemon := s.start("--dry-run")
	lab.Eventually(t, daemon.HasLogged("Would write", `register="10.1.0.2:8080"`, `deregister="10.1.0.1:8080"`))
	lab.Check(t, daemon.HasMetricAtLeast(1, "svcbridge_writes_total", "controller=consul-export", "result=dry_run")())
	s.expectWrites()
}

func TestWhatIsNotExportedSaysWhy(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.export("first", []string{"10.1.0.1"})
	s.export("typo", []string{"10.1.0.2"}, lab.WithAnnotation(prefix+"sync", "yes"))
	daemon := s.start("--max-services-per-source=1")
	s.expectState(daemon, "typo", plan.StateBlocked, rig.Problem("Invalid", `"yes"`))
	s.expect("first", passing("10.1.0.1")...)
	s.export("second", []string{"10.1.0.3"})
	s.expectState(daemon, "second", plan.StateRefused, rig.Problem("TooManyServices", "--max-services-per-source"))
	s.Cluster.DeleteService(s.namespace, "first")
	s.expect("second", passing("10.1.0.3")...)

	s.Cluster.DeleteService(s.namespace, "second")
	s.expect("second")
	daemon.Terminate()
	s.export("third", []string{"10.1.0.4"})
	s.expectState(s.start("--consul-export-allow-namespaces=other"), "third", plan.StateSkipped,
		rig.Says("--consul-export-allow-namespaces"))

	for flag, fix := range map[string]string{
		"--consul-export-node=a.b":               "letters, digits and dashes",
		"--consul-export-deny-namespaces=kube-*": "not a valid name",
		"--consul-export-mirror-prefix=k8s-":     "no effect", "--consul-auth-meta=a=b": "add --consul-auth-method",
		"--consul-export-ingress=true": "use host, ip or off",
	} {
		name, _, _ := strings.Cut(flag, "=")
		s.run(nil, "run", []string{flag}, 2, name+":", fix)
	}
}

// Consul gives a missing node the same index each time, so a poll can't tell that it was there in between.
func TestNodeDeletedAgainBeforeTheNextPollReturns(t *testing.T) {
	s := newSite(t, lab.ConsulOptions{})
	s.export("web", []string{"10.1.0.1"})
	daemon := s.start()
	s.expect("web", passing("10.1.0.1")...)
	s.awaitPolls(daemon)

	var repairing, deletedAgain atomic.Bool
	s.link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet {
			repairing.Store(true)
		} else if repairing.Load() && !deletedAgain.Load() &&
			s.consul.HasInstances("web", passing("10.1.0.1")...)() == nil {
			deletedAgain.Store(s.consul.DeregisterNode(t.Context(), nodeName) == nil)
		}
		return false
	})
	lab.Check(t, s.consul.DeregisterNode(t.Context(), nodeName))
	lab.Eventually(t, func() error {
		if !deletedAgain.Load() {
			return errors.New("no poll has followed the first repair")
		}
		return nil
	})
	s.expect("web", passing("10.1.0.1")...)
}
