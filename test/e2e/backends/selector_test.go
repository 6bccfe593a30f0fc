package backends

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// This file takes a Service from a selector to backends and back, beside Kubernetes' own controllers.

var selectsWeb = lab.WithSelector("app", "web")

const (
	// The Pods of parallel tests may share an address, as long as no remote has it.
	localPod = "10.201.0.1"
	eastPod  = "10.2.0.1"
)

// startFromSelector returns when web has lost its selector, and sends all new traffic to east.
func (s *site) startFromSelector(flags ...string) {
	s.west.CreatePod(lab.Pod{Namespace: s.ns, Name: "web-0", IP: localPod, Labels: map[string]string{"app": "web"}})
	s.west.CreateService(s.ns, "web", selectsWeb)
	s.west.CreateService(s.ns, "web-local", selectsWeb)
	s.east.CreateServing(s.ns, "web", []string{eastPod}, exported)
	s.expect(counts{"": 1})
	lab.Eventually(s.t, s.hasEndpoints(localPod))
	s.start(flags...)
	s.west.EditService(s.ns, "web", backends("web-local=0, web-east=1"), func(svc *corev1.Service) {
		svc.Spec.Selector = nil
	})
	s.expect(counts{"": 2, "web-east": 1}) // Kubernetes mirrors the old Endpoints object, too.
}

var quotedKubectl = regexp.MustCompile("`kubectl (.*)`")

// runFix waits for a problem whose fix has some words, and runs its command.
func (s *site) runFix(reason string, words ...string) {
	s.t.Helper()
	var command []string
	s.expectState(plan.StateDegraded, rig.Problem(reason, words...), func(row report.ServiceStatus) error {
		i := slices.IndexFunc(row.Problems, func(p meta.Problem) bool { return p.Reason == reason })
		command = strings.Fields(quotedKubectl.FindStringSubmatch(row.Problems[i].Fix)[1])
		return nil
	})
	s.west.Kubectl(command...)
}

// hasEndpoints is the condition that web's Endpoints object has these ready addresses, or with none that it is gone.
func (s *site) hasEndpoints(want ...string) func() error {
	return func() error {
		endpoints, err := s.west.Client.CoreV1().Endpoints(s.ns).Get(s.t.Context(), "web", metav1.GetOptions{})
		if len(want) == 0 && apierrors.IsNotFound(err) {
			return nil
		}
		var got []string
		for _, subset := range endpoints.Subsets {
			for _, address := range subset.Addresses {
				got = append(got, address.IP)
			}
		}
		if err != nil || len(want) == 0 || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("the Endpoints have %v, want %v", got, want))
		}
		return nil
	}
}

func (s *site) endpointsUID() types.UID {
	return lab.Must(s.west.Client.CoreV1().Endpoints(s.ns).Get(s.t.Context(), "web", metav1.GetOptions{}))(s.t).UID
}

func TestLeftoversAreReportedWithACommandThatRemovesThem(t *testing.T) {
	s := newSite(t)
	s.startFromSelector()
	s.expectState(plan.StateDegraded, rig.Says("web-local gets 50% instead of 0%"))
	s.runFix(meta.ReasonOldEndpoints, "endpoints/web", "endpointslice/web-")
	s.expect(counts{"web-east": 1})
	s.expectState(plan.StateSynced, rig.Says("web-east gets 100%"))

	s.west.EditService(s.ns, "web", withoutBackends, selectsWeb)
	s.expect(counts{"": 1})
}

func TestTheEndpointsObjectIsHandedOverInPlaceAndBack(t *testing.T) {
	s := newSite(t, "write-endpoints")
	s.startFromSelector("--write-endpoints")
	uid := s.endpointsUID()
	s.runFix(meta.ReasonNameConflict, "label endpoints web")
	s.runFix(meta.ReasonOldEndpoints, "endpointslice/web-")
	s.expect(counts{"web-east": 1})
	lab.Eventually(t, s.hasEndpoints(eastPod))
	s.expectState(plan.StateSynced)
	s.run("verify", 0)
	s.explain(0, []string{"--write-endpoints"})

	s.west.EditService(s.ns, "web", withoutBackends, selectsWeb)
	s.expect(counts{"": 1})
	lab.Eventually(t, s.hasEndpoints(localPod))
	if s.endpointsUID() != uid {
		t.Error("the Endpoints object was deleted on the way")
	}
}

func TestTheEndpointsObjectGoesWithItsReason(t *testing.T) {
	s := newSite(t, "write-endpoints")
	s.west.CreateServing(s.ns, "web-local", addresses(1, 2))
	s.west.CreateService(s.ns, "web")
	for name, remove := range map[string]func(){
		"the annotation": func() { s.west.EditService(s.ns, "web", withoutBackends) },
		"the flag":       func() { s.start("--write-endpoints=false") },
		"prune": func() {
			s.daemon.Terminate()
			s.daemon = nil
			lab.Expect(t, s.prune("--all", "--yes"), 0, "Endpoints ", "EndpointSlice ")
			s.expect(counts{})
		},
	} {
		t.Log(name)
		s.setWeights("web-local")
		s.start("--write-endpoints")
		lab.Eventually(t, s.hasEndpoints(addresses(1, 2)...))
		lab.Eventually(t, func() error {
			list := s.west.Slices(s.ns, "web")
			if len(list) != 1 || list[0].Annotations[meta.AnnotationEndpoints] == "" {
				return errors.New("the slices don't record the Endpoints object yet")
			}
			return nil
		})
		remove()
		lab.Eventually(t, s.hasEndpoints())
	}
}

func TestOurSlicesStayUntilKubernetesHasMadeItsOwn(t *testing.T) {
	s := newSite(t)
	// East has no controller that makes slices.
	daemon := rig.New(t, s.east).Start("--watch-namespace="+s.ns, "--controllers=backends")
	s.east.CreateServing(s.ns, "web-local", addresses(1, 1))
	s.east.CreateService(s.ns, "web", backends("web-local"))
	lab.Eventually(t, s.east.HasAddresses(s.ns, "web", addresses(1, 1)...))
	s.east.EditService(s.ns, "web", withoutBackends, selectsWeb)
	lab.Eventually(t, rig.HasState(daemon, s.origin(), plan.StateWaiting, "selector"))
	lab.Check(t, s.east.HasAddresses(s.ns, "web", addresses(1, 1)...)())

	slice := lab.Slice(s.east.Service(s.ns, "web"), "web-abcde", localPod)
	slice.Labels["endpointslice.kubernetes.io/managed-by"] = meta.SliceController
	s.east.PutSlice(slice)
	lab.Eventually(t, s.east.HasAddresses(s.ns, "web", localPod))
}
