package writer

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// leftoverSlices selects the slices that nobody maintains once a Service is
// ours and has no selector. Those that Kubernetes derives from an Endpoints
// object go with that object.
const leftoverSlices = discoveryv1.LabelManagedBy + " in (endpointslice-controller.k8s.io,semaphore-service-mirror)"

// cleanupRetry gives Kubernetes' controllers the time to notice that a selector
// is gone. Until then they put back what we delete.
const cleanupRetry = time.Second

// EndpointsWarning is what an adoption without --write-endpoints says.
const EndpointsWarning = "the old tool's v1 Endpoints objects are deleted, and only EndpointSlices replace them; " +
	"if kube-dns, a ServiceMonitor or an older ingress controller reads them, add --write-endpoints"

const mirroringController = "endpointslicemirroring-controller.k8s.io"

// IsFromEndpoints reports whether Kubernetes has derived a slice from an Endpoints object.
func IsFromEndpoints(slice *discoveryv1.EndpointSlice) bool {
	return slice.Labels[discoveryv1.LabelManagedBy] == mirroringController
}

// watchOldSlices follows the slices that an old tool causes. A Service that stayed
// ours while that tool ran again shows no other sign of them.
func (w *Writer) watchOldSlices(local *informers.Cluster) {
	selector, err := labels.Parse(discoveryv1.LabelManagedBy + " in (" + mirroringController +
		",semaphore-service-mirror)")
	utilruntime.Must(err)
	informer := informers.Inform(local, "endpointslices", w.client.DiscoveryV1().EndpointSlices,
		informers.Options[*discoveryv1.EndpointSlice]{
			Selector: selector,
			Trim:     func(slice *discoveryv1.EndpointSlice) { slice.Endpoints, slice.Ports = nil, nil },
		})
	services := func(slice *discoveryv1.EndpointSlice) []string {
		if slice == nil || !selector.Matches(labels.Set(slice.Labels)) {
			return nil
		}
		return []string{meta.ServiceOf(slice).String()}
	}
	w.oldSlices = informer.Index(services)
	informer.OnChange(func(change informers.Change[*discoveryv1.EndpointSlice]) {
		for _, slice := range []*discoveryv1.EndpointSlice{change.Old, change.New} {
			if services(slice) == nil {
				continue
			}
			if _, origin := w.services.withOrigin(meta.ServiceOf(slice)); origin != nil {
				w.changed(*origin, true)
			}
		}
	})
}

// HasOldEndpoints reports whether a Service has slices from an old tool or from an Endpoints object.
func (w *Writer) HasOldEndpoints(svc *corev1.Service) bool {
	return len(w.oldSlices(cache.MetaObjectToName(svc).String())) > 0
}

// removeOldEndpoints removes the endpoints that a Service had before it was adopted
// or lost its selector. The annotation that asks for this goes only when nothing is
// left, so that a crash in between loses nothing.
func (r *reconciliation) removeOldEndpoints(ctx context.Context, svc *corev1.Service) error {
	annotated := svc.Annotations[meta.AnnotationCleanup] != ""
	switch {
	case len(svc.Spec.Selector) > 0: // Kubernetes would put back whatever we delete.
		return nil
	case !annotated && !r.HasOldEndpoints(svc):
		return nil
	case !annotated && !r.Adopt:
		r.report(
			meta.Problemf(meta.ReasonOldEndpoints,
				"Service %s also gets endpoints from an Endpoints object or an old tool's slices, which may be dead",
				cache.MetaObjectToName(svc)).
				WithFix("stop what writes them, and run with --adopt"))
		return nil
	case !r.isTrusted(Routine):
		return nil
	}
	name := cache.MetaObjectToName(svc)
	sliceClient := r.client.DiscoveryV1().EndpointSlices(svc.Namespace)
	read, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	leftovers, err := sliceClient.List(read, metav1.ListOptions{
		LabelSelector: leftoverSlices + "," + discoveryv1.LabelServiceName + "=" + svc.Name,
	})
	if err != nil {
		return fmt.Errorf("list the earlier slices of %s: %w", name, err)
	}
	for i := range leftovers.Items {
		if err := r.slices.Delete(ctx, r.origin, &leftovers.Items[i]); err != nil {
			return err
		}
	}
	deleted, err := r.deleteOldEndpoints(ctx, svc)
	if err != nil || r.DryRun || !annotated {
		return err
	}
	// A selector that lasted only a moment may get its first slice after this list.
	_, hadSelector := r.lostSelector.Get(svc.UID)
	if deleted || len(leftovers.Items) > 0 || hadSelector {
		r.retryAt(time.Now().Add(cleanupRetry))
		return nil
	}
	clean := svc.DeepCopy()
	delete(clean.Annotations, meta.AnnotationCleanup)
	_, err = r.services.Save(ctx, r.origin, clean)
	return err
}

// deleteOldEndpoints deletes a Service's Endpoints object unless that is ours, and
// then the slices that Kubernetes has derived from it. It reports whether it found any.
func (r *reconciliation) deleteOldEndpoints(ctx context.Context, svc *corev1.Service) (found bool, _ error) {
	name := cache.MetaObjectToName(svc)
	derived := slices.DeleteFunc(r.oldSlices(name.String()), func(slice *discoveryv1.EndpointSlice) bool {
		return !IsFromEndpoints(slice)
	})
	if r.ownEndpoints(svc) == nil {
		err := r.deleteEndpointsByName(ctx, svc)
		if kube.IgnoreNotFound(err) != nil {
			return false, err
		}
		found = err == nil
		if found && r.Adopt && !r.WriteEndpoints && (!r.DryRun || len(derived) > 0) {
			r.warnOfEndpoints.Do(func() { klog.InfoS("Warning: " + EndpointsWarning) })
		}
	}
	for _, slice := range derived {
		if err := r.slices.Delete(ctx, r.origin, slice); err != nil {
			return true, err
		}
	}
	return found || len(derived) > 0, nil
}

// deleteEndpointsByName needs no permission to read the object.
func (r *reconciliation) deleteEndpointsByName(ctx context.Context, svc *corev1.Service) error {
	write := Write{
		Controller: r.origin.Controller, Verb: "delete", Resource: "endpoints", Name: cache.MetaObjectToName(svc),
	}
	return r.Do(ctx, write, func(ctx context.Context) error {
		return r.client.CoreV1().Endpoints(svc.Namespace).Delete(ctx, svc.Name, metav1.DeleteOptions{})
	})
}
