package writer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// endpointsObject is the API that --write-endpoints serves.
type endpointsObject = corev1.Endpoints //nolint:staticcheck // It is deprecated, and its readers remain.

type endpointSubset = corev1.EndpointSubset //nolint:staticcheck // It is part of that API.

// maxEndpointsAddresses is where Kubernetes cuts its own Endpoints objects.
const maxEndpointsAddresses = 1000

func (w *Writer) watchEndpoints(local *informers.Cluster) {
	// The Endpoints that Kubernetes makes from a selector inherit our other labels, but not this one.
	ours := labels.SelectorFromSet(labels.Set{meta.LabelInstance: w.Instance, discoveryv1.LabelSkipMirror: "true"})
	informer := informers.Inform(local, "endpoints", w.client.CoreV1().Endpoints,
		informers.Options[*endpointsObject]{Selector: ours})
	w.endpoints = NewMutationCache(w, informer, w.client.CoreV1().Endpoints,
		func(informers.Change[*endpointsObject]) {})
}

// ownEndpoints returns our Endpoints object for a Service, or nil.
func (r *reconciliation) ownEndpoints(svc *corev1.Service) *endpointsObject {
	if r.endpoints == nil {
		return nil
	}
	if current, origin := r.endpoints.withOrigin(cache.MetaObjectToName(svc)); origin != nil {
		return current
	}
	return nil
}

// ensureEndpoints makes a Service's Endpoints object say what our slices say now.
// It needs no rules of trust, since the slices have been through them. The API
// server deletes the object with its Service.
func (r *reconciliation) ensureEndpoints(ctx context.Context, svc *corev1.Service) error {
	if r.endpoints == nil {
		return nil
	}
	name, current := cache.MetaObjectToName(svc), r.ownEndpoints(svc)
	own := slices.DeleteFunc(r.slices.of(r.origin), func(slice *discoveryv1.EndpointSlice) bool {
		return parentOf(slice) != name
	})
	if len(own) == 0 || len(svc.Spec.Selector) > 0 {
		if current == nil {
			return nil
		}
		return r.endpoints.Delete(ctx, r.origin, current)
	}
	err := r.writeEndpoints(ctx, svc, current, own)
	if !apierrors.IsAlreadyExists(err) {
		return r.unlessRejected(err)
	}
	// The informer sees neither an old tool's object nor one of ours that has lost a label.
	if current, err = r.endpoints.Read(ctx, name); err != nil {
		return fmt.Errorf("read the Endpoints %s: %w", name, err)
	}
	adopts := meta.IsGenerated(svc) && (r.Adopt || svc.Annotations[meta.AnnotationCleanup] != "")
	if !adopts && !meta.IsPartlyLabelled(current, r.Instance) && !metav1.IsControlledBy(current, svc) {
		fix := "delete them, or run with --adopt"
		if !meta.IsGenerated(svc) {
			fix = r.handOverEndpoints(svc)
		}
		r.report(meta.Problemf(meta.ReasonNameConflict,
			"Endpoints %s already exist and were not made by this installation", name).
			WithFix("%s", fix))
		r.retrySoon(svc)
		return nil
	}
	return r.unlessRejected(r.writeEndpoints(ctx, svc, current, own))
}

func (r *reconciliation) writeEndpoints(
	ctx context.Context, svc *corev1.Service, current *endpointsObject, own []*discoveryv1.EndpointSlice,
) error {
	next := r.mergeEndpoints(current, svc, own)
	if current != nil && sameEndpoints(current, next) {
		return nil
	}
	key, content := objectKey{"endpoints", cache.MetaObjectToName(svc)}, fingerprint(r.mergeEndpoints(nil, svc, own))
	if !r.mayWrite(key, content) {
		return nil
	}
	saved, err := r.endpoints.Save(ctx, r.origin, next)
	if err == nil {
		r.noteWrite(key, content, sameEndpoints(saved, r.mergeEndpoints(saved, svc, own)))
	}
	return err
}

func sameEndpoints(a, b *endpointsObject) bool {
	return sameMeta(&a.ObjectMeta, &b.ObjectMeta) && equality.Semantic.DeepEqual(a.Subsets, b.Subsets)
}

