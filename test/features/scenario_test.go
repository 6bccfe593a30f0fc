package features

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stesting "k8s.io/client-go/testing"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/clusterset"
	"github.com/svcbridge/svcbridge/controller/clusterset/planner"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
	"github.com/svcbridge/svcbridge/test/fakeapi"
	"github.com/svcbridge/svcbridge/test/fakeapi/daemon"
	"github.com/svcbridge/svcbridge/test/lab"
)

// This file has sequences that the property test draws rarely or never.

// scenario is west, with the Pod 10.1.0.1, and east, with 10.2.0.1.
type scenario struct {
	t          *testing.T
	west, east *cluster
	allowed    []netip.Prefix
	probes     probe.Results
	daemon     *daemon.Daemon
	eastIsAway atomic.Bool
	// denies, if set, chooses the requests that west refuses.
	denies atomic.Pointer[func(k8stesting.Action) bool]
}

func withScenario(t *testing.T, test func(*scenario)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scenario{t: t}
		s.west, s.east = s.newCluster("west", 1), s.newCluster("east", 2)
		s.west.server.Intercept = func(action k8stesting.Action) error {
			if denies := s.denies.Load(); denies != nil && (*denies)(action) {
				return apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("it is denied"))
			}
			return nil
		}
		s.east.server.Intercept = func(k8stesting.Action) error {
			if s.eastIsAway.Load() {
				return errAway
			}
			return nil
		}
		defer func() { s.daemon.Stop() }()
		test(s)
	})
}

