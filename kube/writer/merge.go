package writer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// mergeService returns a copy of current, which may be nil. In it every field that we own
// is set as wanted, with the API server's defaults. It changes neither argument.
func (r *reconciliation) mergeService(current *corev1.Service, want meta.DesiredService) *corev1.Service {
	next := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: want.Service.Namespace, Name: want.Service.Name}}
	if current != nil {
		next.ObjectMeta, next.Spec = current.ObjectMeta, current.Spec
	}
	// Old endpoints remain if the Service is adopted or loses its selector, since Kubernetes
	// doesn't remove them.
	inherits := current != nil && (!meta.IsPartlyLabelled(current, r.Instance) || len(current.Spec.Selector) > 0)

	r.mergeMeta(&next.ObjectMeta, want.Service.Labels, want.Service.Annotations)
	setClusterID(&next.ObjectMeta, want.ClusterID)
	next.OwnerReferences = mergeOwners(next.OwnerReferences, want.Service.OwnerReferences...)
	stored := next.Spec
	next.Spec = mergeSpec(stored, want.Service.Spec)
	hideWrongTargetPorts(&next.Spec, stored, want.Slices)
	delete(next.Annotations, meta.AnnotationHeldSince)
	delete(next.Annotations, meta.AnnotationEmptiedSince)
	// Without --write-endpoints we can't list Endpoints, so only this shows that some are left.
	if r.WriteEndpoints && hasOwnSlices(next) {
		next.Annotations[meta.AnnotationEndpoints] = "true"
	} else if next.Annotations[meta.AnnotationEndpoints] != "" {
		delete(next.Annotations, meta.AnnotationEndpoints)
		inherits = true
	}
	if len(next.Spec.Selector) > 0 {
		delete(next.Annotations, meta.AnnotationCleanup)
	} else if inherits {
		next.Annotations[meta.AnnotationCleanup] = "true"
	}
	return next
}

// mergeMeta gives objectMeta new maps with the wanted keys and our ownership labels. Keys
// that we set earlier and no longer want are removed, and those that others added stay.
func (r *reconciliation) mergeMeta(objectMeta *metav1.ObjectMeta, labels, annotations map[string]string) {
	objectMeta.Labels = mergeKeys(objectMeta.Labels, objectMeta.Annotations[meta.AnnotationOwnedLabels], labels)
	objectMeta.Annotations = mergeKeys(objectMeta.Annotations, objectMeta.Annotations[meta.AnnotationOwnedAnnotations],
		annotations)
	listKeys(objectMeta.Annotations, meta.AnnotationOwnedLabels, labels)
	listKeys(objectMeta.Annotations, meta.AnnotationOwnedAnnotations, annotations)

	objectMeta.Labels[meta.LabelManagedBy] = meta.ManagedBy
	objectMeta.Labels[meta.LabelInstance] = r.Instance
	objectMeta.Labels[meta.LabelController] = r.origin.Controller
	objectMeta.Labels[meta.LabelSource] = r.origin.Source
	objectMeta.Annotations[meta.AnnotationOrigin] = r.origin.String()
}

func setClusterID(objectMeta *metav1.ObjectMeta, id string) {
	if id != "" {
		objectMeta.Annotations[meta.AnnotationClusterID] = id
	}
}

func mergeKeys(current map[string]string, owned string, wanted map[string]string) map[string]string {
	merged := make(map[string]string, len(current))
	maps.Copy(merged, current)
	for key := range strings.SplitSeq(owned, ",") {
		delete(merged, key)
	}
	maps.Copy(merged, wanted)
	return merged
}

func listKeys(annotations map[string]string, annotation string, of map[string]string) {
	delete(annotations, annotation)
	if len(of) > 0 {
		annotations[annotation] = strings.Join(slices.Sorted(maps.Keys(of)), ",")
	}
}

// mergeOwners adds the wanted owners. It drops a reference to an earlier object of the
// same name, and to any other controller, since an object can have only one.
func mergeOwners(current []metav1.OwnerReference, wanted ...metav1.OwnerReference) []metav1.OwnerReference {
	for _, want := range wanted {
		if slices.ContainsFunc(current, func(ref metav1.OwnerReference) bool { return ref.UID == want.UID }) {
			continue
		}
		current = append(slices.DeleteFunc(slices.Clone(current), func(ref metav1.OwnerReference) bool {
			return ref.Kind == want.Kind && ref.Name == want.Name ||
				ptr.Deref(ref.Controller, false) && ptr.Deref(want.Controller, false)
		}), want)
	}
	return current
}

