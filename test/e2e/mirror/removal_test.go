package mirror_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// converged exports some Services, mirrors them, and stops the daemon.
func (s *scene) converged(count int) []string {
	s.t.Helper()
	names := s.exportMany(count)
	daemon := s.start()
	s.awaitAll(names)
	daemon.Terminate()
	return names
}

func TestSourceDeletedWhileDownIsCleanedUp(t *testing.T) {
	s := newScene(t)
	names := s.converged(3)
	s.east.DeleteService(s.ns, names[0])
	s.east.EditService(s.ns, names[1], lab.WithoutLabel("export"))
	remote := s.east.Audit(s.reader)
	daemon := s.start()
	s.await(s.west.HasNoService(s.ns, names[0]+"-east"), s.west.HasNoService(s.ns, names[1]+"-east"),
		s.mirrors(names[2], "10.1.0.1"))
	lab.Check(t, equal("confirming reads", len(remote().Verbs("get").In(s.ns)), 2))

	// The last one goes too, since the source confirms that it is not found.
	daemon.Terminate()
	s.east.DeleteService(s.ns, names[2])
	s.start()
	s.await(s.west.HasNoService(s.ns, names[2]+"-east"))
}

func TestNothingIsDeletedWhileTheRemoteIsUnknown(t *testing.T) {
	for name, fault := range map[string]func(*lab.TestLink){
		"slow":      func(l *lab.TestLink) { l.Silence() },
		"down":      func(l *lab.TestLink) { l.Refuse() },
		"forbidden": func(l *lab.TestLink) { l.Forbid() },
		"throttled": func(l *lab.TestLink) { l.Throttle(1) },
		"slices forbidden": func(l *lab.TestLink) {
			l.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				forbid := strings.Contains(r.URL.Path, "endpointslices")
				if forbid {
					w.WriteHeader(http.StatusForbidden)
				}
				return forbid
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			names := s.converged(2)
			s.east.DeleteService(s.ns, names[0])
			link := s.east.NewLink(s.reader)
			fault(link)
			requests := s.Audit()
			daemon := s.startVia(link.Kubeconfig)
			s.await(daemon.HasMetricAtLeast(2, "svcbridge_reconciles_total", "result=held"),
				rig.HasState(daemon, s.origin(names[0]), plan.StateWaiting),
				daemon.HasMetric(0, "svcbridge_source_healthy", "source=east"))
			lab.Check(t, equal("writes", summary(requests().Writes()), nil))

			link.Heal()
			s.await(s.west.HasNoService(s.ns, names[0]+"-east"), s.mirrors(names[1], "10.1.0.1"))
		})
	}
}

func TestMistypedSelectorIsHeld(t *testing.T) {
	for name, count := range map[string]int{"few": 2, "many": 7} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			names := s.converged(count)
			// The wrong selector finds others, which must not hide the loss.
			for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
				s.east.CreateService(s.ns, name, lab.WithLabel("exprot", s.Name))
			}
			requests := s.Audit()
			for range 2 { // the hold outlives a restart
				daemon := s.start("--mirror-selector=exprot=" + s.Name)
				s.await(daemon.HasMetric(float64(count), "svcbridge_objects", "state=held"),
					daemon.HasMetric(8, "svcbridge_objects", "state=synced"))
				daemon.Terminate()
			}
			lab.Check(t, equal("deletions", summary(requests().Verbs("delete")), nil))
			s.awaitAll(names)

			daemon := s.start()
			s.await(rig.HasState(daemon, s.origin(names[0]), plan.StateSynced), func() error {
				return equal("mark", s.west.Service(s.ns, names[0]+"-east").Annotations["svcbridge.io/held-since"], "")
			})
		})
	}
}

func TestRelistThatLosesMostIsHeldUntilTheHoldEnds(t *testing.T) {
	s := newScene(t)
	names := s.exportMany(7)
	link := s.east.NewLink(s.reader)
	daemon := s.startVia(link.Kubeconfig, "--removal-hold=never")
	s.awaitAll(names)

	link.HoldWatches()
	for _, name := range names[1:] {
		s.east.DeleteService(s.ns, name)
		s.east.DeleteSlice(s.ns, name)
	}
	link.ExpireWatches()
	s.east.SetAddresses(s.east.Service(s.ns, names[0]), "10.1.0.2")
	s.await(daemon.HasMetric(6, "svcbridge_objects", "state=held"), s.mirrors(names[0], "10.1.0.2"))
	s.awaitAll(names[1:])

	daemon.Terminate()
	s.start("--removal-hold=3s")
	for _, name := range names[1:] {
		s.await(s.west.HasNoService(s.ns, name+"-east"))
	}
}

func TestDeletionsSeenOneByOneAreNotHeld(t *testing.T) {
	s := newScene(t)
	names := s.exportMany(7)
	link := s.east.NewLink(s.reader)
	s.startVia(link.Kubeconfig)
	s.awaitAll(names)

	link.HoldWatches() // so that they arrive in one burst
	for _, name := range names {
		s.east.EditService(s.ns, name, lab.WithoutLabel("export"))
	}
	link.ReleaseWatches()
	for _, name := range names {
		s.await(s.west.HasNoService(s.ns, name+"-east"))
	}
}

func TestDeletionWaitsForItsConfirmation(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	link := s.east.NewLink(s.reader)
	s.startVia(link.Kubeconfig)
	s.await(s.mirrors("web", "10.1.0.1"))

	var refused atomic.Int32
	link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		refuse := strings.HasSuffix(r.URL.Path, "/services/web")
		if refuse {
			refused.Add(1)
			w.WriteHeader(http.StatusInternalServerError)
		}
		return refuse
	})
	s.east.DeleteService(s.ns, "web")
	s.await(func() error { return equal("the read was tried again", refused.Load() > 2, true) })
	lab.Check(t, s.mirrors("web", "10.1.0.1")())
	link.Heal()
	s.await(s.west.HasNoService(s.ns, "web-east"))
}

func TestRemovalSeenDuringTheCreationIsNotHeld(t *testing.T) {
	s := newScene(t)
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig)
	s.await(daemon.HasMetric(1, "svcbridge_source_healthy", "source=east"))

	var creating atomic.Bool
	proceed := make(chan struct{})
	link.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/services") && !creating.Swap(true) {
			select {
			case <-proceed:
			case <-r.Context().Done():
			}
		}
		return false
	})
	s.export("web", "10.1.0.1")
	s.await(func() error { return equal("the creation has begun", creating.Load(), true) })
	s.east.EditService(s.ns, "web", func(svc *corev1.Service) { svc.Labels = nil })
	// The watch shows this export only after that change.
	s.export("marker", "10.1.0.9")
	s.await(s.mirrors("marker", "10.1.0.9"))
	close(proceed)
	s.await(daemon.HasMetric(1, "svcbridge_writes_total", "resource=services", "verb=delete"),
		s.west.HasNoService(s.ns, "web-east"))
}