func (s *scenario) newCluster(name string, number int) *cluster {
	c := &cluster{
		name: name, number: number, server: fakeapi.New(), mode: remotes.Pods, annotations: map[string]string{},
		families: []discoveryv1.AddressType{ipv4}, ports: []string{"http"}, joins: true,
	}
	lab.Check(s.t, c.server.Put(fakeapi.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	lab.Check(s.t, c.putService())
	s.setPods(c, 0, 1)
	return c
}

// setPods gives one of a cluster's slices the ready Pods of some numbers.
func (s *scenario) setPods(c *cluster, index int, numbers ...int) {
	c.slices[index] = podSlice{family: ipv4, ports: c.ports}
	for _, n := range numbers {
		c.slices[index].pods = append(c.slices[index].pods, pod{c.address(ipv4, 0, n), true})
	}
	lab.Check(s.t, c.putSlice(index))
}

func (s *scenario) annotate(key, value string) {
	s.west.annotations[key] = value
	lab.Check(s.t, s.west.putService())
}

func (s *scenario) deny(denies func(k8stesting.Action) bool) { s.denies.Store(&denies) }

func (s *scenario) start(flags ...string) {
	east := remotes.Remote{
		Name: "east", Connection: &remotes.Connection{Config: s.east.server.Config("east")},
		Options: remotes.Options{Addresses: remotes.Pods, AllowedCIDRs: s.allowed},
	}
	merged := clusterset.New()
	setup := merged.Setup
	merged.Setup = func(m *controller.Manager, settings *config.Settings) error {
		m.Caches.Probes = s.probes
		return setup(m, settings)
	}
	s.daemon = lab.Must(daemon.Start(s.west.server, []remotes.Remote{east},
		[]controller.Definition{merged}, append(flags, "--cluster-name=west")...))(s.t)
}

// expect checks the addresses of a Service that could get traffic. Those that only stand by are in brackets.
func (s *scenario) expect(service, want string) {
	s.t.Helper()
	daemon.Run(settleTime)
	var got []string
	for _, slice := range s.west.server.Slices(namespace) {
		for _, e := range slice.Endpoints {
			switch {
			case meta.ServiceOf(&slice).Name != service:
			case meta.IsReady(e):
				got = append(got, e.Addresses[0])
			case *e.Conditions.Serving:
				got = append(got, fmt.Sprint(e.Addresses))
			}
		}
	}
	slices.Sort(got)
	if got := strings.Join(got, " "); got != want {
		s.t.Errorf("%s has %q, want %q", service, got, want)
	}
}

func TestAStandbyOutlastsARefusedMoveToAnotherSlice(t *testing.T) {
	for name, stays := range map[string][]int{"its slice goes": nil, "its slice stays": {2}} {
		t.Run(name, func(t *testing.T) {
			withScenario(t, func(s *scenario) {
				s.annotate(planner.AnnotationInPlace, "standby")
				s.start()
				s.expect("web", "10.1.0.1 [10.2.0.1]")
				s.deny(func(a k8stesting.Action) bool { return a.Matches("create", "endpointslices") })
				s.setPods(s.east, 1, 1)
				s.setPods(s.east, 0, stays...)
				other := strings.Repeat(" 10.2.0.2", len(stays))
				s.expect("web", "10.1.0.1 [10.2.0.1]"+strings.Repeat(" [10.2.0.2]", len(stays)))
				s.setPods(s.west, 0)
				s.expect("web", "10.2.0.1"+other)
				s.denies.Store(nil)
				s.expect("web", "10.2.0.1"+other)
			})
		})
	}
}

func TestEndpointsThatCouldNotBeMovedOutlastAnOutage(t *testing.T) {
	withScenario(t, func(s *scenario) {
		const all = "10.1.0.1 10.2.0.1 10.2.0.2"
		s.setPods(s.east, 1, 2)
		s.start()
		s.expect("web-global", all)
		s.deny(func(a k8stesting.Action) bool { return a.Matches("create", "endpointslices") })
		s.setPods(s.east, 2, 1, 2)
		s.setPods(s.east, 0)
		s.setPods(s.east, 1)
		s.expect("web-global", all)
		s.daemon.Stop()
		s.eastIsAway.Store(true)
		s.start()
		s.expect("web-global", all)
	})
}

func TestARefusedRemovalIsRetriedWithBackoff(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.start()
		s.expect("web-global", "10.1.0.1 10.2.0.1")
		var attempts atomic.Int32
		s.deny(func(a k8stesting.Action) bool { return a.Matches("delete", "endpointslices") && attempts.Add(1) > 0 })
		s.east.joins = false
		lab.Check(t, s.east.putService())
		daemon.Run(5 * time.Minute)
		if got := attempts.Load(); got == 0 || got > 100 {
			t.Errorf("%d attempts in 5 minutes", got)
		}
	})
}

func TestTheNextClusterServesWhileThePreferredOneCannotBeWritten(t *testing.T) {
	withScenario(t, func(s *scenario) {
		ofEast := func(a k8stesting.Action) bool {
			write, isWrite := a.(k8stesting.CreateAction)
			if !isWrite {
				return false
			}
			slice, isSlice := write.GetObject().(*discoveryv1.EndpointSlice)
			return isSlice && sourceOf(slice) == "east"
		}
		s.annotate(planner.AnnotationFailover, "east,west")
		s.deny(ofEast)
		s.start()
		s.expect("web-global", "10.1.0.1")
		s.setPods(s.west, 0, 2)
		s.expect("web-global", "10.1.0.2")
		s.denies.Store(nil)
		s.expect("web-global", "10.2.0.1")

		t.Log("a written endpoint counts for as long as east offers it")
		s.deny(ofEast)
		s.setPods(s.east, 0, 1, 2)
		s.expect("web-global", "10.2.0.1")
		s.setPods(s.east, 0, 2)
		s.expect("web-global", "10.1.0.2 10.2.0.1")
	})
}

func TestARefusedMergedServiceLeavesItsRoomToTheOneInPlace(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.setPods(s.west, 0)
		s.setPods(s.east, 0, 1, 2)
		s.annotate(planner.AnnotationInPlace, "standby")
		s.deny(func(a k8stesting.Action) bool { return a.Matches("create", "services") })
		s.start("--max-endpoints-per-source=3")
		s.expect("web", "10.2.0.1 10.2.0.2")
	})
}

