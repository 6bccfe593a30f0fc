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

// mergeService returns current, which may be nil, with every field that we own
// set as wanted and defaulted as the API server would. It changes neither.
func (p *reconciliation) mergeService(current *corev1.Service, want meta.DesiredService) *corev1.Service {
	next := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: want.Service.Namespace, Name: want.Service.Name}}
	if current != nil {
		next.ObjectMeta, next.Spec = current.ObjectMeta, current.Spec
	}
	// Kubernetes leaves its endpoints behind when a selector goes.
	inherits := current != nil && (!meta.IsPartlyLabelled(current, p.Instance) || len(current.Spec.Selector) > 0)

	p.mergeMeta(&next.ObjectMeta, want.Service.Labels, want.Service.Annotations)
	setClusterID(&next.ObjectMeta, want.ClusterID)
	next.OwnerReferences = mergeOwners(next.OwnerReferences, want.Service.OwnerReferences...)
	next.Spec = mergeSpec(next.Spec, want.Service.Spec)
	delete(next.Annotations, meta.AnnotationHeldSince)
	if len(next.Spec.Selector) > 0 {
		delete(next.Annotations, meta.AnnotationCleanup)
	} else if inherits {
		next.Annotations[meta.AnnotationCleanup] = "true"
	}
	return next
}

// mergeMeta gives meta new maps with the wanted keys and our marks. Keys that
// we set earlier go; those that others added stay.
func (p *reconciliation) mergeMeta(objectMeta *metav1.ObjectMeta, labels, annotations map[string]string) {
	objectMeta.Labels = mergeKeys(objectMeta.Labels, objectMeta.Annotations[meta.AnnotationOwnedLabels], labels)
	objectMeta.Annotations = mergeKeys(objectMeta.Annotations, objectMeta.Annotations[meta.AnnotationOwnedAnnotations], annotations)
	listKeys(objectMeta.Annotations, meta.AnnotationOwnedLabels, labels)
	listKeys(objectMeta.Annotations, meta.AnnotationOwnedAnnotations, annotations)

	objectMeta.Labels[meta.LabelManagedBy] = meta.ManagedBy
	objectMeta.Labels[meta.LabelInstance] = p.Instance
	objectMeta.Labels[meta.LabelController] = p.origin.Controller
	objectMeta.Labels[meta.LabelSource] = p.origin.Source
	objectMeta.Annotations[meta.AnnotationOrigin] = p.origin.String()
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

// mergeOwners replaces references to an earlier object of the same name, and
// any rival controller, since an object can have only one.
func mergeOwners(current []metav1.OwnerReference, wanted ...metav1.OwnerReference) []metav1.OwnerReference {
	for _, want := range wanted {
		if slices.ContainsFunc(current, func(ref metav1.OwnerReference) bool { return ref.UID == want.UID }) {
			continue
		}
		current = append(slices.DeleteFunc(slices.Clone(current), func(ref metav1.OwnerReference) bool {
			return ref.Kind == want.Kind && ref.Name == want.Name || ptr.Deref(ref.Controller, false) && ptr.Deref(want.Controller, false)
		}), want)
	}
	return current
}

// mergeSpec keeps of current only what the server has allocated.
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
		spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: &timeout}}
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
		// Otherwise the server picks: naming a family that it lacks is an error.
		spec.IPFamilies = want.IPFamilies
	}
}

// choosesFamilies is false for a headless Service without a selector, which
// the server gives both families whatever the cluster has.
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
		slices.EqualFunc(a.OwnerReferences, b.OwnerReferences, func(x, y metav1.OwnerReference) bool { return x.UID == y.UID })
}

// losesTraffic reports whether an update could end traffic that current carries.
// A port's name counts, as it is what ties the port to its endpoints.
func losesTraffic(current, next *corev1.Service) bool {
	if next.Spec.Type == corev1.ServiceTypeExternalName {
		return current.Spec.Type != corev1.ServiceTypeExternalName
	}
	return len(next.Spec.ClusterIPs) < len(current.Spec.ClusterIPs) || slices.ContainsFunc(current.Spec.Ports, func(old corev1.ServicePort) bool {
		return !slices.ContainsFunc(next.Spec.Ports, func(port corev1.ServicePort) bool {
			return port.Name == old.Name && port.Port == old.Port && port.Protocol == old.Protocol
		})
	})
}
