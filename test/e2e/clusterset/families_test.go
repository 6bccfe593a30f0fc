package clusterset

import (
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestFamilyThatOnlyTheStandbyHas(t *testing.T) {
	w := newWorld(t)
	local := w.serve(w.west, "web", "10.1.0.1", global, lab.DualStack, failover("local-first"), inPlace("standby"))
	remote := w.serve(w.east, "web", "10.2.0.1", global, lab.DualStack)
	w.east.PutSlice(lab.Slice(remote, "web-v6", "fd00:2::1"))
	daemon := w.install(w.west, w.east).start("--failback-after=0")
	expect := func(overIPv6 string, clusters ...string) {
		t.Helper()
		lab.Eventually(t, w.leadsTo("web", "10.1.0.1", overIPv6))
		lab.Eventually(t, w.west.HasRoutes(w.ns, "web", "http>10.1.0.1", "http>"+overIPv6))
		for _, name := range []string{"web-global", "web"} {
			lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), name, clusters...))
		}
		lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced))
	}
	expect("fd00:2::1", "west", "east")

	w.west.PutSlice(lab.Slice(local, "web-v6", "fd00:1::1"))
	expect("fd00:1::1", "west")
	w.west.DeleteSlice(w.ns, "web-v6")
	expect("fd00:2::1", "west", "east")
}
