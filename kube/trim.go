package kube

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// trimService leaves all that an Update sends back, except on Services that
// are not ours: those are read anew before they are adopted.
func trimService(svc *corev1.Service) {
	svc.Status = corev1.ServiceStatus{}
	if !IsGenerated(svc) {
		delete(svc.Annotations, corev1.LastAppliedConfigAnnotation)
	}
}

// trimSourceSlice leaves what a copy may have. Node names and hints would make
// kube-proxy take a remote endpoint for a near one, and the Pod that a
// reference names is not in the cluster of the copy.
func trimSourceSlice(slice *discoveryv1.EndpointSlice) {
	slice.ObjectMeta = metav1.ObjectMeta{
		Namespace:       slice.Namespace,
		Name:            slice.Name,
		ResourceVersion: slice.ResourceVersion,
		Labels:          map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]},
	}
	for i := range slice.Endpoints {
		e := &slice.Endpoints[i]
		e.NodeName, e.Hints, e.TargetRef, e.DeprecatedTopology = nil, nil, nil, nil
	}
	shareConditions(slice)
}

var sharedTrue, sharedFalse = true, false

// shareConditions saves three allocations for each cached endpoint.
func shareConditions(slice *discoveryv1.EndpointSlice) {
	share := func(b *bool) *bool {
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
		c.Ready, c.Serving, c.Terminating = share(c.Ready), share(c.Serving), share(c.Terminating)
	}
}
