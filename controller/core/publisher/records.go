package publisher

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file decides what leaves the cluster. It leaves out all that changes without meaning anything to a
// reader, such as resource versions, so that such a change costs the hub no write.

// serviceRecords puts the slices first, so that no reader sees a new Service without its endpoints.
func serviceRecords(svc *corev1.Service, request *mcs.ServiceExport, list []*discoveryv1.EndpointSlice) []hub.Record {
	records := sliceRecords(list)
	if request != nil {
		export := &mcs.ServiceExport{ObjectMeta: identityOf(request), Spec: request.Spec}
		records = append(records, hub.Record{Export: export})
	}
	published := &corev1.Service{ObjectMeta: identityOf(svc), Spec: svc.Spec}
	published.Labels, published.Annotations = svc.Labels, svc.Annotations
	published.Status.LoadBalancer = svc.Status.LoadBalancer
	return append(records, hub.Record{Service: published})
}

func identityOf(obj metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), CreationTimestamp: obj.GetCreationTimestamp(),
	}
}

// sliceRecords takes slices that the cache has trimmed. Those with ready endpoints come first, so that
// readers see no gap while the endpoints move from one slice to another.
func sliceRecords(list []*discoveryv1.EndpointSlice) []hub.Record {
	var ready, others []hub.Record
	for _, slice := range list {
		published := *slice
		published.ResourceVersion = ""
		if meta.HasReady(slice) {
			ready = append(ready, hub.Record{Slice: &published})
		} else {
			others = append(others, hub.Record{Slice: &published})
		}
	}
	return append(ready, others...)
}

// markerRecord has nothing of a drain's marker but the drain. The drains that it has of other sources apply
// only in this cluster.
func markerRecord(marker *corev1.Service) hub.Record {
	published := &corev1.Service{
		ObjectMeta: identityOf(marker),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, ClusterIP: corev1.ClusterIPNone},
	}
	published.Annotations = map[string]string{meta.AnnotationDrain: marker.Annotations[meta.AnnotationDrain]}
	return hub.Record{Service: published}
}

// nodeRecord takes a Node that the cache has trimmed.
func nodeRecord(node *corev1.Node) hub.Record {
	published := *node
	published.UID, published.ResourceVersion = "", ""
	return hub.Record{Node: &published}
}

// sortForRemoval puts a Service's own record first, so that no reader takes the loss of its slices for
// that of its Pods.
func sortForRemoval(names []string) {
	rank := func(name string) int {
		kind, _ := hub.ParseName(name)
		return slices.Index([]hub.Kind{hub.KindService, hub.KindExport, hub.KindSlice, hub.KindNode}, kind)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}
