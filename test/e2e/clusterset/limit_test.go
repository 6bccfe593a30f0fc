package clusterset

import (
	"fmt"
	"math"
	"testing"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const limitOfTen = "--max-endpoints-per-source=10"

// tenInEast fills east's share of limitOfTen.
var tenInEast = []string{
	"10.2.9.1", "10.2.9.2", "10.2.9.3", "10.2.9.4", "10.2.9.5",
	"10.2.9.6", "10.2.9.7", "10.2.9.8", "10.2.9.9", "10.2.9.10",
}

func TestAClusterAtItsEndpointLimitDoesNotTakeTheTrafficBack(t *testing.T) {
	w := newWorld(t)
	filler := w.east.CreateService(w.ns, "filler", global)
	w.east.SetAddresses(filler, tenInEast...)
	web := w.east.CreateService(w.ns, "web", global)
	w.serve(w.west, "web", "10.1.0.1", global, failover("east,west"))
	daemon := w.install(w.west, w.east).start(limitOfTen, "--failback-after=0")
	lab.Eventually(t, w.leadsTo("filler", tenInEast...))
	lab.Eventually(t, w.leadsTo("web", "10.1.0.1"))
	checkNoGap := w.watchForGap("web")

	// One endpoint would fit, since a Service that exists may pass the limit by a tenth.
	w.east.SetAddresses(web, "10.2.0.1", "10.2.0.2", "10.2.0.3")
	lab.Eventually(t, rig.HasProblem(daemon, w.origin("web"), "TooManyEndpoints"))
	lab.Check(t, w.leadsTo("web", "10.1.0.1")())
	lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), "web-global", "west"))

	w.east.SetAddresses(filler, tenInEast[0])
	lab.Eventually(t, w.leadsTo("filler", tenInEast[0]))
	// A change spares the test the wait for the refused Service's next try.
	w.east.SetAddresses(web, "10.2.0.1", "10.2.0.2")
	lab.Eventually(t, w.leadsTo("web", "10.2.0.1", "10.2.0.2"))
	lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), "web-global", "east"))
	checkNoGap()
}

func TestAStandbyAtItsEndpointLimitLeavesTheNextOneReady(t *testing.T) {
	w := newWorld(t)
	w.east.SetAddresses(w.east.CreateService(w.ns, "filler", global), tenInEast...)
	web := w.east.CreateService(w.ns, "web", global)
	w.serve(w.north, "web", "10.3.0.1", global)
	w.west.CreateService(w.ns, "web", global, inPlace("standby"), failover("west,east,north"))
	daemon := w.install(w.west, w.east, w.north).start(limitOfTen, "--failback-after=0")
	lab.Eventually(t, w.leadsTo("filler", tenInEast...))
	lab.Eventually(t, w.west.HasAddresses(w.ns, "web", "10.3.0.1"))

	w.east.SetAddresses(web, "10.2.0.1", "10.2.0.2", "10.2.0.3")
	lab.Eventually(t, rig.HasProblem(daemon, w.origin("web"), "TooManyEndpoints"))
	for _, name := range []string{"web", "web-global"} {
		lab.Check(t, w.west.HasAddresses(w.ns, name, "10.3.0.1")())
		lab.Eventually(t, rig.IsServedBy(daemon, w.origin("web"), name, "north"))
	}
}

func TestTheLargestLimitsRefuseNothing(t *testing.T) {
	w := newWorld(t)
	web := w.serve(w.east, "web", "10.2.0.1", global, lab.WithLabel("svcbridge.io/export", "true"))
	daemon := w.install(w.west, w.east).start("--controllers=mirror,clusterset",
		fmt.Sprint("--max-endpoints-per-source=", math.MaxInt64),
		fmt.Sprint("--max-services-per-source=", math.MaxInt64))
	for size := 1; size <= 3; size++ {
		w.east.SetAddresses(web, tenInEast[:size]...)
		lab.Eventually(t, w.west.HasAddresses(w.ns, "web-east", tenInEast[:size]...))
		lab.Eventually(t, w.leadsTo("web", tenInEast[:size]...))
	}
	lab.Eventually(t, rig.HasState(daemon, "east/"+w.ns+"/web", plan.StateSynced))
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced))
}
