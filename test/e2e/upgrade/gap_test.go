package upgrade

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// watchForGaps starts to watch the Services and slices of shop. The function
// that it returns goes through every change since, and fails the test for each
// that would have changed where traffic goes, however briefly.
func (w *world) watchForGaps() (check func()) {
	t, ctx := w.t, w.t.Context()
	serviceClient := w.west.Client.CoreV1().Services(shop)
	sliceClient := w.west.Client.DiscoveryV1().EndpointSlices(shop)
	serviceList := lab.Must(serviceClient.List(ctx, metav1.ListOptions{}))(t)
	sliceList := lab.Must(sliceClient.List(ctx, metav1.ListOptions{}))(t)
	serviceWatch := lab.Must(serviceClient.Watch(ctx, metav1.ListOptions{
		ResourceVersion: serviceList.ResourceVersion,
	}))(t)
	sliceWatch := lab.Must(sliceClient.Watch(ctx, metav1.ListOptions{ResourceVersion: sliceList.ResourceVersion}))(t)
	services, endpointSlices := map[string]string{}, map[string]*discoveryv1.EndpointSlice{}
	for i, service := range serviceList.Items {
		services[service.Name] = routing(&serviceList.Items[i])
	}
	for i, slice := range sliceList.Items {
		endpointSlices[slice.Name] = &sliceList.Items[i]
	}
	before := backends(endpointSlices)

	return func() {
		// A watch has shown every earlier change once it shows this marker.
		marker := w.west.CreateService(shop, lab.UniqueName("marker"), lab.Headless)
		w.west.SetAddresses(marker)
		replay := func(watcher watch.Interface, inspect func(watch.Event)) {
			defer watcher.Stop()
			for event := range watcher.ResultChan() {
				if lab.Must(apimeta.Accessor(event.Object))(t).GetName() == marker.Name {
					return
				}
				inspect(event)
			}
			t.Fatal("a watch ended early, so a gap may have gone unseen")
		}
		replay(serviceWatch, func(event watch.Event) {
			if service := event.Object.(*corev1.Service); event.Type != watch.Modified ||
				routing(service) != services[service.Name] {
				t.Errorf("Service %s was %s:\nfrom %s\nto   %s",
					service.Name, event.Type, services[service.Name], routing(service))
			}
		})
		replay(sliceWatch, func(event watch.Event) {
			slice := event.Object.(*discoveryv1.EndpointSlice)
			endpointSlices[slice.Name] = slice
			if event.Type == watch.Deleted {
				delete(endpointSlices, slice.Name)
			}
			if now := backends(endpointSlices); !now.Equal(before) {
				t.Errorf("after slice %s was %s, %q are lost and %q are new",
					slice.Name, event.Type, sets.List(before.Difference(now)), sets.List(now.Difference(before)))
			}
		})
		w.west.DeleteService(shop, marker.Name)
		w.west.DeleteSlice(shop, marker.Name)
	}
}

func routing(s *corev1.Service) string {
	text := fmt.Sprint(s.UID, " ", s.Spec.Type, s.Spec.ClusterIPs, s.Spec.ExternalName, s.Spec.Selector,
		s.Annotations["svcbridge.io/held-since"])
	for _, port := range s.Spec.Ports {
		text += fmt.Sprintf(" %s:%d/%s>%s", port.Name, port.Port, port.Protocol, &port.TargetPort)
	}
	return text
}

// backends lists the ready endpoints of all Services and ServiceImports, once for each port.
func backends(all map[string]*discoveryv1.EndpointSlice) sets.Set[string] {
	found := sets.New[string]()
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if !ptr.Deref(endpoint.Conditions.Ready, true) {
				continue
			}
			for _, port := range slice.Ports {
				for _, owner := range ownersOf(slice) {
					found.Insert(fmt.Sprintf("%s:%s %s %v:%d", owner, ptr.Deref(port.Name, ""),
						ptr.Deref(endpoint.Hostname, ""), endpoint.Addresses, ptr.Deref(port.Port, 0)))
				}
			}
		}
	}
	return found
}

// ownersOf returns what a slice gives endpoints to. No Service has a dot in its name.
func ownersOf(slice *discoveryv1.EndpointSlice) (owners []string) {
	if service := slice.Labels[discoveryv1.LabelServiceName]; !strings.Contains(service, ".") {
		owners = append(owners, "Service "+service)
	}
	if imported := slice.Labels[mcs.LabelServiceName]; imported != "" {
		owners = append(owners, "ServiceImport "+imported)
	}
	return owners
}
