package addresses

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestHostsBecomeSlicesAndTheServiceIsNeverWritten(t *testing.T) {
	w := sharedWorld(t)
	w.dns.Set("db.example.com", "10.8.0.1", "10.8.0.2", "fd00:8::1")
	w.dns.Set("self.example.com", "127.0.0.1", "169.254.10.10")
	w.dns.Fail("slow.example.com", lab.DNSSilence)
	db := w.west.CreateService(w.ns, "db", lab.DualStack,
		hosts(" DB.Example.com.,\r\n10.8.0.5 : 5433, [FD00:8::5]:5433, no_such!, 10.9.0.1, "+
			"self.example.com,slow.example.com,"))
	w.west.CreateService(w.ns, "pods", hosts("10.8.0.9"), lab.WithSelector("app", "x"))
	w.start("--controllers=external", "--external-allowed-cidrs=10.8.0.0/16, fd00:8::/64")

	all := []string{"10.8.0.1:8080", "10.8.0.2:8080", "fd00:8::1:8080", "10.8.0.5:5433", "fd00:8::5:5433"}
	w.routesTo("db", all...)
	w.expectState("local", "db", plan.StateDegraded, rig.Problem("Invalid", `"no_such!"`),
		rig.Problem("AddressDropped", "10.9.0.1", "--external-allowed-cidrs"),
		rig.Problem("AddressDropped", "127.0.0.1 of self.example.com", "169.254.10.10"),
		rig.Problem("DNSFailed", "slow.example.com"))
	w.expectState("local", "pods", plan.StateBlocked, rig.Problem("Invalid", "selector"))
	lab.Eventually(t, w.west.HasEvent(w.ns, "pods", meta.ReasonInvalid))
	w.routesTo("pods")

	for _, slice := range w.west.Slices(w.ns, "db") {
		w.west.DeleteSlice(w.ns, slice.Name)
	}
	w.routesTo("db", all...)
	if now := w.west.Service(w.ns, "db"); now.ResourceVersion != db.ResourceVersion {
		t.Errorf("the Service was written: %+v", now)
	}

	w.west.EditService(w.ns, "db", hosts("https://db.example.com"))
	w.expectState("local", "db", plan.StateDegraded, rig.Problem("Invalid", `"https://db.example.com"`, "URL"))
	lab.Check(t, w.hasRoutes("db", all...)())

	w.west.EditService(w.ns, "db", func(s *corev1.Service) { clear(s.Annotations) })
	w.routesTo("db")
}

func TestTheLastAnswerOutlivesDNSErrorsAndRestarts(t *testing.T) {
	w := sharedWorld(t)
	const name = "db.example.com"
	w.dns.Set(name, "10.8.0.1", "10.8.0.2", "10.8.0.3")
	w.west.CreateService(w.ns, "db", hosts(name))
	w.start("--controllers=external")
	w.routesTo("db", "10.8.0.1:8080", "10.8.0.2:8080", "10.8.0.3:8080")
	w.expectState("local", "db", plan.StateSynced)
	w.run("verify", 0, "Services compared: 1")

	w.ExpectNoWrite(func() {
		w.awaitLookups(name) // Each answer has another order.
		w.dns.Set(name)
		w.expectState("local", "db", plan.StateDegraded, rig.Problem("DNSFailed", name, "no such host", "last answer"))
		w.dns.Fail(name, lab.DNSServerFailure)
		w.start()
		w.expectState("local", "db", plan.StateDegraded,
			rig.Problem("DNSFailed", name, "answers with an error", "last answer"))
		w.awaitLookups(name)
	})
	lab.Eventually(t, w.daemon.HasMetricAtLeast(1, "svcbridge_dns_lookups_total", "result=error"))
	result := lab.Svcbridge(t, append([]string{"verify", "--request-timeout=5s"}, w.Args(w.args...)...)...)
	if result.Code != 1 {
		t.Errorf("verify must not agree while DNS fails: %+v", result)
	}

	w.dns.Set(name, "10.8.0.4")
	w.routesTo("db", "10.8.0.4:8080")
	w.daemon.Terminate()
	w.dns.Set(name, "10.8.0.5")
	w.run("verify", 3, w.ns+"/db", "10.8.0.5")

	if result := lab.Svcbridge(t, "prune", "--all", "--yes", "--instance="+w.Name,
		"--kubeconfig="+w.west.Kubeconfig); result.Code != 0 {
		t.Fatalf("prune: %+v", result)
	}
	lab.Check(t, w.west.HasAddresses(w.ns, "db")())
}

func TestAServiceWithHostsCanBeExported(t *testing.T) {
	w := sharedWorld(t)
	w.east.CreateService(w.ns, "db", hosts("10.8.0.5:5433"), exported, global)
	rig.New(t, w.east).Start("--controllers=external", "--watch-namespace="+w.ns)
	w.readEast("east=pods")
	w.start()
	w.routesTo("db-east", "10.8.0.5:5433")
	w.routesTo("db-global", "10.8.0.5:5433")
}
