package lease

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	ttl      = 4 * time.Second
	shortTTL = "--ttl=4s"
)

func terminate(t *testing.T, process *lab.Process) {
	t.Helper()
	process.Signal(syscall.SIGTERM)
	if code := lab.Must(process.Wait(t.Context()))(t); code != 0 {
		t.Fatalf("exit code %d", code)
	}
}

func TestInstancesComeAndGo(t *testing.T) {
	s := newSite(t)
	dns := lab.NewDNS(t, nil)
	daemon := s.start("--dns-server="+dns.Address, "--dns-period=200ms")
	// Only a release can end the first within the test's patience.
	clean := s.register("Pay_ments", "10.0.0.1", "--ttl=1h")
	killed := s.register("Pay_ments", "fd00::2", shortTTL, "--port=90")
	s.expect("pay-ments", "10.0.0.1", "fd00::2")
	created := s.Cluster.Service(s.namespace, "pay-ments")

	terminate(t, clean)
	s.expect("pay-ments", "fd00::2")
	killed.Stop()
	s.expect("pay-ments")
	origin := "local/" + s.namespace + "/Pay_ments"
	lab.Eventually(t, rig.HasState(daemon, origin, plan.StateSynced, "kept until"))

	s.register("Pay_ments", "10.0.0.3")
	s.register("Pay_ments", "host.example")
	s.expect("pay-ments", "10.0.0.3")
	lab.Eventually(t, rig.HasRow(daemon, origin, plan.StateDegraded, rig.Problem("DNSFailed", "host.example")))
	dns.Set("host.example", "10.0.0.4")
	s.expect("pay-ments", "10.0.0.3", "10.0.0.4")
	if svc := s.Cluster.Service(s.namespace, "pay-ments"); svc.UID != created.UID ||
		svc.Spec.ClusterIP != created.Spec.ClusterIP {
		t.Errorf("was %v, is %v", created, svc)
	}
	daemon.Terminate()
}

func TestWhatIsAbandonedGoes(t *testing.T) {
	s := newSite(t)
	lab.Must(s.leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "election"}},
		metav1.CreateOptions{}))(t)
	s.createLegacy("malformed", "10.0.0.9", "http", 1)
	daemon := s.start("--registry-keep=2s")
	killed := s.register("web", "10.0.0.1", shortTTL)
	s.expect("web", "10.0.0.1")
	killed.Stop()
	lab.Eventually(t, s.Cluster.HasNoService(s.namespace, "web"))
	lab.Eventually(t, s.hasLeases(2))
	for _, name := range []string{"election", "malformed"} {
		lab.Must(s.leases.Get(t.Context(), name, metav1.GetOptions{}))(t)
	}
	lab.Eventually(t,
		rig.HasRow(daemon, "local/"+s.namespace+"/malformed", plan.StateBlocked, rig.Problem("Invalid", "port")))
}

func TestAnExclusiveNameHasOneEndpoint(t *testing.T) {
	s := newSite(t)
	s.start()
	first := s.register("db", "10.0.0.1", "--exclusive", "--ttl=1h")
	s.expect("db", "10.0.0.1")
	second := s.register("db", "10.0.0.2", "--exclusive", shortTTL)
	lab.Eventually(t, logs(second, "Waiting"))
	lab.Consistently(t, time.Second, s.Cluster.HasAddresses(s.namespace, "db", "10.0.0.1"))
	terminate(t, first)
	s.expect("db", "10.0.0.2")

	s.register("db", "10.0.0.3", "--exclusive")
	second.Stop()
	lab.Eventually(t, func() error {
		if ready := lab.Must(s.Cluster.ReadyAddresses(t.Context(), s.namespace, "db"))(t); len(ready) > 1 {
			t.Fatalf("two holders: %v", ready)
		}
		return s.Cluster.HasAddresses(s.namespace, "db", "10.0.0.3")()
	})
}

func TestRenewalsCauseNoWrite(t *testing.T) {
	s := newSite(t)
	s.start()
	s.register("web", "10.0.0.1")
	s.expect("web", "10.0.0.1")
	legacy := s.createLegacy("old", "10.0.0.2", "80", 10)
	created := time.Now()
	s.expect("old", "10.0.0.2")

	// An existing client promises 10 s and renews after 15 s.
	unchanged := s.noWrites()
	lab.Consistently(t, time.Until(created.Add(15*time.Second)), unchanged)
	legacy.Spec.RenewTime = new(metav1.NowMicro())
	lab.Must(s.leases.Update(t.Context(), legacy, metav1.UpdateOptions{}))(t)
	lab.Consistently(t, time.Until(created.Add(22*time.Second)), unchanged)
}

// The daemon hears nothing, and has no error to tell it why.
func TestASilentWatchExpiresOnlyTheDead(t *testing.T) {
	s := newSite(t)
	link := s.Cluster.NewLink(s.Account)
	s.start("--kubeconfig=" + link.Kubeconfig)
	s.register("web", "10.0.0.1", shortTTL)
	s.createLegacy("dead", "10.0.0.2", "80", 3)
	s.expect("web", "10.0.0.1")
	s.expect("dead", "10.0.0.2")
	link.HoldWatches()
	s.expect("dead")
	lab.Consistently(t, ttl, s.Cluster.HasAddresses(s.namespace, "web", "10.0.0.1"))
}

func TestAnOutageEmptiesNoSlice(t *testing.T) {
	t.Parallel()
	cluster := lab.NewCluster(t, lab.ClusterOptions{})
	lab.Check(t, rig.Install(t.Context(), cluster.Cluster))
	// A leader exits in an outage, so the second daemon is the usual case.
	stays, restarts := newSiteIn(t, cluster), newSiteIn(t, cluster)
	stays.start()
	doomed := restarts.start()
	var dying []*lab.Process
	for _, s := range []*site{stays, restarts} {
		s.register("web", "10.0.0.1", "--ttl=6s")
		dying = append(dying, s.register("db", "10.0.0.2", "--ttl=6s"))
		s.expect("web", "10.0.0.1")
		s.expect("db", "10.0.0.2")
	}
	version := func(s *site) string { return cluster.Slices(s.namespace, "web")[0].ResourceVersion }
	before := map[*site]string{stays: version(stays), restarts: version(restarts)}

	cluster.StopAPIServer()
	doomed.Stop()
	for _, process := range dying {
		process.Stop()
	}
	<-time.After(7 * time.Second) // the outage itself
	cluster.StartAPIServer()
	restarts.start()

	// That the dead have gone shows that the extra TTL is over.
	for s, was := range before {
		s.expect("db")
		s.expect("web", "10.0.0.1")
		if version(s) != was {
			t.Errorf("the slice in %s was written", s.namespace)
		}
	}
}

func logs(process *lab.Process, text string) func() error {
	return func() error {
		if !strings.Contains(process.Logs(), text) {
			return fmt.Errorf("no %q in:\n%s", text, process.Logs())
		}
		return nil
	}
}
