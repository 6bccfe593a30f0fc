package writer

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestASourceThatGoesBackEndsWhereItBeganHoweverLateTheWatchIs(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		a, b := web("a=10.0.0.1"), web("a=10.0.0.2")
		f.mustApply(testOrigin, a...)
		f.reset()
		f.Late = true
		f.mustApply(testOrigin, b...)
		f.mustApply(testOrigin, a...)
		f.expectCalls("update endpointslices web/a", "update endpointslices web/a")
		// The event for B must not replace the remembered write of A.
		for range 2 {
			f.deliver(1)
			f.expectWoken("east bulk")
			f.mustApply(testOrigin, a...)
			f.expectCalls()
		}
		if got := f.slice("web", "a").Endpoints[0].Addresses[0]; got != "10.0.0.1" {
			f.t.Errorf("the slice ends at %s", got)
		}
	})
}

func TestLateEventsDoNotBringBackWhatWeDeleted(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.Late = true
		f.mustApply(testOrigin, web()...)
		f.mustApply(testOrigin)
		f.expectCalls("create services web", "delete services web")
		for range 2 {
			f.deliver(1)
			if svc := f.writer.services.Get(named("web")); svc != nil || len(f.writer.Producers()) > 0 {
				f.t.Fatalf("with %d events to come, the cache has %v", f.Pending(), svc)
			}
		}
	})
}

func TestALateResponseDoesNotBringBackWhatAnotherDeleted(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.mustApply(testOrigin, web()...)
		response := f.service("web")
		f.deleteService("web")
		f.reset()
		f.writer.services.wrote(testOrigin, response)
		f.mustApply(testOrigin, web()...)
		f.expectCalls("create services web")
	})
}

func TestAnInterruptedWatchDropsTheWritesThatItWillNeverDeliver(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.Late = true
		f.mustApply(testOrigin, web()...)
		f.deleteService("web")
		f.reset()
		if f.writer.Count(testOrigin.Producer) != 1 {
			f.t.Fatal("the write is not remembered")
		}
		f.DropPending()
		f.FailWatches(servicesResource, errInternal)
		time.Sleep(5 * time.Second)
		f.expectWoken("east bulk")
		f.reset()
		f.mustApply(testOrigin, web()...)
		f.expectCalls("create services web")
	})
}

func TestAWriteIsNotRepeatedWhileAResumedWatchCatchesUp(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.Late = true
		f.mustApply(testOrigin, web()...)
		f.FailWatches(servicesResource, errInternal)
		time.Sleep(time.Second)
		f.reset()
		if f.Watches(servicesResource) != 2 {
			f.t.Fatal("the watch has not resumed")
		}
		f.mustApply(testOrigin, web()...)
		f.expectCalls()
	})
}

func TestOnlyAnotherWritersChangeIsUrgent(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.Late = true
		f.mustApply(testOrigin, web()...)
		f.editService("web", func(svc *corev1.Service) { svc.Spec.Ports[0].Port = 81 })
		f.deliver(1)
		f.expectWoken("east bulk")
		f.deliver(1)
		f.expectWoken("east live")
	})
}

func TestObjectsAreFoundByTheirOrigin(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.mustApply(testOrigin, desired("web", "a=10.0.0.1"), desired("api"))
		f.deleteService("api")
		w := f.writer
		if w.Count(testOrigin.Producer) != 1 || w.Count(otherOrigin.Producer) != 0 ||
			!slices.Equal(w.Producers(), []meta.Producer{testOrigin.Producer}) {
			f.t.Errorf("the count is %d, and the producers are %v", w.Count(testOrigin.Producer), w.Producers())
		}
		// A key stays known for as long as one of its slices is left.
		f.deleteService("web")
		if keys := w.Keys(testOrigin.Producer); !keys.Has(testOrigin.Key) || len(w.Services(testOrigin)) != 0 ||
			len(w.Slices(testOrigin)) != 1 {
			f.t.Errorf("the keys are %v, and the Services %v", keys, w.Services(testOrigin))
		}
	})
}

func final(want *meta.DesiredService) { want.SkipRequeueOnOwnWrite = true }

func TestAFinalSliceHasNoEchoButAnotherWritersChangeHas(t *testing.T) {
	for _, late := range []bool{false, true} {
		withWriter(t, Options{}, "", func(f *fixture) {
			f.mustApply(testOrigin, web("a=10.0.0.1")...)
			f.reset()
			f.Late = late
			f.mustApply(testOrigin, edited(web("a=10.0.0.2"), final)...)
			f.deliver(f.Pending())
			f.expectWoken()
			f.editSlice("web", "a", func(slice *discoveryv1.EndpointSlice) { slice.Endpoints = nil })
			f.deliver(f.Pending())
			f.expectWoken("east live")
		})
	}
}

func TestAnotherWritersChangeDuringAWriteWithoutRequeueIsNotLost(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.mustApply(testOrigin, web("a=10.0.0.1")...)
		f.reset()
		end := f.writer.slices.withoutEcho(testOrigin, named(nameOfSlice("web", "a")))
		f.editSlice("web", "a", func(slice *discoveryv1.EndpointSlice) { slice.Endpoints = nil })
		f.expectWoken()
		end()
		f.expectWoken("east live")
	})
}

func TestUpdateSlicesWritesOnlyTheSlicesThatItIsGiven(t *testing.T) {
	withWriter(t, Options{}, "", func(f *fixture) {
		f.mustApply(testOrigin, web("a=10.0.0.1", "b=10.0.0.2")...)
		f.reset()
		update := func(origin meta.Origin, slice string, want bool, calls ...string) {
			f.t.Helper()
			if done, err := f.writer.UpdateSlices(f.t.Context(), origin, web(slice)); done != want || err != nil {
				f.t.Errorf("%s: got %t and %v, want %t", slice, done, err, want)
			}
			f.expectCalls(calls...)
		}
		update(testOrigin, "b=10.0.0.3", true, "update endpointslices web/b")
		update(testOrigin, "c=10.0.0.4", false)
		update(otherOrigin, "b=10.0.0.5", false)
		f.failures = map[string]error{"update endpointslices web/a": errInvalid}
		update(testOrigin, "a=10.0.0.6,10.0.0.7", false, "update endpointslices web/a")
		if got := f.writer.Endpoints(testOrigin.Producer); got != 2 {
			f.t.Errorf("the source has %d endpoints, want 2", got)
		}
	})
}
