package inplace

import (
	"fmt"
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func exportTo(clusters string) lab.ServiceEdit {
	return lab.WithAnnotation("svcbridge.io/export-to", clusters)
}

func TestTheExporterChoosesItsImporters(t *testing.T) {
	s := sharedSite(t)
	s.serve(s.away, "web", "10.1.0.1", exported, global, exportTo("North,\r\n WE*"))
	s.serve(s.away, "db", "10.1.0.2", exported, global, exportTo("north"))
	s.start()
	s.expect("web-east", "10.1.0.1")
	s.expect("web-global", "10.1.0.1")
	s.expectState("east", "db", plan.StateSkipped, rig.Says("leaves out west"))
	s.expectState("local", "db", plan.StateSkipped, rig.Says("leaves out west"))
	s.verify(0)
	lab.Eventually(t, func() error {
		if result := lab.Svcbridge(t, "status", "--exit-code", "--url="+s.daemon.URL); result.Code != 0 {
			return fmt.Errorf("a skipped Service must be no problem: %+v", result)
		}
		return nil
	})

	// A value that can't be read neither removes nor adds.
	for _, name := range []string{"web", "db"} {
		s.away.EditService(s.ns, name, exportTo("north; west"))
	}
	for _, source := range []string{"east", "local"} {
		s.expectState(source, "web", plan.StateDegraded, rig.Problem("Invalid", `"north;"`))
		s.expectState(source, "db", plan.StateBlocked, rig.Problem("Invalid", `"north;"`))
	}

	s.away.EditService(s.ns, "web", exportTo("north"))
	lab.Eventually(t, s.home.HasNoService(s.ns, "web-east"))
	lab.Eventually(t, s.home.HasNoService(s.ns, "web-global"))
}

func TestNarrowingTheNamespacesIsUnderTheRemovalGuard(t *testing.T) {
	s := sharedSite(t)
	s.serve(s.away, "web", "10.1.0.1", exported, global)
	s.start("--import-namespaces=other", "--import-namespaces=east=ns-*")
	s.expect("web-east", "10.1.0.1")
	s.expect("web-global", "10.1.0.1")

	s.start("--import-namespaces=!" + s.ns)
	s.expectState("east", "web", plan.StateHeld, rig.Problem("RemovalHeld"), rig.Says("--import-namespaces"))
	s.expectState("local", "web", plan.StateHeld, rig.Problem("RemovalHeld"), rig.Says("--import-namespaces"))
	s.start("--import-namespaces=!"+s.ns, "--removal-hold=0")
	for source, name := range map[string]string{"east": "web-east", "local": "web-global"} {
		s.expectState(source, "web", plan.StateSkipped, rig.Says("--import-namespaces leaves out"))
		lab.Eventually(t, s.home.HasNoService(s.ns, name))
	}
}

func TestAReinstalledSourceKeepsItsClusterIP(t *testing.T) {
	s := sharedSite(t)
	s.serve(s.away, "web", "10.1.0.1", exported, global)
	s.start("--removal-delay=1h")
	names := map[string]string{"east": "web-east", "local": "web-global"}
	ips := map[string]string{}
	for _, name := range names {
		s.expect(name, "10.1.0.1")
		ips[name] = s.home.Service(s.ns, name).Spec.ClusterIP
	}
	expectEmpty := func() {
		for source, name := range names {
			s.expectState(source, "web", plan.StateWaiting, rig.Says("--removal-delay keeps"))
			lab.Check(t, s.has(name)())
		}
	}
	s.away.DeleteService(s.ns, "web")
	expectEmpty()
	requests := s.Audit()
	s.start("--removal-delay=1h")
	expectEmpty()
	if writes := requests().Writes(); len(writes) > 0 {
		t.Errorf("a restart must not start the delay again: %v", writes)
	}
	s.verify(0, "--removal-delay=1h")

	s.serve(s.away, "web", "10.1.0.2", exported, global)
	for _, name := range names {
		s.expect(name, "10.1.0.2")
		if ip := s.home.Service(s.ns, name).Spec.ClusterIP; ip != ips[name] {
			t.Errorf("%s went from %s to %s", name, ips[name], ip)
		}
	}

	s.start("--removal-delay=2s")
	s.expectState("east", "web", plan.StateSynced)
	s.expectState("local", "web", plan.StateSynced)
	s.away.DeleteService(s.ns, "web")
	for _, name := range names {
		lab.Eventually(t, s.home.HasNoService(s.ns, name))
	}
}
