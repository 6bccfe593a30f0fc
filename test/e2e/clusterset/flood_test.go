package clusterset

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestFailoverPassesAFloodOfNewServices(t *testing.T) {
	w := newWorld(t)
	local := w.serve(w.west, "web", "10.1.0.1", global, failover("local-first"))
	w.serve(w.north, "web", "10.3.0.1", global)
	home := w.install(w.west, w.east, w.north)
	link := w.west.NewLink(home.Account)
	daemon := home.start("--kubeconfig="+link.Kubeconfig, "--workers=1")
	lab.Eventually(t, w.hasState(daemon, "web", plan.StateSynced, rig.Serves("west"), rig.IsSpare("north")))

	link.Intercept(lab.Stall(http.MethodPost, "/services"))
	for n := range 5 {
		w.serve(w.east, fmt.Sprint("flood-", n), "10.2.0.1", global)
	}
	lab.Eventually(t, daemon.HasMetricAtLeast(4, "svcbridge_queue_depth", "queue=clusterset/local", "lane=bulk"))
	w.west.SetAddresses(local)
	lab.Eventually(t, w.leadsTo("web", "10.3.0.1"))
}

func TestAChangePassesAnotherClustersFloodOfChanges(t *testing.T) {
	w := newWorld(t)
	var services []*corev1.Service
	for n := range 12 {
		services = append(services, w.serve(w.east, fmt.Sprint("web-", n), "10.2.0.1", global))
	}
	last := services[len(services)-1]
	w.serve(w.north, last.Name, "10.3.0.1", global)
	marker := w.serve(w.north, "marker", "10.3.0.1", global)
	home := w.install(w.west, w.east, w.north)
	link := w.west.NewLink(home.Account)
	daemon := home.start("--kubeconfig="+link.Kubeconfig, "--workers=1")
	for _, svc := range services[:len(services)-1] {
		lab.Eventually(t, w.leadsTo(svc.Name, "10.2.0.1"))
	}
	lab.Eventually(t, w.leadsTo(last.Name, "10.2.0.1", "10.3.0.1"))
	lab.Eventually(t, w.leadsTo(marker.Name, "10.3.0.1"))
	lab.Eventually(t, rig.IsIdle(daemon, len(services)+1))

	// Each write of a slice waits until the test has taken its name.
	writes := make(chan string)
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/endpointslices/") {
			select {
			case writes <- path.Base(r.URL.Path):
			case <-r.Context().Done():
			}
		}
		return false
	})
	for _, svc := range services {
		w.east.SetAddresses(svc, "10.2.0.2")
	}
	waiting := func(keys float64) func() error {
		return daemon.HasMetric(keys, "svcbridge_queue_depth", "queue=clusterset/local", "lane=live")
	}
	lab.Eventually(t, waiting(10)) // and one with each of the two workers
	w.north.SetAddresses(last, "10.3.0.2")
	// North's watch shows this change only after that one.
	w.north.SetAddresses(marker, "10.3.0.2")
	lab.Eventually(t, waiting(11))

	var order []string
	isLast := func(slice string) bool { return strings.HasPrefix(slice, last.Name+"-") }
	lab.Eventually(t, func() error {
		select {
		case name := <-writes:
			order = append(order, name)
		default:
		}
		if !slices.ContainsFunc(order, isLast) {
			return fmt.Errorf("only %v were written", order)
		}
		return nil
	})
	// Before it come the two under way and east's turn, and the other worker may
	// overtake it. At the end of east's line it would be the twelfth.
	if len(order) > 8 {
		t.Errorf("north's change waited for east's flood: %v", order)
	}
}

func TestARunawayClusterTakesNoRoomFromAnother(t *testing.T) {
	w := newWorld(t)
	first := w.serve(w.east, "first", "10.2.0.1", global)
	w.serve(w.east, "second", "10.2.0.2", global)
	daemon := w.install(w.west, w.east, w.north).start("--max-services-per-source=2")
	lab.Eventually(t, w.leadsTo("first", "10.2.0.1"))
	lab.Eventually(t, w.leadsTo("second", "10.2.0.2"))

	w.serve(w.east, "third", "10.2.0.3", global)
	lab.Eventually(t, w.hasState(daemon, "third", plan.StateRefused,
		rig.Problem("TooManyServices", "east", "--max-services-per-source=2")))
	w.serve(w.north, "web", "10.3.0.1", global)
	w.east.SetAddresses(first, "10.2.0.4")
	lab.Eventually(t, w.leadsTo("web", "10.3.0.1"))
	lab.Eventually(t, w.leadsTo("first", "10.2.0.4"))
	lab.Eventually(t, w.west.HasNoService(w.ns, "third-global"))

	w.east.DeleteService(w.ns, "second")
	lab.Eventually(t, w.leadsTo("third", "10.2.0.3"))
}
