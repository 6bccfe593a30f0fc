package surrogate

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestFallbackAndReturn(t *testing.T) {
	s := newSite(t)
	origin := s.origin("web")
	daemon := s.start("--surrogate-suffixes=canary=c")
	s.await(s.leadsTo("web-c", canaryIP), s.leadsTo("web-c-fb", canaryIP), daemon.HasMetric(1, switches, "to=subset"))

	requests := s.install.Audit()
	s.SetPodReady(s.ns, "canary", false)
	s.await(s.leadsTo("web-c"), s.leadsTo("web-c-fb", stableIP), s.selects("web-c-fb", "app=web"),
		daemon.HasMetric(1, switches, "to=fallback"), s.HasEvent(s.ns, "web-c-fb", "FellBack"),
		rig.HasState(daemon, "local/"+s.ns+"/web", plan.StateSynced, "web-c-fb selects all Pods"))

	s.SetPodReady(s.ns, "canary", true)
	s.await(s.leadsTo("web-c", canaryIP), s.leadsTo("web-c-fb", canaryIP),
		daemon.HasMetric(2, switches, "to=subset"), s.HasEvent(s.ns, "web-c-fb", "Returned"))
	if got := requests().On("services", "endpointslices"); len(got.Writes()) != 2 || len(got.Reads()) > 0 {
		t.Errorf("two switches should be two updates and no read:\n%s", got)
	}
	if s.Service(s.ns, "web").ResourceVersion != origin.ResourceVersion {
		t.Error("the origin was written")
	}
}

func TestFlappingPodDoesNotFlapTheTwin(t *testing.T) {
	s := newSite(t)
	s.origin("web")
	first := s.start("--surrogate-suffixes=canary=c")
	s.await(s.selects("web-c-fb", "app=web,track=canary"))
	first.Terminate()

	// No load can stretch a flap to an hour.
	daemon := s.start("--surrogate-suffixes=canary=c", "--surrogate-recover-after=1h")
	requests := s.install.Audit()
	for range 4 {
		s.SetPodReady(s.ns, "canary", false)
		s.await(s.leadsTo("web-c"), s.leadsTo("web-c-fb", stableIP))
		s.SetPodReady(s.ns, "canary", true)
		s.await(s.leadsTo("web-c", canaryIP), s.leadsTo("web-c-fb", stableIP, canaryIP))
	}
	s.await(daemon.HasMetric(1, switches))
	if writes := requests().On("services").Writes(); len(writes) != 1 {
		t.Errorf("the twin should switch once:\n%s", writes)
	}
}

func TestDipRestartsTheClock(t *testing.T) {
	const recoverAfter = 2 * time.Second
	s := newSite(t)
	s.origin("web")
	daemon := s.start("--surrogate-suffixes=canary=c", "--surrogate-recover-after="+recoverAfter.String())
	daemonSees := func(ready int) func() error {
		return func() error {
			status, err := rig.Status(t.Context(), daemon.Daemon)
			if err == nil && (len(status.Services) == 0 || status.Services[0].ReadyEndpoints != ready) {
				return fmt.Errorf("web-c doesn't have %d ready: %+v", ready, status.Services)
			}
			return err
		}
	}
	s.await(daemonSees(1))
	lab.Consistently(t, recoverAfter/2, daemonSees(1))
	s.SetPodReady(s.ns, "canary", false)
	s.await(daemonSees(0), s.selects("web-c-fb", "app=web"))

	// Load can only make the return later.
	readyAgain := time.Now()
	s.SetPodReady(s.ns, "canary", true)
	s.await(s.selects("web-c-fb", "app=web,track=canary"))
	if waited := time.Since(readyAgain); waited < recoverAfter {
		t.Errorf("the twin returned after %s", waited)
	}
}

func TestDualStackPodCountsOnce(t *testing.T) {
	s := newSite(t)
	s.DeletePod(s.ns, "canary")
	s.pod("one", "canary", "10.1.0.3", "fd00::3")
	s.pod("two", "canary", "10.1.0.4", "fd00::4")
	s.origin("web", lab.DualStack, lab.WithAnnotation("svcbridge.io/surrogate-min-ready", "2"))
	s.start()
	s.await(s.leadsTo("web-c-fb", "10.1.0.3", "10.1.0.4", "fd00::3", "fd00::4"))
	s.SetPodReady(s.ns, "two", false)
	s.await(s.leadsTo("web-c-fb", stableIP, "10.1.0.3", "fd00::3"))
}

func TestRestartWritesNothing(t *testing.T) {
	s := newSite(t)
	s.SetPodReady(s.ns, "canary", false)
	s.origin("web", lab.DualStack)
	s.origin("bare", lab.Headless)
	first := s.start()
	states := []func() error{
		s.selects("web-c-fb", "app=web"), s.selects("web-stable-fb", "app=web,track=stable"),
		s.selects("bare-c-fb", "app=web"), s.selects("bare-stable-fb", "app=web,track=stable"),
	}
	s.await(states...)
	first.Terminate()
	// This moves the origin's version, and changes nothing that is copied.
	s.EditService(s.ns, "web", lab.WithAnnotation("svcbridge.io/surrogate-min-ready", "1"))

	requests := s.install.Audit()
	s.await(rig.IsIdle(s.start(), 2))
	for _, state := range states {
		lab.Consistently(t, 150*time.Millisecond, state)
	}
	if writes := requests().Writes(); len(writes) > 0 {
		t.Errorf("the restart wrote:\n%s", writes)
	}
}

func TestFallbackWithPublishNotReadyAddresses(t *testing.T) {
	s := newSite(t)
	s.origin("web", func(svc *corev1.Service) { svc.Spec.PublishNotReadyAddresses = true })
	s.start()
	s.await(s.selects("web-c-fb", "app=web,track=canary"))
	s.SetPodReady(s.ns, "canary", false)
	s.await(s.selects("web-c-fb", "app=web"))
	s.SetPodReady(s.ns, "canary", true)
	s.await(s.selects("web-c-fb", "app=web,track=canary"))
}

func TestTwinOfAReplacedSuffixKeepsSwitching(t *testing.T) {
	s := newSite(t)
	s.origin("web")
	s.CreateService(s.ns, "web-next")
	daemon := s.start("--surrogate-suffixes=canary=c")
	s.await(s.selects("web-c-fb", "app=web,track=canary"))
	s.EditService(s.ns, "web", lab.WithAnnotation("svcbridge.io/surrogate-suffixes", "canary=next"))
	s.await(rig.HasRow(daemon, "local/"+s.ns+"/web", plan.StateDegraded, rig.Problem("NameConflict")))

	s.SetPodReady(s.ns, "canary", false)
	s.await(s.leadsTo("web-c-fb", stableIP))
	s.SetPodReady(s.ns, "canary", true)
	s.await(s.leadsTo("web-c-fb", canaryIP))

	s.DeleteService(s.ns, "web-next")
	s.await(s.leadsTo("web-next-fb", canaryIP), func() error {
		if s.HasService(s.ns, "web-c")() == nil || s.HasService(s.ns, "web-c-fb")() == nil {
			return errors.New("the old pair is still there")
		}
		return nil
	})
}
