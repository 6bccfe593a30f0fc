package writer

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestAFailedWriteHoldsUpOnlyWhatDependsOnIt(t *testing.T) {
	otherPort := func(w *meta.DesiredService) {
		for i := range w.Slices[1:] {
			w.Slices[i+1].Ports = []discoveryv1.EndpointPort{{Name: new("admin"), Port: new(int32(9090))}}
		}
	}
	runApplyCases(t, map[string]applyCase{
		"a dead slice goes though another can't be updated": {
			before: web("a=10.0.0.1", "b=10.0.0.2"), wanted: web("a=10.0.0.1,10.0.0.3"), trust: Routine,
			failures: map[string]error{"update endpointslices web/a": errQuota},
			calls:    []string{"update endpointslices web/a", "delete endpointslices web/b"}, fails: true,
		},
		"a slice stays while its endpoint can't be moved": {
			before: web("a=10.0.0.1", "b=10.0.0.2"), wanted: web("a=10.0.0.1,10.0.0.2"), trust: Routine,
			failures: map[string]error{"update endpointslices web/a": errQuota},
			calls:    []string{"update endpointslices web/a"}, fails: true,
		},
		"a slice that stays for a moved endpoint loses its dead ones": {
			before: web("a=10.0.0.1,10.0.0.2"), wanted: web("b=10.0.0.1"), trust: Routine,
			failures: map[string]error{"create endpointslices web/b": errQuota},
			calls:    []string{"create endpointslices web/b", "update endpointslices web/a"}, fails: true,
		},
		"a slice keeps an endpoint that can't be moved out of it": {
			before: web("a=10.0.0.1,10.0.0.2"), wanted: web("a=10.0.0.1", "b=10.0.0.2"), trust: Routine,
			failures: map[string]error{"create endpointslices web/b": errQuota},
			calls:    []string{"create endpointslices web/b"}, fails: true,
		},
		"a slice keeps an endpoint that a shrinking one can't take": {
			before: web("a=10.0.0.1,10.0.0.2", "b=10.0.0.3,10.0.0.4"),
			wanted: web("a=10.0.0.2", "b=10.0.0.1,10.0.0.3"), trust: Routine,
			failures: map[string]error{"update endpointslices web/b": errQuota},
			calls:    []string{"update endpointslices web/b"}, fails: true,
		},
		"a port keeps its last endpoint, whatever the other ports have": {
			before: edited(web("a=10.0.0.1", "c=10.0.0.2"), otherPort),
			wanted: edited(web("a=10.0.0.1", "b=10.0.0.3"), otherPort), trust: Routine,
			failures: map[string]error{"create endpointslices web/b": errQuota},
			calls:    []string{"create endpointslices web/b"}, fails: true,
		},
		"a Service that waits for its successor gets that one's endpoints": {
			before: web("a=10.0.0.1"), wanted: []meta.DesiredService{desired("api", "a=10.0.0.2")}, trust: Confirmed,
			failures: map[string]error{"create services api": errQuota},
			calls:    []string{"create services api", "update endpointslices web/a"}, fails: true,
		},
		"an unwanted Service goes though a working one can't be updated": {
			before: append(web("a=10.0.0.1"), desired("api")), wanted: edited(web("a=10.0.0.1"), anotherPort),
			trust:    Confirmed,
			failures: map[string]error{"update services web": errQuota},
			calls:    []string{"update services web", "delete services api"}, fails: true,
		},
		"the slices go though their Service can't be deleted": {
			before: web("a=10.0.0.1"), trust: Confirmed, failures: map[string]error{"delete services web": errQuota},
			calls: []string{"delete services web", "delete endpointslices web/a"}, fails: true,
		},
		"an unchanged Service keeps its slices": {
			before: append(web("a=10.0.0.1"), desired("api", "a=10.0.0.1")), trust: Confirmed,
			wanted: edited(append(web(), desired("api", "a=10.0.0.2")),
				func(w *meta.DesiredService) { w.Unchanged = true }),
			calls: []string{"update endpointslices api/a"},
		},
	})
}

