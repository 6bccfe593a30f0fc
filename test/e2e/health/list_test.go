package health

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestAListWhoseSecondPageExpiresIsNotTakenAsWhole(t *testing.T) {
	s := newSite(t)
	workqueue.ParallelizeUntil(t.Context(), 8, 520, func(i int) {
		name := fmt.Sprint("filler-", i)
		if _, err := s.east.Client.DiscoveryV1().EndpointSlices(s.ns).Create(t.Context(),
			lab.Slice(lab.Service(s.ns, name), name, "10.9.0.1"), metav1.CreateOptions{}); err != nil {
			t.Error(err)
		}
	})
	s.serve(s.east, "web", "10.1.0.1", exported) // Its slice is on the second page.
	link := s.east.NewLink(s.reader)
	var expired atomic.Int32
	link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refused := lab.ExpirePages(w, r)
		if refused {
			expired.Add(1)
		}
		return refused
	})
	s.start(link.Kubeconfig)
	s.await(s.leadsTo("web-east", "10.1.0.1"))
	if expired.Load() == 0 {
		t.Error("no page has expired")
	}
}

func TestRepeatedExpiriesNeverLookHealthyWhileStale(t *testing.T) {
	s := newSite(t)
	web := s.serve(s.east, "web", "10.1.0.1", exported)
	link := s.east.NewLink(s.reader)
	daemon := s.start(link.Kubeconfig)
	s.await(s.leadsTo("web-east", "10.1.0.1"))
	// client-go's pause before a new list doubles each time.
	for i := range 3 {
		address := fmt.Sprint("10.1.1.", i+1)
		s.await(isHealthy(daemon, "east"))
		link.HoldWatches()
		s.east.SetAddresses(web, address)
		link.ExpireWatches()
		s.await(s.isUnhealthy(daemon, "east", "listing them again"), s.leadsTo("web-east", address))
	}
}

func TestAFailedSliceFetchMakesTheSourceUnhealthy(t *testing.T) {
	s := newSite(t)
	link := s.east.NewLink(s.reader)
	daemon := s.start(link.Kubeconfig)
	s.await(isHealthy(daemon, "east"))
	link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		fetch := strings.Contains(r.URL.Query().Get("labelSelector"), "service-name in")
		if fetch {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return fetch
	})
	s.serve(s.east, "web", "10.1.0.1", exported)
	s.await(s.isUnhealthy(daemon, "east", "list endpointslices in "+s.ns))
	link.Heal()
	s.await(isHealthy(daemon, "east"), s.leadsTo("web-east", "10.1.0.1"))
}

func TestAMissingRightStopsOnlyTheControllerThatNeedsIt(t *testing.T) {
	s := newSite(t, "expose", "clusterset")
	s.serve(s.east, "web", "10.1.0.1", exported, global)
	s.serve(s.west, "api", "10.2.0.1", lab.WithAnnotation("svcbridge.io/expose", "tcp"))
	local, remote := s.west.NewLink(s.Account), s.east.NewLink(s.reader)
	local.Intercept(lab.Deny(http.MethodGet, "/daemonsets"))
	// Start waits for the daemon to be ready.
	daemon := s.start(remote.Kubeconfig, "--kubeconfig="+local.Kubeconfig, "--controllers=mirror,clusterset,expose",
		"--cluster-name=west")
	s.await(s.isUnhealthy(daemon, "local", "daemonsets", "stops only expose"),
		s.leadsTo("web-east", "10.1.0.1"), s.leadsTo("web-global", "10.1.0.1"),
		s.hasState(daemon, "east", "web", plan.StateSynced), s.hasState(daemon, "local", "web", plan.StateSynced))
	lab.Check(t, s.west.HasNoService(s.ns, "api-exposed")())
	local.Heal()
	s.await(isHealthy(daemon, "local"), s.leadsTo("api-exposed", "10.2.0.1"))

	// The same holds in a remote, where only clusterset reads ServiceExports.
	remote.Intercept(lab.Deny(http.MethodGet, "/serviceexports"))
	s.await(s.isUnhealthy(daemon, "east", "serviceexports", "stops only clusterset"),
		s.hasState(daemon, "local", "web", plan.StateWaiting))
	s.east.DeleteService(s.ns, "web")
	s.await(s.west.HasNoService(s.ns, "web-east"))
	lab.Check(t, s.leadsTo("web-global", "10.1.0.1")())
}

func TestServicesAreNotSyncedWhileTheLocalClusterIsAway(t *testing.T) {
	s := newSite(t)
	s.serve(s.east, "web", "10.1.0.1", exported)
	local := s.west.NewLink(s.Account)
	daemon := s.start(s.reader.Kubeconfig, "--kubeconfig="+local.Kubeconfig)
	s.await(s.hasState(daemon, "east", "web", plan.StateSynced))
	local.Refuse()
	s.await(rig.HasState(daemon, "east/"+s.ns+"/web", plan.StateWaiting, "local: "))
}
