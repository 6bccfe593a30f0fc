package chaos

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/test/lab"
)

// This file writes the sources' Services and slices. Those in west are foreign.
// Every write is conditional, so that none can cover up one by the daemon.

type saver[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

// save creates an object, or updates one that an earlier call returned.
func save[T metav1.Object](w *world, client saver[T], obj T) T {
	if obj.GetUID() == "" {
		return lab.Must(client.Create(w.t.Context(), obj, metav1.CreateOptions{}))(w.t)
	}
	return lab.Must(client.Update(w.t.Context(), obj, metav1.UpdateOptions{}))(w.t)
}

func (w *world) saveService(c *cluster, svc *corev1.Service, edits ...lab.ServiceEdit) *corev1.Service {
	for _, edit := range edits {
		edit(svc)
	}
	svc = save(w, c.up().Client.CoreV1().Services(w.ns), svc)
	if c == w.west {
		w.addForeign(svc)
	}
	return svc
}

func (w *world) removeService(c *cluster, svc *corev1.Service) {
	lab.Check(w.t, c.up().Client.CoreV1().Services(w.ns).
		Delete(w.t.Context(), svc.Name, *metav1.NewRVDeletionPrecondition(svc.ResourceVersion)))
	delete(w.foreign, svc.UID)
}

// refill gives a Service's one slice a new endpoint in place of the last. old is
// nil the first time.
func (w *world) refill(
	c *cluster, svc *corev1.Service, old *discoveryv1.EndpointSlice, ready bool,
) *discoveryv1.EndpointSlice {
	return w.refillWith(c, svc, old, ready, w.newAddress())
}

func (w *world) refillWith(
	c *cluster, svc *corev1.Service, old *discoveryv1.EndpointSlice, ready bool, address string,
) *discoveryv1.EndpointSlice {
	slice := lab.Slice(svc, svc.Name, address)
	slice.Endpoints[0].Conditions.Ready = &ready
	if old != nil {
		slice.ObjectMeta = old.ObjectMeta
	}
	slice = save(w, c.up().Client.DiscoveryV1().EndpointSlices(w.ns), slice)
	if c == w.west {
		w.addForeign(slice)
	}
	return slice
}

// local starts the model of a Service whose origin is in west.
func (w *world) local(controller, name string, life int) service {
	return service{Controller: controller, Origin: kube.LocalName + "/" + w.ns + "/" + name, life: life}
}

// undoIf returns a function that sets a part of the model to what it was, if
// that part is in the cluster that gets restored.
func undoIf[T any](restored bool, part *T, was T) func() {
	return func() {
		if restored {
			*part = was
		}
	}
}

// cloneEach copies the items, and has deepen replace what a copy would share.
func cloneEach[T any](items []*T, deepen func(*T)) (clones []*T) {
	for _, item := range items {
		clone := *item
		deepen(&clone)
		clones = append(clones, &clone)
	}
	return clones
}
