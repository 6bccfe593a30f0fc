package explain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func (c *Cluster) slicesOf(ctx context.Context, svc *corev1.Service) (found []*discoveryv1.EndpointSlice, _ error) {
	list, err := c.Client.DiscoveryV1().EndpointSlices(svc.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + svc.Name})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		found = append(found, &list.Items[i])
	}
	return found, nil
}

// checkSources looks at the endpoints of the Service in each cluster. One cluster without a ready Pod
// breaks the route only if the others have none either.
func (r *route) checkSources(ctx context.Context, from []*Cluster) {
	someReady, empty := false, map[*Cluster]string{}
	for _, c := range from {
		svc := c.service(r.Service.Name)
		if svc == nil || svc.Spec.Type == corev1.ServiceTypeExternalName {
			continue
		}
		list, err := c.slicesOf(ctx, svc)
		list = slices.DeleteFunc(list, func(slice *discoveryv1.EndpointSlice) bool {
			return !meta.IsGenerated(svc) && !r.Settings.NotImported(labels.Everything()).Matches(labels.Set(slice.Labels))
		})
		switch ready := meta.CountReady(list); {
		case err != nil:
			someReady = true
			r.add(Unseen, c, "can't read the endpoints of %s; %s", r.Service, kube.Redact(err))
		case ready == 0:
			empty[c] = c.whyNoneReady(ctx, svc, list)
		default:
			someReady = true
			r.add(OK, c, "%s has %s of its own", r.Service, counted(ready, "ready endpoint"))
			if why := unservedPort(svc, list); why != "" {
				r.add(Broken, c, "%s", why)
			}
		}
	}
	for _, c := range from {
		// A merged Service may have members that are not among the contexts.
		if why, none := empty[c]; none && (someReady || len(from) > 1 && len(r.outputsOf(r.Name)) > 0 && r.doubt) {
			r.add(Warning, c, "%s", why)
		} else if none {
			r.add(Broken, c, "%s", why)
		}
	}
}

// unservedPort names a port of a Service that none of its endpoints has, or is "".
func unservedPort(svc *corev1.Service, list []*discoveryv1.EndpointSlice) string {
	var served []string
	for _, slice := range list {
		for _, port := range slice.Ports {
			if len(slice.Endpoints) > 0 {
				served = append(served, ptr.Deref(port.Name, ""))
			}
		}
	}
	for _, port := range svc.Spec.Ports {
		switch {
		case slices.Contains(served, port.Name):
		case len(svc.Spec.Selector) > 0 && port.TargetPort.Type == intstr.String:
			return fmt.Sprintf("no Pod has a container port named %q, which is the targetPort of the port %d; give the container's port that name, or use its number", port.TargetPort.StrVal, port.Port)
		default:
			return fmt.Sprintf("the Service's port %d is named %q, and the ports of its EndpointSlices are named %q; give them the same name", port.Port, port.Name, slices.Compact(slices.Sorted(slices.Values(served))))
		}
	}
	return ""
}

// whyNoneReady says why a Service has no ready endpoint.
func (c *Cluster) whyNoneReady(ctx context.Context, svc *corev1.Service, list []*discoveryv1.EndpointSlice) string {
	var unready []string
	for _, slice := range list {
		for _, e := range slice.Endpoints {
			unready = append(unready, ptr.Deref(e.TargetRef, corev1.ObjectReference{Name: e.Addresses[0]}).Name)
		}
	}
	name, selector := cache.MetaObjectToName(svc), labels.FormatLabels(svc.Spec.Selector)
	switch {
	case len(unready) > 0:
		return fmt.Sprintf("no endpoint of %s is ready (%s); look at the Pods' readiness probes and their logs", name, kube.Sample(unready))
	case len(svc.Spec.Selector) == 0:
		return fmt.Sprintf("%s has neither a selector nor an endpoint; give it a selector or an EndpointSlice", name)
	}
	pods, err := c.Client.CoreV1().Pods(svc.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 3})
	switch {
	case err != nil:
		return fmt.Sprintf("%s has no endpoint, and its Pods can't be read; check that some running Pod has the labels %s", name, selector)
	case len(pods.Items) == 0:
		return fmt.Sprintf("no Pod has the labels %q that %s selects; start one, or correct the selector", selector, name)
	}
	pod := pods.Items[0]
	return fmt.Sprintf("%s has no endpoint, and its Pod %s is %s; see `kubectl -n %s describe pod %[2]s`", name, pod.Name, pod.Status.Phase, pod.Namespace)
}
