package informers

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// trimService keeps every field of our own Services that an Update sends back. Other
// Services also lose kubectl's last-applied annotation, so the writer reads them again
// before it adopts them.
func trimService(svc *corev1.Service) {
	if meta.IsGenerated(svc) {
		svc.Status = corev1.ServiceStatus{}
	} else {
		svc.Status.Conditions = nil
		delete(svc.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	compactMeta(&svc.ObjectMeta)
}

// trimSourceSlice leaves what a copy may have. Node names and hints would make
// kube-proxy take a remote endpoint for a near one. The Pod that a reference names
// is not in the cluster of the copy, so it stays only for CoreDNS, with PodNames.
func trimSourceSlice(slice *discoveryv1.EndpointSlice, opts ClusterOptions) {
	sourceCluster := slice.Labels[meta.LabelSourceCluster]
	slice.ObjectMeta = metav1.ObjectMeta{
		Namespace:       slice.Namespace,
		Name:            slice.Name,
		ResourceVersion: slice.ResourceVersion,
		Labels: map[string]string{
			discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName],
			discoveryv1.LabelManagedBy:   slice.Labels[discoveryv1.LabelManagedBy],
		},
	}
	if sourceCluster != "" {
		slice.Labels[meta.LabelSourceCluster] = sourceCluster
	}
	for i := range slice.Endpoints {
		e := &slice.Endpoints[i]
		pod := e.TargetRef
		e.Hints, e.TargetRef, e.DeprecatedTopology = nil, nil, nil
		if !opts.NodeNames {
			e.NodeName = nil
		}
		if opts.PodNames && pod != nil && pod.Kind == "Pod" {
			e.TargetRef = &corev1.ObjectReference{Kind: pod.Kind, Namespace: pod.Namespace, Name: pod.Name}
		}
	}
}

// trimDetailedSlice leaves what describes a slice's endpoints outside the cluster.
func trimDetailedSlice(slice *discoveryv1.EndpointSlice) {
	kept := map[string]string{}
	for _, key := range []string{discoveryv1.LabelServiceName, discoveryv1.LabelManagedBy, meta.LabelController} {
		kept[key] = slice.Labels[key]
	}
	slice.ObjectMeta = metav1.ObjectMeta{Namespace: slice.Namespace, Name: slice.Name, ResourceVersion: slice.ResourceVersion, Labels: kept}
	for i := range slice.Endpoints {
		e := &slice.Endpoints[i]
		if e.Hints, e.DeprecatedTopology = nil, nil; e.TargetRef != nil {
			e.TargetRef = &corev1.ObjectReference{Kind: e.TargetRef.Kind, Name: e.TargetRef.Name}
		}
	}
}

// compactMeta lets objects share the keys and values that most of them have.
func compactMeta(objectMeta *metav1.ObjectMeta) {
	objectMeta.Namespace = intern(objectMeta.Namespace)
	objectMeta.Labels, objectMeta.Annotations = internAll(objectMeta.Labels), internAll(objectMeta.Annotations)
}

func internAll(from map[string]string) map[string]string {
	if len(from) == 0 {
		return nil
	}
	to := make(map[string]string, len(from))
	for key, value := range from {
		// These two values differ on nearly every object, so interning them saves nothing.
		if key != meta.AnnotationOrigin && key != discoveryv1.LabelServiceName {
			value = intern(value)
		}
		to[intern(key)] = value
	}
	return to
}

func intern(s string) string { return unique.Make(s).Value() }

var sharedTrue, sharedFalse = true, false

// CompactSlice makes a slice use less memory without changing any value. It drops the
// spare capacity that decoding leaves, and saves three allocations for each endpoint.
func CompactSlice(slice *discoveryv1.EndpointSlice) {
	compactMeta(&slice.ObjectMeta)
	slice.Endpoints = slices.Clone(slice.Endpoints)
	shared := func(b *bool) *bool {
		switch {
		case b == nil:
			return nil
		case *b:
			return &sharedTrue
		default:
			return &sharedFalse
		}
	}
	for i := range slice.Endpoints {
		c := &slice.Endpoints[i].Conditions
		c.Ready, c.Serving, c.Terminating = shared(c.Ready), shared(c.Serving), shared(c.Terminating)
	}
}

// packedSlice is a source's slice in its protobuf form, which takes a fraction
// of the memory and has no pointers for the collector to follow.
type packedSlice struct {
	name, version string
	data          []byte
}

func pack(slice *discoveryv1.EndpointSlice) packedSlice {
	data, err := slice.Marshal()
	utilruntime.Must(err) // Marshalling an EndpointSlice can't fail.
	return packedSlice{slice.Name, slice.ResourceVersion, data}
}

func (p packedSlice) unpack() *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{}
	utilruntime.Must(slice.Unmarshal(p.data)) // The data came from pack, so it is valid.
	return slice
}