// mergeSpec returns the wanted spec with defaults. From current it keeps only what the
// server has allocated.
func mergeSpec(current, want corev1.ServiceSpec) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{
		Type:                     cmp.Or(want.Type, corev1.ServiceTypeClusterIP),
		Selector:                 want.Selector,
		ExternalName:             want.ExternalName,
		SessionAffinity:          cmp.Or(want.SessionAffinity, corev1.ServiceAffinityNone),
		PublishNotReadyAddresses: want.PublishNotReadyAddresses,
		TrafficDistribution:      want.TrafficDistribution,
	}
	for _, port := range want.Ports {
		port.Protocol, port.NodePort = cmp.Or(port.Protocol, corev1.ProtocolTCP), 0
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
		spec.Ports = append(spec.Ports, port)
	}
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		timeout := corev1.DefaultClientIPServiceAffinitySeconds
		if config := want.SessionAffinityConfig; config != nil && config.ClientIP != nil {
			timeout = ptr.Deref(config.ClientIP.TimeoutSeconds, timeout)
		}
		spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{
			ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: &timeout},
		}
	}
	if spec.Type == corev1.ServiceTypeExternalName {
		return spec
	}
	spec.InternalTrafficPolicy = cmp.Or(want.InternalTrafficPolicy, ptr.To(corev1.ServiceInternalTrafficPolicyCluster))
	spec.ClusterIP, spec.ClusterIPs = cmp.Or(current.ClusterIP, want.ClusterIP), current.ClusterIPs
	mergeFamilies(&spec, current, want)
	return spec
}

func mergeFamilies(spec *corev1.ServiceSpec, current, want corev1.ServiceSpec) {
	spec.IPFamilies, spec.IPFamilyPolicy = current.IPFamilies, current.IPFamilyPolicy
	if !choosesFamilies(want) {
		return
	}
	allocated := len(current.IPFamilies) > 0
	policy := corev1.IPFamilyPolicySingleStack
	if len(want.IPFamilies) > 1 {
		policy = corev1.IPFamilyPolicyPreferDualStack
	}
	spec.IPFamilyPolicy = cmp.Or(want.IPFamilyPolicy, &policy)
	switch {
	case allocated && *spec.IPFamilyPolicy == corev1.IPFamilyPolicySingleStack:
		spec.IPFamilies, spec.ClusterIPs = spec.IPFamilies[:1], spec.ClusterIPs[:min(1, len(spec.ClusterIPs))]
	case !allocated && (len(want.IPFamilies) == 1 || want.IPFamilyPolicy != nil):
		// In the other cases the server picks the families, because naming one that it lacks
		// is an error.
		spec.IPFamilies = want.IPFamilies
	}
}

// choosesFamilies reports whether a spec's IPFamilies have any effect. They have none on a
// headless Service without a selector, which always gets both families.
func choosesFamilies(want corev1.ServiceSpec) bool {
	return len(want.IPFamilies) > 0 && (want.ClusterIP != corev1.ClusterIPNone || len(want.Selector) > 0)
}

// needsRecreation reports whether Kubernetes can't make a change in place.
func needsRecreation(current, want *corev1.Service) bool {
	if current.Spec.Type == corev1.ServiceTypeExternalName || want.Spec.Type == corev1.ServiceTypeExternalName {
		return false
	}
	if meta.IsHeadless(current) != meta.IsHeadless(want) {
		return true
	}
	return choosesFamilies(want.Spec) && len(current.Spec.IPFamilies) > 0 &&
		!slices.Contains(want.Spec.IPFamilies, current.Spec.IPFamilies[0])
}

func sameService(a, b *corev1.Service) bool {
	return sameMeta(&a.ObjectMeta, &b.ObjectMeta) && equality.Semantic.DeepEqual(&a.Spec, &b.Spec)
}

func sameMeta(a, b *metav1.ObjectMeta) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		slices.EqualFunc(a.OwnerReferences, b.OwnerReferences,
			func(x, y metav1.OwnerReference) bool { return x.UID == y.UID })
}

// losesTraffic reports whether an update could end traffic that current carries.
// A port's name counts, as it is what ties the port to its endpoints.
func losesTraffic(current, next *corev1.Service) bool {
	if next.Spec.Type == corev1.ServiceTypeExternalName {
		return current.Spec.Type != corev1.ServiceTypeExternalName
	}
	return len(next.Spec.ClusterIPs) < len(current.Spec.ClusterIPs) ||
		slices.ContainsFunc(current.Spec.Ports, func(old corev1.ServicePort) bool {
			return !slices.ContainsFunc(next.Spec.Ports, func(port corev1.ServicePort) bool {
				return port.Name == old.Name && port.Port == old.Port && port.Protocol == old.Protocol
			})
		})
}
