package clusterset

import (
	"slices"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var drained = lab.WithAnnotation("svcbridge.io/drain", "true")

func TestAStandbyServesThePortThatADrainLeavesUnserved(t *testing.T) {
	w := newWorld(t)
	bothPorts := lab.WithPorts(lab.TCP("http", 80, 8080), lab.TCP("admin", 9090, 9090))
	w.serve(w.west, "web", "10.1.0.1", global, bothPorts, failover("west,east,north"), inPlace("standby"))
	w.serve(w.east, "web", "10.2.0.1", global)
	w.serve(w.north, "web", "10.3.0.1", global, bothPorts)
	daemon := w.install(w.west, w.east, w.north).start("--failback-after=0")
	for _, name := range []string{"web-global", "web"} {
		lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), name, "west"))
		lab.Eventually(t, w.west.HasRoutes(w.ns, name, "admin>10.1.0.1", "http>10.1.0.1"))
	}

	w.west.EditService(w.ns, "web", drained)
	lab.Eventually(t, w.routes("web", "admin>10.3.0.1", "http>10.2.0.1"))
	lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), "web-global", "east", "north"))
	// West's own Pods can't be taken out in place, so north gets traffic only if it is ready too.
	lab.Eventually(t, w.west.HasRoutes(w.ns, "web",
		"admin>10.1.0.1", "admin>10.3.0.1", "http>10.1.0.1", "http>10.2.0.1"))
	lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), "web", "west", "east", "north"))
}

func TestAHeldClusterObeysADrain(t *testing.T) {
	t.Parallel()
	for name, drain := range map[string]func(*world){
		"stored in east": func(w *world) { w.east.CreateService(w.ns, "svcbridge-drain", lab.Headless, drained) },
		"stored in the reader": func(w *world) {
			ofEast := lab.WithAnnotation("svcbridge.io/drain-sources", "east")
			w.west.CreateService(w.ns, "svcbridge-drain", lab.Headless, ofEast)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			daemon, names := w.loseShares(w.install(w.west, w.east), "--failback-after=0")
			onlyInEast, held, live := names[0], names[1], names[2]
			w.east.EditService(w.ns, live, global)
			lab.Eventually(t, w.hasState(daemon, live, plan.StateSynced))
			for _, name := range []string{held, live} {
				w.west.EditService(w.ns, name, failover("east,west"))
				lab.Eventually(t, w.leadsTo(name, "10.2.0.1"))
			}

			drain(w)
			for _, name := range []string{live, held} {
				lab.Eventually(t, w.leadsTo(name, "10.1.0.1"))
				lab.Eventually(t, rig.IsServedBy(daemon, w.origin(name), name+"-global", "west"))
			}
			lab.Eventually(t, w.hasState(daemon, held, plan.StateHeld))
			lab.Check(t, w.leadsTo(onlyInEast, "10.2.0.1")())
		})
	}
}

// kube-proxy falls back on all standbys alike, so a drained one is listed only while no other could serve.
func TestADrainedStandbyIsTheLastResort(t *testing.T) {
	w := newWorld(t)
	local := w.serve(w.west, "web", "10.1.0.1", inPlace("standby"))
	w.serve(w.east, "web", "10.2.0.1", global, drained)
	north := w.serve(w.north, "web", "10.3.0.1", global)
	daemon := w.install(w.west, w.east, w.north).start()
	fallsBackOn := func(want string) func() error {
		return func() error {
			all, err := w.west.Cluster.Slices(t.Context(), w.ns, "web")
			if err != nil {
				return err
			}
			attached := slices.DeleteFunc(all, func(s discoveryv1.EndpointSlice) bool { return s.Name == local.Name })
			return equal(lab.Routes(attached), []string{"http>" + want})
		}
	}
	lab.Eventually(t, fallsBackOn("10.3.0.1"))
	w.north.SetAddresses(north)
	lab.Eventually(t, fallsBackOn("10.2.0.1"))
	lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), "web", "west"))
	lab.Check(t, w.west.HasRoutes(w.ns, "web", "http>10.1.0.1")())
	w.north.SetAddresses(north, "10.3.0.2")
	lab.Eventually(t, fallsBackOn("10.3.0.2"))
}