// mergeEndpoints copies the Service's labels, as Kubernetes does, because some
// readers select Endpoints by them.
func (r *reconciliation) mergeEndpoints(
	current *endpointsObject, svc *corev1.Service, own []*discoveryv1.EndpointSlice,
) *endpointsObject {
	next := &endpointsObject{ObjectMeta: metav1.ObjectMeta{Namespace: svc.Namespace, Name: svc.Name}}
	if current != nil {
		next.ObjectMeta = current.ObjectMeta
	}
	// Without this label, Kubernetes would make a second set of slices from the object.
	wanted := labels.Merge(svc.Labels, labels.Set{discoveryv1.LabelSkipMirror: "true"})
	annotations := map[string]string{}
	if meta.IsHeadless(svc) {
		wanted[corev1.IsHeadlessService] = ""
	}
	if !meta.IsGenerated(svc) {
		wanted[meta.LabelAttached] = "true"
	}
	var truncated bool
	next.Subsets, truncated = subsetsOf(svc, own)
	if truncated {
		annotations[corev1.EndpointsOverCapacity] = "truncated"
	}
	r.mergeMeta(&next.ObjectMeta, wanted, annotations)
	next.OwnerReferences = mergeOwners(next.OwnerReferences, meta.OwnerReference(svc))
	return next
}

// subsetsOf returns one subset for each set of ports, in a stable order. Ready
// addresses come first if not all fit.
func subsetsOf(svc *corev1.Service, own []*discoveryv1.EndpointSlice) (subsets []endpointSubset, truncated bool) {
	type key struct{ ports, ip string }
	endpoints, ports := map[key]discoveryv1.Endpoint{}, map[string][]corev1.EndpointPort{}
	for _, slice := range ofPrimaryFamily(svc, own) {
		id, list := portsOf(slice)
		ports[id] = list
		if len(list) == 0 && len(svc.Spec.Ports) > 0 {
			continue
		}
		for _, e := range slice.Endpoints {
			k := key{id, e.Addresses[0]}
			if _, known := endpoints[k]; meta.IsReady(e) || !known && !ptr.Deref(e.Conditions.Terminating, false) {
				endpoints[k] = e
			}
		}
	}
	notReady := func(k key) string { return fmt.Sprint(!meta.IsReady(endpoints[k])) }
	keys := slices.SortedFunc(maps.Keys(endpoints), func(a, b key) int {
		return cmp.Or(strings.Compare(notReady(a), notReady(b)), strings.Compare(a.ports, b.ports),
			strings.Compare(a.ip, b.ip))
	})
	index := map[string]int{}
	for _, k := range keys[:min(len(keys), maxEndpointsAddresses)] {
		if _, begun := index[k.ports]; !begun {
			index[k.ports], subsets = len(subsets), append(subsets, endpointSubset{Ports: ports[k.ports]})
		}
		e, subset := endpoints[k], &subsets[index[k.ports]]
		address := corev1.EndpointAddress{IP: k.ip, Hostname: ptr.Deref(e.Hostname, ""), TargetRef: e.TargetRef}
		if meta.IsReady(e) {
			subset.Addresses = append(subset.Addresses, address)
		} else {
			subset.NotReadyAddresses = append(subset.NotReadyAddresses, address)
		}
	}
	return subsets, len(keys) > maxEndpointsAddresses
}

// ofPrimaryFamily returns the slices of the one family that the old API has. A
// headless Service claims both, so it is the first that has a slice.
func ofPrimaryFamily(svc *corev1.Service, own []*discoveryv1.EndpointSlice) (found []*discoveryv1.EndpointSlice) {
	for _, family := range svc.Spec.IPFamilies {
		for _, slice := range own {
			if slice.AddressType == discoveryv1.AddressType(family) {
				found = append(found, slice)
			}
		}
		if len(found) > 0 || !meta.IsHeadless(svc) {
			break
		}
	}
	slices.SortFunc(found, func(a, b *discoveryv1.EndpointSlice) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// portsOf returns a slice's ports, and a text that is the same for equal ones.
func portsOf(slice *discoveryv1.EndpointSlice) (id string, ports []corev1.EndpointPort) {
	for _, port := range slice.Ports {
		if port.Port != nil {
			ports = append(ports, corev1.EndpointPort{
				Name: ptr.Deref(port.Name, ""), Port: *port.Port,
				Protocol: ptr.Deref(port.Protocol, corev1.ProtocolTCP), AppProtocol: port.AppProtocol,
			})
		}
	}
	slices.SortFunc(ports, func(a, b corev1.EndpointPort) int { return strings.Compare(a.Name, b.Name) })
	for _, port := range ports {
		id += port.String()
	}
	return id, ports
}
