package chaos

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// service is what a generated Service must look like.
type service struct {
	Controller, Origin string
	Headless           bool
	ExternalName       string
	Selector           map[string]string
	// Labels are those besides the writer's marks.
	Labels map[string]string
	// Ports are written by port, and Endpoints by endpoint.
	Ports, Endpoints []string
	// ImportEndpoints are those of its ServiceImport.
	ImportEndpoints []string
	// Strays are the slices that feed it, though it is not their owner.
	Strays []string
	// Attached is true for a user's Service, of which only our slices are described.
	Attached bool
	// BrokenRules says what is wrong with the Endpoints of a split Service, whose model has only offers.
	BrokenRules []string
	offers      offers
	// inputs are the Services that a split one is made from, and can be no more current than.
	inputs []service
	// fallbacks are the endpoints that kube-proxy uses while none is ready.
	fallbacks []string
	// life changes when the source is made anew, and only then may the ClusterIP.
	life int
}

// sameService compares two values of service, or two maps of them.
var sameService = cmp.Options{
	cmpopts.SortSlices(func(a, b string) bool { return a < b }), cmpopts.EquateEmpty(),
	cmpopts.IgnoreUnexported(service{}),
}

func port(name string, number int32, protocol corev1.Protocol) string {
	return fmt.Sprintf("%s:%d/%s", name, number, protocol)
}

func endpoint(address string, ready bool, port string) string {
	return fmt.Sprintf("%s %s ready=%t", address, port, ready)
}

type identity struct {
	uid       types.UID
	clusterIP string
	claimant  claimant
}

// snapshot is the test's namespace in west.
type snapshot struct {
	services []corev1.Service
	slices   []discoveryv1.EndpointSlice
	// foreign has the present resourceVersion of each foreign object.
	foreign map[types.UID]string
}

func (w *world) look() (snapshot, error) {
	return look(w.t.Context(), w.west.up().Client, w.ns, w.foreign)
}

// look takes for generated all that the test has not declared foreign.
func look(
	ctx context.Context, client kubernetes.Interface, ns string, declared map[types.UID]string,
) (snapshot, error) {
	services, err := client.CoreV1().Services(ns).List(ctx, metav1.ListOptions{})
	if err != nil {
		return snapshot{}, err
	}
	sliceList, err := client.DiscoveryV1().EndpointSlices(ns).List(ctx, metav1.ListOptions{})
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{foreign: map[types.UID]string{}}
	isForeign := func(meta metav1.ObjectMeta) bool {
		_, foreign := declared[meta.UID]
		if foreign {
			s.foreign[meta.UID] = meta.ResourceVersion
		}
		return foreign
	}
	s.services = slices.DeleteFunc(services.Items, func(svc corev1.Service) bool { return isForeign(svc.ObjectMeta) })
	s.slices = slices.DeleteFunc(sliceList.Items, func(slice discoveryv1.EndpointSlice) bool {
		return isForeign(slice.ObjectMeta)
	})
	return s, nil
}

func (s snapshot) matches(want map[cache.ObjectName]service) error {
	if diff := cmp.Diff(want, s.describe(), sameService); diff != "" {
		return fmt.Errorf("-want +got:\n%s", diff)
	}
	return nil
}

// describe also has an entry for a name that has slices and no Service.
func (s snapshot) describe() map[cache.ObjectName]service {
	got, uids := map[cache.ObjectName]service{}, map[cache.ObjectName]types.UID{}
	for _, svc := range s.services {
		name := cache.MetaObjectToName(&svc)
		got[name], uids[name] = describe(&svc), svc.UID
	}
	for _, slice := range s.slices {
		name, imported := meta.ServiceOf(&slice), slice.Labels[mcs.LabelServiceName]
		if imported != "" {
			name = cache.NewObjectName(slice.Namespace, imported+"-global")
		}
		svc, exists := got[name]
		if !exists {
			svc = service{
				Controller: slice.Labels[meta.LabelController], Origin: slice.Annotations[meta.AnnotationOrigin],
			}
		}
		if imported != "" {
			svc.ImportEndpoints = append(svc.ImportEndpoints, endpointsOf(&slice)...)
			got[name] = svc
			continue
		}
		svc.Attached = meta.IsAttached(&slice)
		if owner := metav1.GetControllerOf(&slice); owner == nil ||
			owner.UID != uids[name] && (!svc.Attached || s.foreign[owner.UID] == "") {
			svc.Strays = append(svc.Strays, slice.Name)
		}
		svc.Endpoints = append(svc.Endpoints, endpointsOf(&slice)...)
		svc.fallbacks = append(svc.fallbacks, fallbacksOf(&slice)...)
		got[name] = svc
	}
	return got
}

func describe(svc *corev1.Service) service {
	s := service{
		Controller: svc.Labels[meta.LabelController], Origin: svc.Annotations[meta.AnnotationOrigin],
		Headless:     meta.IsHeadless(svc),
		ExternalName: svc.Spec.ExternalName, Selector: svc.Spec.Selector, Labels: labels.Merge(svc.Labels, nil),
	}
	for _, mark := range []string{
		meta.LabelManagedBy, meta.LabelInstance, meta.LabelController, meta.LabelSource,
		surrogatePrefix + "origin-resource-version",
	} {
		delete(s.Labels, mark)
	}
	for _, p := range svc.Spec.Ports {
		s.Ports = append(s.Ports, port(p.Name, p.Port, p.Protocol))
	}
	return s
}

func endpointsOf(slice *discoveryv1.EndpointSlice) []string {
	var all []string
	for _, e := range slice.Endpoints {
		for _, p := range slice.Ports {
			all = append(all, endpoint(e.Addresses[0], meta.IsReady(e), port(*p.Name, *p.Port, *p.Protocol)))
		}
	}
	return all
}

func fallbacksOf(slice *discoveryv1.EndpointSlice) []string {
	var all []string
	for _, e := range slice.Endpoints {
		if ptr.Deref(e.Conditions.Serving, true) && ptr.Deref(e.Conditions.Terminating, false) {
			for _, p := range slice.Ports {
				all = append(all, e.Addresses[0]+" "+port(*p.Name, *p.Port, *p.Protocol))
			}
		}
	}
	return all
}

// addForeign declares that the daemon must never write an object.
func (w *world) addForeign(obj metav1.Object) { w.foreign[obj.GetUID()] = obj.GetResourceVersion() }

func (w *world) checkForeign(found snapshot) error {
	if diff := cmp.Diff(w.foreign, found.foreign); diff != "" {
		return fmt.Errorf("a foreign object was written (-before +after):\n%s", diff)
	}
	return nil
}

func (w *world) checkIdentities(found snapshot, want map[cache.ObjectName]service) error {
	now := map[cache.ObjectName]identity{}
	for _, svc := range found.services {
		name := cache.MetaObjectToName(&svc)
		now[name] = identity{svc.UID, svc.Spec.ClusterIP, want[name].claimant()}
		if before, lived := w.settled[name]; lived && before.claimant == now[name].claimant {
			if before != now[name] {
				return fmt.Errorf("%s went from %+v to %+v", name, before, now[name])
			}
			if svc.Spec.ClusterIP != "" && !meta.IsHeadless(&svc) {
				w.tally.compared++
			}
		}
	}
	w.settled = now
	return nil
}
