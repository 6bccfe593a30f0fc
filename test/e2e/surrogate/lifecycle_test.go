package surrogate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// lacks ignores slices, which nothing collects here.
func (s *site) lacks(service string) func() error {
	return func() error {
		_, err := s.Client.CoreV1().Services(s.ns).Get(s.t.Context(), service, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return fmt.Errorf("%s is still there (%v)", service, err) //nolint:errorlint // err is mostly nil
	}
}

func TestRemoval(t *testing.T) {
	removals := map[string]func(s *site, origin string){
		"deleted": func(s *site, origin string) { s.DeleteService(s.ns, origin) },
		"terminating": func(s *site, origin string) {
			s.EditService(s.ns, origin, func(svc *corev1.Service) { svc.Finalizers = []string{"example.com/wait"} })
			s.DeleteService(s.ns, origin)
		},
		"untagged": func(s *site, origin string) { s.EditService(s.ns, origin, lab.WithoutLabel("split")) },
		"retyped": func(s *site, origin string) {
			s.EditService(s.ns, origin, func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
		},
		"narrowed": func(s *site, origin string) {
			s.EditService(s.ns, origin, lab.WithAnnotation("svcbridge.io/surrogate-suffixes", "stable"))
		},
	}
	t.Parallel()
	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("down=", down), func(t *testing.T) {
			s := newSite(t)
			daemon := s.start()
			for origin := range removals {
				s.origin(origin)
				s.Service(s.ns, origin+"-stable-fb")
			}
			kept := s.Service(s.ns, "narrowed-stable")
			if down {
				daemon.Stop()
			}
			for origin, remove := range removals {
				remove(s, origin)
			}
			if down {
				daemon = s.start()
			}
			for origin := range removals {
				s.await(s.lacks(origin+"-c"), s.lacks(origin+"-c-fb"))
				if origin != "narrowed" {
					s.await(s.lacks(origin+"-stable"), s.lacks(origin+"-stable-fb"))
				}
			}
			s.await(rig.HasRow(daemon, "local/"+s.ns+"/retyped", plan.StateBlocked,
				rig.Problem("Ineligible", "NodePort")), s.HasEvent(s.ns, "retyped", "Ineligible"))
			if s.Service(s.ns, "narrowed-stable").UID != kept.UID {
				t.Error("the remaining suffix was made anew")
			}
			s.EditService(s.ns, "terminating", func(svc *corev1.Service) { svc.Finalizers = nil })
		})
	}
}

func TestChangedFlags(t *testing.T) {
	s := newSite(t)
	s.origin("web")
	daemon := s.start()
	s.Service(s.ns, "web-stable-fb")
	daemon.Stop()

	daemon = s.start("--surrogate-tag=spilt")
	s.await(rig.HasState(daemon, "local/"+s.ns+"/web", plan.StateHeld), s.leadsTo("web-c", canaryIP))
	daemon.Stop()

	s.start("--surrogate-suffixes=stable")
	s.await(s.lacks("web-c"), s.lacks("web-c-fb"), s.leadsTo("web-stable-fb", stableIP))
}

func TestOriginIsFollowedAndTamperingRepaired(t *testing.T) {
	s := newSite(t)
	s.origin("web", lab.Headless)
	daemon := s.start()
	s.await(s.leadsTo("web-c-fb", canaryIP))

	s.EditService(s.ns, "web", lab.WithPorts(lab.TCP("dns", 53, 53), lab.UDP("dns-udp", 53, 53)),
		lab.WithLabel("team", "shop"))
	origin := s.Service(s.ns, "web")
	follows := func(svc *corev1.Service) error {
		if len(svc.Spec.Ports) != 2 || svc.Labels["team"] != "shop" ||
			svc.Labels[labelPrefix+"origin-resource-version"] != origin.ResourceVersion ||
			svc.Labels[labelPrefix+"value"] != "canary" || svc.Spec.ClusterIP != corev1.ClusterIPNone ||
			!metav1.IsControlledBy(svc, origin) {
			return fmt.Errorf("doesn't follow its origin: %v", svc)
		}
		return nil
	}
	s.await(s.HasService(s.ns, "web-c", follows), s.HasService(s.ns, "web-c-fb", follows))

	s.EditService(s.ns, "web-c-fb", lab.WithPorts(lab.TCP("x", 1, 1)), lab.WithoutLabel(labelPrefix+"value"),
		func(svc *corev1.Service) {
			svc.Spec.Selector, svc.OwnerReferences = map[string]string{"app": "other"}, nil
		})
	s.await(s.HasService(s.ns, "web-c-fb", follows), s.selects("web-c-fb", "app=web,track=canary"))
	s.DeleteService(s.ns, "web-c")
	s.await(s.HasService(s.ns, "web-c", follows))
	lab.Check(t, daemon.HasMetric(0, switches, "to=fallback")())
}

