package mirror_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestForeignServiceKeepsItsName(t *testing.T) {
	s := newScene(t)
	s.west.CreateService(s.ns, "web-east")
	web := s.export("web", "10.1.0.1")
	requests := s.Audit()
	daemon := s.start("--adopt")
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateBlocked, rig.Problem("NameConflict")))
	s.east.SetAddresses(web, "10.1.0.2")
	s.await(rig.IsIdle(daemon, 2), s.hasEvents(rig.Namespace, "NameConflict", s.origin("web"), 1),
		daemon.HasMetric(1, "svcbridge_problems_total", "reason=NameConflict"))
	lab.Check(t, equal("writes", summary(requests().Writes().In(s.ns)), nil))

	s.west.DeleteService(s.ns, "web-east")
	s.await(s.mirrors("web", "10.1.0.2"), rig.HasState(daemon, s.origin("web"), plan.StateSynced))
}

func TestTwoOriginsWantOneName(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))
	s.east.SetAddresses(s.east.CreateService(s.ns, "rival", s.exported,
		lab.WithAnnotation("svcbridge.io/export-as", "web")), "10.1.0.2")
	s.await(rig.HasRow(daemon, s.origin("rival"), plan.StateBlocked, rig.Problem("NameConflict", s.origin("web"))),
		s.mirrors("web", "10.1.0.1"))
	s.east.DeleteService(s.ns, "web")
	s.await(s.mirrors("web", "10.1.0.2"))
}

func TestDriftIsRepaired(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	s.west.CreatePod(lab.Pod{Namespace: s.ns, Name: "local", IP: "10.0.0.7", Labels: map[string]string{"app": "local"}})
	s.start()
	s.await(s.mirrors("web", "10.1.0.1"))
	mirror, slice := s.west.Service(s.ns, "web-east"), s.west.Slices(s.ns, "web-east")[0]
	intact := s.west.HasService(s.ns, "web-east", isSame(mirror), func(svc *corev1.Service) error {
		return equal("Service", []any{svc.Labels, svc.Annotations, svc.Spec}, []any{
			mirror.Labels, mirror.Annotations, mirror.Spec,
		})
	})
	sliceIntact := func() error {
		got := s.west.Slices(s.ns, "web-east")
		if len(got) != 1 {
			return fmt.Errorf("%d slices", len(got))
		}
		return equal("slice", []any{got[0].Labels, got[0].Endpoints}, []any{slice.Labels, slice.Endpoints})
	}

	for _, tamper := range []lab.ServiceEdit{
		func(svc *corev1.Service) {
			svc.Spec.Type, svc.Spec.Ports = corev1.ServiceTypeNodePort, []corev1.ServicePort{lab.TCP("x", 1, 1)}
		},
		func(svc *corev1.Service) { svc.Labels = nil },
		lab.WithSelector("app", "local"), // Kubernetes adds endpoints, and would leave them
	} {
		s.west.EditService(s.ns, "web-east", tamper)
		s.await(intact, sliceIntact)
	}
	for _, tamper := range []func(*discoveryv1.EndpointSlice){
		func(slice *discoveryv1.EndpointSlice) { slice.Endpoints[0].Addresses[0] = "10.6.6.6" },
		func(slice *discoveryv1.EndpointSlice) { delete(slice.Labels, discoveryv1.LabelManagedBy) },
		func(slice *discoveryv1.EndpointSlice) { slice.Labels[discoveryv1.LabelServiceName] = "other" },
	} {
		s.west.EditSlice(s.ns, slice.Name, tamper)
		s.await(sliceIntact)
	}
	s.west.DeleteSlice(s.ns, slice.Name)
	s.await(sliceIntact)
	s.west.DeleteService(s.ns, "web-east")
	s.await(s.mirrors("web", "10.1.0.1"), func() error {
		return equal("slices of the new Service",
			len(slices.DeleteFunc(s.west.Slices(s.ns, "web-east"), func(slice discoveryv1.EndpointSlice) bool {
				return slice.OwnerReferences[0].UID == mirror.UID
			})), 1)
	})
}

func TestBacksOffFromAFight(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))

	s.await(func() error {
		s.west.EditService(s.ns, "web-east", lab.WithLabel("mirrored-svc", "no"))
		return rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Overridden"))()
	})
	s.east.SetAddresses(web, "10.1.0.2")
	s.await(s.mirrors("web", "10.1.0.2"), s.west.HasService(s.ns, "web-east", func(svc *corev1.Service) error {
		return equal("label", svc.Labels["mirrored-svc"], "true")
	}))
}

func TestThereAndBackUnderADelayedWatch(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig)
	s.await(s.mirrors("web", "10.1.0.1"), rig.IsIdle(daemon, 1))

	link.HoldWatches()
	requests := s.Audit()
	for _, address := range []string{"10.1.0.2", "10.1.0.1"} {
		s.east.SetAddresses(web, address)
		s.await(s.mirrors("web", address))
	}
	link.ReleaseWatches()
	s.export("marker", "10.1.0.9")
	s.await(s.mirrors("marker", "10.1.0.9"), rig.IsIdle(daemon, 4), s.mirrors("web", "10.1.0.1"))
	lab.Check(t, equal("updates", len(requests().Verbs("update")), 2))
}

