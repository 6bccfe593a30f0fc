package informers

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file lets cached objects share the values that many of them have. It changes no value.

// recent has the last value for each of some hashes, and so never grows.
type recent[T any] [256]atomic.Pointer[T]

// share returns an earlier value that equals value, or else value.
func (r *recent[T]) share(hash uint64, value T, equal func(a, b T) bool) T {
	slot := &r[hash%uint64(len(r))]
	if earlier := slot.Load(); earlier != nil && equal(*earlier, value) {
		return *earlier
	}
	slot.Store(new(value))
	return value
}

var (
	seed               = maphash.MakeSeed()
	recentStrings      recent[string]
	recentMaps         recent[map[string]string]
	recentServicePorts recent[[]corev1.ServicePort]
	recentSlicePorts   recent[[]discoveryv1.EndpointPort]
)

func shareString[S ~string](s S) S {
	return S(recentStrings.share(maphash.String(seed, string(s)), string(s), func(a, b string) bool { return a == b }))
}

func shareMap(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	var hash uint64
	common := true
	for key, value := range m {
		// These two values differ on nearly every object.
		if key == meta.AnnotationOrigin || key == discoveryv1.LabelServiceName {
			common = false
		} else {
			value = shareString(value)
		}
		m[shareString(key)] = value
		hash += maphash.Comparable(seed, [2]string{key, value})
	}
	if !common {
		return m
	}
	return recentMaps.share(hash, m, maps.Equal)
}

func compactMeta(objectMeta *metav1.ObjectMeta) {
	objectMeta.Namespace = shareString(objectMeta.Namespace)
	objectMeta.Labels, objectMeta.Annotations = shareMap(objectMeta.Labels), shareMap(objectMeta.Annotations)
	for i := range objectMeta.OwnerReferences {
		owner := &objectMeta.OwnerReferences[i]
		owner.APIVersion = shareString(owner.APIVersion)
		owner.Kind = shareString(owner.Kind)
		owner.Controller = shareBool(owner.Controller)
	}
}

func compactService(svc *corev1.Service) {
	compactMeta(&svc.ObjectMeta)
	spec := &svc.Spec
	spec.Type, spec.SessionAffinity = shareString(spec.Type), shareString(spec.SessionAffinity)
	for i, family := range spec.IPFamilies {
		spec.IPFamilies[i] = shareString(family)
	}
	if len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] == spec.ClusterIP {
		spec.ClusterIP = spec.ClusterIPs[0]
	}
	if len(spec.Ports) > 0 {
		spec.Ports = recentServicePorts.share(maphash.Comparable(seed, spec.Ports[0].Port), spec.Ports,
			func(a, b []corev1.ServicePort) bool {
				return slices.EqualFunc(a, b, func(x, y corev1.ServicePort) bool {
					same := ptr.Equal(x.AppProtocol, y.AppProtocol)
					x.AppProtocol = y.AppProtocol
					return same && x == y
				})
			})
	}
}

// CompactSlice makes a slice that was just decoded use less memory. It also drops the spare
// capacity that decoding leaves.
func CompactSlice(slice *discoveryv1.EndpointSlice) {
	compactMeta(&slice.ObjectMeta)
	slice.AddressType, slice.Endpoints = shareString(slice.AddressType), slices.Clone(slice.Endpoints)
	for i := range slice.Endpoints {
		c := &slice.Endpoints[i].Conditions
		c.Ready, c.Serving, c.Terminating = shareBool(c.Ready), shareBool(c.Serving), shareBool(c.Terminating)
	}
	if len(slice.Ports) > 0 {
		slice.Ports = recentSlicePorts.share(maphash.Comparable(seed, ptr.Deref(slice.Ports[0].Port, 0)), slice.Ports,
			meta.SamePorts)
	}
}

var sharedTrue, sharedFalse = true, false

func shareBool(b *bool) *bool {
	switch {
	case b == nil:
		return nil
	case *b:
		return &sharedTrue
	}
	return &sharedFalse
}