func TestTheCleanupAfterASelectorWaitsForKubernetes(t *testing.T) {
	withSelector := func(w *meta.DesiredService) { w.Service.Spec.Selector = map[string]string{"app": "web"} }
	withWriter(t, Options{}, "", func(f *fixture) {
		isPending := func() bool { return f.writer.Service(named("web")).Annotations[meta.AnnotationCleanup] != "" }
		f.mustApply(testOrigin, edited(web(), withSelector)...)
		for range 2 {
			result, err := f.writer.Apply(f.t.Context(), testOrigin, web("a=10.0.0.1"), Routine)
			if err != nil || result.RetryAt.IsZero() || !isPending() {
				t.Fatalf("got the error %v and the retry at %v; pending: %t", err, result.RetryAt, isPending())
			}
		}
		time.Sleep(cleanupRetry) // The clock is that of a synctest bubble.
		f.mustApply(testOrigin, web("a=10.0.0.1")...)
		if isPending() {
			t.Error("the clean-up has not ended")
		}
	})
}

func TestEachServiceHasItsOwnFailure(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.failures = map[string]error{"create services api": errInvalid}
		result, err := f.writer.Apply(f.t.Context(), testOrigin, append(web("a=10.0.0.1"), desired("api")), Routine)
		failure := result.Failures[named("api")]
		if err != nil || len(result.Failures) != 1 || failure.Err == nil || !failure.Has(meta.ReasonRejected) {
			f.t.Errorf("got %+v and %v", result.Failures, err)
		}
	})
}

func TestAnEmptiedServicePassesToAnotherOriginWithItsClusterIP(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.mustApply(testOrigin, web("a=10.0.0.1")...)
		if _, err := f.writer.Empty(f.t.Context(), testOrigin, time.Now()); err != nil {
			f.t.Fatal(err)
		}
		before := f.service("web")
		f.mustApply(otherOrigin, web("b=10.0.0.2")...)
		after := f.service("web")
		if after.UID != before.UID || after.Spec.ClusterIP != before.Spec.ClusterIP || meta.IsEmptied(after) {
			f.t.Errorf("the Service has gone from %v to %v", before, after)
		}
		if len(f.writer.Services(testOrigin)) != 0 || len(f.writer.Services(otherOrigin)) != 1 {
			f.t.Error("the cache still has the Service under its first origin")
		}
	})
}

func TestAStandbySeesAnEmptiedServicePassOn(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.mustApply(testOrigin, web()...)
		f.editService("web", func(svc *corev1.Service) {
			metav1.SetMetaDataAnnotation(&svc.ObjectMeta, meta.AnnotationEmptiedSince, time.Now().Format(time.RFC3339))
		})
		f.editService("web", func(svc *corev1.Service) {
			delete(svc.Annotations, meta.AnnotationEmptiedSince)
			f.writer.SetOwnership(otherOrigin, &svc.ObjectMeta, nil, nil)
		})
		if len(f.writer.Services(otherOrigin)) != 1 {
			f.t.Error("the cache still has the Service under its first origin")
		}
	})
}

func TestASliceThatWasPrunedWhileItsPlanWasMadeStaysGone(t *testing.T) {
	storedAs := func(name string) func(*meta.DesiredService) {
		return func(w *meta.DesiredService) { w.Slices[1].StoredAs = name }
	}
	runApplyCases(t, map[string]applyCase{
		"it was read from that very slice": {
			before: web("a=10.0.0.1"), trust: Routine,
			wanted: edited(web("a=10.0.0.1", "b=10.0.0.2"), storedAs(nameOfSlice("web", "b"))),
		},
		"it went with its Service": {
			trust: Routine, wanted: edited(web("a=10.0.0.1", "b=10.0.0.2"), storedAs(nameOfSlice("web", "b"))),
			calls: []string{"create services web", "create endpointslices web/a", "create endpointslices web/b"},
		},
		"it was read from another": {
			before: web("a=10.0.0.1"), trust: Routine,
			wanted: edited(web("a=10.0.0.1", "b=10.0.0.2"), storedAs(nameOfSlice("other", "b"))),
			calls:  []string{"create endpointslices web/b"},
		},
	})
}