func TestARefusedMergedServiceKeepsTheRoomThatAStandbyDoesNotUse(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.annotate(planner.AnnotationInPlace, "standby")
		s.start("--max-endpoints-per-source=3")
		s.expect("web", "10.1.0.1 [10.2.0.1]")
		var attempts atomic.Int32
		s.deny(func(a k8stesting.Action) bool { return a.Matches("update", "endpointslices") && attempts.Add(1) > 0 })
		// Only the merged Service lists an endpoint that is not ready.
		s.east.slices[0].pods = append(s.east.slices[0].pods, pod{address: "10.2.0.2"})
		lab.Check(t, s.east.putSlice(0))
		daemon.Run(5 * time.Minute)
		if got := attempts.Load(); got == 0 || got > 100 {
			t.Errorf("%d attempts in 5 minutes", got)
		}
	})
}

func TestEndpointsThatFailTheirProbesDoNotReplaceEachOtherAtTheLimit(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.probes = func(target probe.Target) probe.Result {
			if slices.Contains([]string{"10.2.0.1", "10.2.0.2"}, target.Address.Addr().String()) {
				return probe.Result{Streak: -3}
			}
			return probe.Result{Streak: 3}
		}
		var writes atomic.Int32
		s.deny(func(a k8stesting.Action) bool { return a.GetVerb() == "update" && writes.Add(1) > maxWrites })
		s.annotate(probe.Annotation, "tcp:http")
		s.start("--max-endpoints-per-source=1")
		s.expect("web-global", "10.1.0.1")
		s.setPods(s.east, 0, 1, 2, 3)
		s.expect("web-global", "10.1.0.1 10.2.0.3")
	})
}

func TestANewDaemonHoldsTheSlicesThatTheLastCouldNotRemove(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.start()
		s.expect("web-global", "10.1.0.1 10.2.0.1")
		s.deny(func(a k8stesting.Action) bool { return a.Matches("delete", "endpointslices") })
		s.east.joins = false
		lab.Check(t, s.east.putService())
		daemon.Run(settleTime)
		s.daemon.Stop()
		s.denies.Store(nil)
		s.start()
		s.expect("web-global", "10.1.0.1 10.2.0.1")
		if rows := s.daemon.Status().Services; len(rows) != 1 || rows[0].State != plan.StateHeld {
			t.Errorf("the status has %+v", rows)
		}
	})
}

func TestADelayedRemovalOutlastsARequestForEndpointsInPlace(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.west.joins = false
		lab.Check(t, s.west.putService())
		s.start("--removal-delay=1h")
		s.expect("web-global", "10.2.0.1")
		lab.Check(t, s.east.server.Remove(fakeapi.Services, namespace, "web"))
		s.expect("web-global", "")
		var failed atomic.Bool
		s.deny(func(a k8stesting.Action) bool { return a.Matches("list", "endpointslices") && !failed.Swap(true) })
		s.annotate(planner.AnnotationInPlace, "standby")
		s.expect("web", "10.1.0.1")
		if kept := s.west.server.Find(fakeapi.Services, namespace, "web-global") != nil; !kept || !failed.Load() {
			t.Errorf("web-global is kept: %t; the fetch of web's slices has failed: %t", kept, failed.Load())
		}
	})
}

func TestNewRangesApplyToAMemberThatCannotBeRead(t *testing.T) {
	withScenario(t, func(s *scenario) {
		s.annotate(planner.AnnotationFailover, "east,west")
		s.start()
		s.expect("web-global", "10.2.0.1")
		s.daemon.Stop()
		s.eastIsAway.Store(true)
		s.allowed = []netip.Prefix{netip.MustParsePrefix("10.9.0.0/16")}
		s.start()
		s.expect("web-global", "10.1.0.1")
	})
}