func TestNameClashes(t *testing.T) {
	s := newSite(t)
	foreign := s.CreateService(s.ns, "web-c", lab.WithSelector("app", "other"))
	s.origin("web")
	s.origin("a", lab.WithAnnotation("svcbridge.io/surrogate-suffixes", "canary=b-c,stable"))
	s.origin("a-b")
	daemon := s.start()
	s.await(s.leadsTo("web-stable-fb", stableIP), s.leadsTo("a-stable-fb", stableIP),
		s.leadsTo("a-b-stable-fb", stableIP), s.leadsTo("a-b-c-fb", canaryIP))

	winner := s.Service(s.ns, "a-b-c").Labels[labelPrefix+"origin"]
	loser := map[string]string{"a": "a-b", "a-b": "a"}[winner]
	if got := s.Service(s.ns, "a-b-c-fb").Labels[labelPrefix+"origin"]; got != winner {
		t.Errorf("the pair was split between %s and %s", winner, got)
	}
	s.await(rig.HasRow(daemon, "local/"+s.ns+"/"+loser, plan.StateDegraded, rig.Problem("NameConflict")),
		rig.HasRow(daemon, "local/"+s.ns+"/web", plan.StateDegraded, rig.Problem("NameConflict")), s.lacks("web-c-fb"))
	if s.Service(s.ns, "web-c").ResourceVersion != foreign.ResourceVersion {
		t.Error("the incumbent was written")
	}

	s.DeleteService(s.ns, "web-c")
	s.DeleteService(s.ns, winner)
	s.await(s.leadsTo("web-c-fb", canaryIP), s.HasService(s.ns, "a-b-c-fb", func(svc *corev1.Service) error {
		if svc.Labels[labelPrefix+"origin"] != loser {
			return fmt.Errorf("has not passed to %s", loser)
		}
		return nil
	}))
}

func TestAdoption(t *testing.T) {
	s := newSite(t)
	s.origin("web")
	old := func(name, label string) *corev1.Service {
		return s.origin(name, lab.WithLabel(labelPrefix+"origin", "web"), lab.WithLabel(labelPrefix+"label", label),
			func(svc *corev1.Service) { svc.Spec.Selector["track"] = "canary" })
	}
	strict, twin, other := old("web-c", "track"), old("web-c-fb", "track"), old("web-stable", "zone")
	s.await(s.leadsTo("web-c", canaryIP))
	daemon := s.start("--adopt", "--surrogate-recover-after=1h")

	for _, before := range []*corev1.Service{strict, twin} {
		s.await(s.HasService(s.ns, before.Name, func(svc *corev1.Service) error {
			if svc.UID != before.UID || svc.Labels["svcbridge.io/controller"] != "surrogate" {
				return fmt.Errorf("was not taken over in place: %v", svc)
			}
			return nil
		}), s.selects(before.Name, "app=web,track=canary"))
	}
	s.await(rig.HasRow(daemon, "local/"+s.ns+"/web", plan.StateDegraded,
		rig.Problem("NameConflict", "Service "+s.ns+"/web-stable ")), s.lacks("web-c-c"))
	if s.Service(s.ns, other.Name).ResourceVersion != other.ResourceVersion {
		t.Error("a surrogate for another label was written")
	}
	s.SetPodReady(s.ns, "canary", false)
	s.await(s.leadsTo("web-c-fb", stableIP))
}
