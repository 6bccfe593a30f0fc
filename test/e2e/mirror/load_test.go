package mirror_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// refuseOnce answers the first request of a kind with 429, and passes on when
// each came.
func refuseOnce(link *lab.TestLink, seconds int, matches func(*http.Request) bool) <-chan time.Time {
	attempts := make(chan time.Time, 100)
	link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !matches(r) {
			return false
		}
		attempts <- time.Now()
		if len(attempts) > 1 {
			return false
		}
		w.Header().Set("Retry-After", fmt.Sprint(seconds))
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	return attempts
}

func checkWaited(t *testing.T, attempts <-chan time.Time, seconds int) {
	t.Helper()
	if first, second := <-attempts, <-attempts; second.Sub(first) < time.Duration(seconds)*time.Second {
		t.Errorf("the request was repeated after %v, although the server asked for %d s", second.Sub(first), seconds)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	// A write that has waited long is planned anew, so it has the latest change.
	for seconds, wantWrites := range map[int]int{2: 2, 8: 1} {
		t.Run(fmt.Sprint(seconds, "s"), func(t *testing.T) {
			s := newScene(t)
			web := s.export("web", "10.1.0.1")
			link := s.west.NewLink(s.Account)
			s.start("--kubeconfig", link.Kubeconfig)
			s.await(s.mirrors("web", "10.1.0.1"))

			requests := s.Audit()
			attempts := refuseOnce(link, seconds, func(r *http.Request) bool {
				return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/endpointslices/")
			})
			s.east.SetAddresses(web, "10.1.0.2")
			s.await(func() error { return equal("a write was refused", len(attempts) > 0, true) })
			s.east.SetAddresses(web, "10.1.0.3")
			s.await(s.mirrors("web", "10.1.0.3"))
			checkWaited(t, attempts, seconds)
			s.await(func() error { return equal("writes", len(requests().On("endpointslices").Writes()), wantWrites) })
		})
	}
}

func TestABusyRemoteIsNamedAndLeftAlone(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	link := s.east.NewLink(s.reader)
	attempts := refuseOnce(link, 5, func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/endpointslices")
	})
	daemon := s.startVia(link.Kubeconfig)
	s.await(daemon.HasLogged("Source is unhealthy", "asks us to wait 5 s"), s.mirrors("web", "10.1.0.1"))
	checkWaited(t, attempts, 5)
}

func TestAFloodFromOneRemoteDoesNotDelayAnother(t *testing.T) {
	s := newScene(t)
	web := s.north.CreateService(s.ns, "web", s.exported)
	s.north.SetAddresses(web, "10.3.0.1")
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig, "--remote-kubeconfig=north="+rig.Reader(s.north).Kubeconfig,
		"--workers=1")
	s.await(s.west.HasAddresses(s.ns, "web-north", "10.3.0.1"),
		daemon.HasMetric(1, "svcbridge_source_healthy", "source=east"))

	link.Intercept(lab.Stall(http.MethodPost, "/services"))
	s.exportMany(10)
	s.await(daemon.HasMetric(8, "svcbridge_queue_depth", "queue=mirror/east")) // and one with each of its two workers
	s.north.SetAddresses(web, "10.3.0.2")
	s.await(s.west.HasAddresses(s.ns, "web-north", "10.3.0.2"))
}

func TestLimitRefusesNewServicesOnly(t *testing.T) {
	s := newScene(t)
	first := s.export("first", "10.1.0.1")
	s.export("second", "10.1.0.2")
	daemon := s.start("--max-services-per-source=2")
	s.await(s.mirrors("first", "10.1.0.1"), s.mirrors("second", "10.1.0.2"))

	s.export("third", "10.1.0.3")
	s.east.SetAddresses(first, "10.1.0.4")
	s.await(rig.HasRow(daemon, s.origin("third"), plan.StateRefused,
		rig.Problem("TooManyServices", "--max-services-per-source")),
		daemon.HasMetric(1, "svcbridge_objects", "state=refused"), s.mirrors("first", "10.1.0.4"))
	s.east.DeleteService(s.ns, "second")
	s.await(s.mirrors("third", "10.1.0.3"))
}
