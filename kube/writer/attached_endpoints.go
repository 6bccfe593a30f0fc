package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file keeps the v1 Endpoints object of a user's Service whose endpoints are all ours.

// attachWithEndpoints writes the slices, and then the Endpoints object. Without --write-endpoints that
// object can't be listed, so the slices record that it is ours.
func (r *reconciliation) attachWithEndpoints(ctx context.Context, svc *corev1.Service, want meta.DesiredService) error {
	var dropErr error
	if !r.WriteEndpoints {
		dropErr = r.dropAttachedEndpoints(ctx, svc)
	}
	if r.hasAttachedEndpoints(svc) && (r.WriteEndpoints || dropErr != nil) {
		for i, slice := range want.Slices {
			want.Slices[i].Annotations = labels.Merge(slice.Annotations, labels.Set{meta.AnnotationEndpoints: "true"})
		}
	}
	return errors.Join(dropErr, r.ensureSlices(ctx, svc, want), r.ensureEndpoints(ctx, svc))
}

func (r *reconciliation) hasAttachedEndpoints(svc *corev1.Service) bool {
	if r.endpoints != nil {
		current := r.ownEndpoints(svc)
		return current != nil && r.Owns(r.origin, current)
	}
	return slices.ContainsFunc(r.slicesOf(svc), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Annotations[meta.AnnotationEndpoints] != ""
	})
}

// dropAttachedEndpoints deletes our Endpoints object of a user's Service, which may be nil. If that has a
// selector, Kubernetes takes the object over in place.
func (r *reconciliation) dropAttachedEndpoints(ctx context.Context, svc *corev1.Service) error {
	if svc == nil || len(svc.Spec.Selector) > 0 || !r.hasAttachedEndpoints(svc) {
		return nil
	}
	if current := r.ownEndpoints(svc); current != nil {
		return r.endpoints.Delete(ctx, r.origin, current)
	}
	return kube.IgnoreNotFound(r.deleteEndpointsByName(ctx, svc))
}

// handOverEndpoints says how a person makes an Endpoints object ours, with no moment without one.
func (r *reconciliation) handOverEndpoints(svc *corev1.Service) string {
	return fmt.Sprintf("if nothing else writes them, hand them over with `kubectl -n %s label endpoints %s %s=%s`",
		svc.Namespace, svc.Name, meta.LabelInstance, r.Instance)
}
