package writer

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// leftoverSlices selects the slices that nobody maintains once a Service is
// ours and has no selector. Those that Kubernetes derives from an Endpoints
// object go with that object.
const leftoverSlices = discoveryv1.LabelManagedBy + " in (endpointslice-controller.k8s.io,semaphore-service-mirror)"

// cleanupRetry gives Kubernetes' controllers the time to notice that a selector
// is gone. Until then they put back what we delete.
const cleanupRetry = time.Second

// removeOldEndpoints removes the endpoints that a Service had before it was adopted or
// lost its selector. The annotation that asks for this is removed last, so the cleanup
// resumes after a crash.
func (r *reconciliation) removeOldEndpoints(ctx context.Context, svc *corev1.Service) error {
	// While a selector stays, Kubernetes would put back whatever we delete.
	if svc.Annotations[meta.AnnotationCleanup] == "" || len(svc.Spec.Selector) > 0 || !r.isTrusted(Routine) {
		return nil
	}
	name := cache.MetaObjectToName(svc)
	sliceClient := r.client.DiscoveryV1().EndpointSlices(svc.Namespace)
	read, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	leftovers, err := sliceClient.List(read, metav1.ListOptions{LabelSelector: leftoverSlices + "," + discoveryv1.LabelServiceName + "=" + svc.Name})
	if err != nil {
		return fmt.Errorf("list the earlier slices of %s: %w", name, err)
	}
	for i := range leftovers.Items {
		if err := r.slices.Delete(ctx, r.origin, &leftovers.Items[i]); err != nil {
			return err
		}
	}
	err = r.Do(ctx, Write{Controller: r.origin.Controller, Verb: "delete", Resource: "endpoints", Name: name}, func(ctx context.Context) error {
		return r.client.CoreV1().Endpoints(svc.Namespace).Delete(ctx, svc.Name, metav1.DeleteOptions{})
	})
	switch {
	case r.DryRun:
		return nil
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil || len(leftovers.Items) > 0:
		r.retryAt(time.Now().Add(cleanupRetry))
		return nil
	}
	cleaned := svc.DeepCopy()
	delete(cleaned.Annotations, meta.AnnotationCleanup)
	_, err = r.services.Save(ctx, r.origin, cleaned)
	return err
}