func TestWriteThatNeverEchoesIsForgotten(t *testing.T) {
	s := newScene(t)
	link := s.west.NewLink(s.Account)
	s.start("--kubeconfig", link.Kubeconfig)
	s.export("marker", "10.1.0.9")
	s.await(s.mirrors("marker", "10.1.0.9"))

	link.HoldWatches()
	s.export("web", "10.1.0.1")
	s.await(s.mirrors("web", "10.1.0.1"))
	s.west.DeleteService(s.ns, "web-east")
	link.ExpireWatches()
	s.await(s.mirrors("web", "10.1.0.1"))
}

func TestNameThatWasFreedUnseenGoesToTheRival(t *testing.T) {
	s := newScene(t)
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig)
	s.export("marker", "10.1.0.9")
	s.await(s.mirrors("marker", "10.1.0.9"))

	link.HoldWatches()
	s.export("web", "10.1.0.1")
	s.await(s.mirrors("web", "10.1.0.1"))
	s.east.SetAddresses(lab.Service(s.ns, "rival"), "10.1.0.2")
	s.east.CreateService(s.ns, "rival", s.exported, lab.WithAnnotation("svcbridge.io/export-as", "web"))
	s.await(rig.HasState(daemon, s.origin("rival"), plan.StateBlocked))
	s.east.DeleteService(s.ns, "web")
	s.await(s.west.HasNoService(s.ns, "web-east"))
	link.ExpireWatches()
	s.await(s.mirrors("web", "10.1.0.2"))
}

func TestWaitsForItsNamespace(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))

	s.west.DeleteNamespace(s.ns)
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateBlocked, rig.Problem("NamespaceMissing")),
		daemon.HasMetric(1, "svcbridge_problems_total", "reason=NamespaceMissing"))
	s.west.CreateNamespace(s.ns)
	s.await(s.mirrors("web", "10.1.0.1"))
}

func TestCreatesNamespacesOnRequest(t *testing.T) {
	s := newScene(t, "create-namespaces")
	s.ns = lab.NewNamespace(s.east)
	s.export("web", "10.1.0.1")
	s.start("--create-namespaces")
	s.await(s.mirrors("web", "10.1.0.1"))
}

func TestAdoptsWithoutAGap(t *testing.T) {
	s := newScene(t)
	s.export("web", "10.1.0.1")
	name := "east-" + s.ns + "-73736d-web"
	old := s.west.CreateService(s.ns, name, lab.WithLabel("mirrored-svc", "true"),
		lab.WithLabel("mirror-svc-prefix-sync", "east"),
		lab.WithAnnotation(corev1.LastAppliedConfigAnnotation, "{}"))
	s.west.ApplyYAML(fmt.Sprintf(`{apiVersion: v1, kind: Endpoints,
		metadata: {namespace: %s, name: %s, labels: {mirrored-svc: "true", mirror-svc-prefix-sync: east}},
		subsets: [{addresses: [{ip: 10.1.0.1}], ports: [{name: http, port: 8080}]}]}`, s.ns, name))
	s.await(s.west.HasAddresses(s.ns, name, "10.1.0.1"))
	before := lab.Must(s.west.Client.DiscoveryV1().EndpointSlices(s.ns).List(t.Context(), metav1.ListOptions{}))(t)
	changes := lab.Must(s.west.Client.DiscoveryV1().EndpointSlices(s.ns).
		Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion}))(t)
	defer changes.Stop()

	daemon := s.start("--mirror-namespace", s.ns)
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateBlocked, rig.Problem("NameConflict", "--adopt")))
	daemon.Terminate()
	s.start("--mirror-namespace", s.ns, "--adopt")
	s.await(func() error {
		_, err := s.west.Client.CoreV1().Endpoints(s.ns).Get(t.Context(), name, metav1.GetOptions{})
		return equal("the Endpoints are gone", apierrors.IsNotFound(err), true)
	}, s.west.HasService(s.ns, name, isSame(old), func(svc *corev1.Service) error {
		return equal("annotations",
			[]string{svc.Annotations["svcbridge.io/sweep"], svc.Annotations[corev1.LastAppliedConfigAnnotation]},
			[]string{"", "{}"})
	}), func() error { return equal("slices", len(s.west.Slices(s.ns, name)), 1) })

	// Our slice must have come, with the address, before anything else happened.
	first := <-changes.ResultChan()
	if slice := first.Object.(*discoveryv1.EndpointSlice); first.Type != watch.Added ||
		slice.Labels[discoveryv1.LabelManagedBy] != "svcbridge.io" || len(slice.Endpoints) != 1 {
		t.Errorf("the first change of a slice was %s %v", first.Type, slice)
	}
	lab.Check(t, s.west.HasAddresses(s.ns, name, "10.1.0.1")())
}
