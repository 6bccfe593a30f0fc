package meta

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// IsHeadless reports whether a Service has no ClusterIP on purpose.
func IsHeadless(svc *corev1.Service) bool { return svc.Spec.ClusterIP == corev1.ClusterIPNone }

// ServiceOf returns the Service that a slice belongs to.
func ServiceOf(slice *discoveryv1.EndpointSlice) cache.ObjectName {
	return cache.NewObjectName(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName])
}

// IsNewer reports whether version a comes after b. Any version comes after "".
func IsNewer(a, b string) bool {
	if b == "" {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}

// FindService returns the Service of a name, or nil.
func FindService(list []*corev1.Service, name cache.ObjectName) *corev1.Service {
	for _, svc := range list {
		if cache.MetaObjectToName(svc) == name {
			return svc
		}
	}
	return nil
}

// HeldSince returns when an object's removal was first held back, if it was.
func HeldSince(obj metav1.Object) (time.Time, bool) { return timeIn(obj, AnnotationHeldSince) }

// EmptiedSince returns when a Service began to wait for its source to return, if it does.
func EmptiedSince(svc *corev1.Service) (time.Time, bool) { return timeIn(svc, AnnotationEmptiedSince) }

// IsEmptied reports whether --removal-delay keeps a Service whose source is gone.
func IsEmptied(obj metav1.Object) bool {
	_, emptied := timeIn(obj, AnnotationEmptiedSince)
	return emptied
}

func timeIn(obj metav1.Object, annotation string) (time.Time, bool) {
	since, err := time.Parse(time.RFC3339, obj.GetAnnotations()[annotation])
	return since, err == nil
}

// IsAttached reports whether a slice of ours belongs to a user's Service.
func IsAttached(slice *discoveryv1.EndpointSlice) bool { return slice.Labels[LabelAttached] != "" }

// OwnerReference makes a Service an object's controller. It doesn't block the
// Service's deletion, which would need a further permission.
func OwnerReference(svc *corev1.Service) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: "v1", Kind: "Service", Name: svc.Name, UID: svc.UID, Controller: ptr.To(true),
	}
}
