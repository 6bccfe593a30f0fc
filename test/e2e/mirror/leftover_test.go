package mirror_test

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// leaveSlice exports web, and leaves only a slice of its mirror, which has the
// name that the next mirror needs and the address 10.1.0.1. The source has
// moved on to 10.1.0.2.
func (s *scene) leaveSlice(edit func(*discoveryv1.EndpointSlice)) (name string) {
	s.t.Helper()
	web := s.export("web", "10.1.0.1")
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1"))
	daemon.Terminate()
	name = s.west.Slices(s.ns, "web-east")[0].Name
	s.west.EditSlice(s.ns, name, func(slice *discoveryv1.EndpointSlice) {
		slice.OwnerReferences = nil // or the garbage collector would race with the test
		edit(slice)
	})
	s.west.DeleteService(s.ns, "web-east")
	s.east.SetAddresses(web, "10.1.0.2")
	return name
}

// fromConsul gives a slice an origin whose controller doesn't run.
func fromConsul(slice *discoveryv1.EndpointSlice) {
	slice.Labels[meta.LabelController], slice.Labels[meta.LabelSource] = "consul", "consul"
	slice.Annotations[meta.AnnotationOrigin] = "consul/web-east"
}

func TestSliceOfTheNamesLastOwnerIsReplaced(t *testing.T) {
	s := newScene(t)
	s.leaveSlice(fromConsul)
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.2"), rig.HasState(daemon, s.origin("web"), plan.StateSynced))
}

func TestLeftoverSliceWaitsForItsFinalizer(t *testing.T) {
	s := newScene(t)
	name := s.leaveSlice(func(slice *discoveryv1.EndpointSlice) {
		fromConsul(slice)
		slice.Finalizers = []string{"example.com/keep"}
	})
	requests := s.Audit()
	daemon := s.start()
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("Terminating", "example.com/keep")))
	s.west.EditSlice(s.ns, name, func(slice *discoveryv1.EndpointSlice) { slice.Finalizers = nil })
	s.await(s.mirrors("web", "10.1.0.2"))
	lab.Check(t, equal("deletions", summary(requests().Verbs("delete")), []string{"delete endpointslices " + name}))
}

func TestSliceOfAnotherInstallationIsLeftAlone(t *testing.T) {
	s := newScene(t)
	name := s.leaveSlice(func(slice *discoveryv1.EndpointSlice) { slice.Labels[meta.LabelInstance] = "another" })
	daemon := s.start()
	s.await(rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("NameConflict", name)),
		s.mirrors("web", "10.1.0.1"))
	s.west.DeleteSlice(s.ns, name)
	s.await(s.mirrors("web", "10.1.0.2"), rig.HasState(daemon, s.origin("web"), plan.StateSynced))
}

func TestOldViewTakesNoSliceFromTheNamesNewOwner(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	link := s.west.NewLink(s.Account)
	daemon := s.start("--kubeconfig", link.Kubeconfig)
	s.await(s.mirrors("web", "10.1.0.1"))
	slice := s.west.Slices(s.ns, "web-east")[0]
	s.east.DeleteSlice(s.ns, s.east.Slices(s.ns, "web")[0].Name)
	s.await(s.mirrors("web"), rig.IsIdle(daemon, 2))

	link.HoldWatches()
	s.west.DeleteService(s.ns, "web-east")
	s.west.CreateService(s.ns, "web-east")
	slice.ResourceVersion, slice.OwnerReferences = "", nil
	fromConsul(&slice)
	lab.Must(s.west.Client.DiscoveryV1().EndpointSlices(s.ns).Create(t.Context(), &slice, metav1.CreateOptions{}))(t)
	requests := s.Audit()
	s.east.SetAddresses(web, "10.1.0.2")
	s.await(daemon.HasMetricAtLeast(2, "svcbridge_writes_total", "verb=create", "result=conflict"))
	lab.Check(t, equal("deletions", summary(requests().Verbs("delete")), nil))
}
