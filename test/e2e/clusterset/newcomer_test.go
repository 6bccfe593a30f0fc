package clusterset

import (
	"testing"

	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestANewcomersFailoverIsReportedAndIgnored(t *testing.T) {
	w := newWorld(t)
	// North's Service is the oldest, and joins last.
	w.serve(w.north, "web", "10.3.0.1", failover("north"))
	s := w.install(w.west, w.east, w.north)
	daemon := s.start()
	// A cluster that has not loaded when the merged Service is made is no newcomer, and ranks by its age.
	w.serve(w.north, "loaded", "10.3.0.2", global)
	lab.Eventually(t, w.hasState(daemon, "loaded", plan.StateSynced))
	w.serve(w.east, "web", "10.2.0.1", global)
	w.serve(w.west, "web", "10.1.0.1", global)
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1", "10.2.0.1"))
	w.north.EditService(w.ns, "web", global)
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1", "10.2.0.1", "10.3.0.1"))
	daemon.Stop()
	daemon = s.start()
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateDegraded,
		rig.Problem("Conflict", "svcbridge.io/failover", "north"), rig.Serves("west"), rig.Serves("east")))
}

func TestFailoverInPlaceObeysOnlyTheServicesOwnAnnotations(t *testing.T) {
	w := newWorld(t)
	w.serve(w.north, "web", "10.3.0.1", global, lab.WithAnnotation("svcbridge.io/min-ready", "3"))
	w.serve(w.west, "web", "10.1.0.1", inPlace("standby"))
	daemon := w.install(w.west, w.north).start()
	lab.Eventually(t, w.leadsTo("web", "10.3.0.1"))
	lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), "web", "west"))
	lab.Check(t, w.west.HasAddresses(w.ns, "web", "10.1.0.1")())
}

func TestAHeadlessExportWithoutPodsLeavesTheClusterIP(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1", global)
	w.install(w.west, w.north).start()
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1"))
	before := w.west.Service(w.ns, "web-global")
	w.north.CreateService(w.ns, "web", lab.Headless)
	w.export(w.north, "web", mcs.ServiceExportSpec{ExportedLabels: map[string]string{"team": "shop"}})
	lab.Eventually(t, w.imports(w.west, "web", "ClusterSetIP http:80 from north,west"))
	after := w.west.Service(w.ns, "web-global")
	lab.Check(t, equal(after.UID, before.UID))
	lab.Check(t, equal(after.Spec.ClusterIP, before.Spec.ClusterIP))
	lab.Check(t, equal(lab.Must(w.getImport(w.west, "web"))(t).Labels["team"], "shop"))
}

func TestARemoteThatMayAddOnlyEndpoints(t *testing.T) {
	w := newWorld(t)
	mirrored := lab.WithLabel("svcbridge.io/export", "true")
	w.serve(w.north, "web", "10.3.0.1", failover("north"), mirrored,
		lab.WithPorts(lab.TCP("http", 80, 8080), lab.TCP("admin", 90, 9090)))
	w.export(w.north, "web", mcs.ServiceExportSpec{})
	daemon := w.install(w.west, w.east, w.north).
		start("--controllers=clusterset,mirror", "--remote-trust=north=endpoints")
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSkipped, rig.Says("--remote-trust")))
	lab.Eventually(t, rig.HasState(daemon, "north/"+w.ns+"/web", plan.StateSkipped, "--remote-trust"))
	lab.Check(t, w.west.HasNoService(w.ns, "web-global")())
	lab.Check(t, w.west.HasNoService(w.ns, "web-north")())

	w.serve(w.east, "web", "10.2.0.1", global)
	lab.Eventually(t, w.leadsTo("web", "10.2.0.1", "10.3.0.1"))
	before := w.west.Service(w.ns, "web-global")
	lab.Check(t, equal(len(before.Spec.Ports), 1))
	lab.Check(t, w.hasNoImport(w.west, "web")())

	t.Log("the Service stays as it is when only north is left")
	w.east.DeleteService(w.ns, "web")
	lab.Eventually(t, w.leadsTo("web", "10.3.0.1"))
	lab.Check(t, equal(w.west.Service(w.ns, "web-global").Spec, before.Spec))
}

func TestTheClusterIPOutlastsTheLastMemberThatServed(t *testing.T) {
	w := newWorld(t)
	w.serve(w.west, "web", "10.1.0.1", global)
	daemon := w.install(w.west, w.east, w.north).start()
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1"))
	before := w.west.Service(w.ns, "web-global")
	w.north.CreateService(w.ns, "web", lab.Headless, global)
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateDegraded, rig.IsSpare("north")))
	w.west.DeleteService(w.ns, "web")
	lab.Eventually(t, w.leadsTo("web"))
	w.serve(w.east, "web", "10.2.0.1", global)
	lab.Eventually(t, w.leadsTo("web", "10.2.0.1"))
	lab.Check(t, equal(w.west.Service(w.ns, "web-global").UID, before.UID))
}
