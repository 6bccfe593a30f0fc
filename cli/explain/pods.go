package explain

import (
	"context"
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
	list, err := c.Client.DiscoveryV1().EndpointSlices(svc.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + svc.Name})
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
	someReady, empty := false, map[*Cluster]error{}
	for _, c := range from {
		if c != r.Local {
			r.checkPublished(c)
		}
		svc := c.service(r.Service.Name)
		if svc == nil || svc.Spec.Type == corev1.ServiceTypeExternalName {
			continue
		}
		list, err := c.slicesOf(ctx, svc)
		list = slices.DeleteFunc(list, func(slice *discoveryv1.EndpointSlice) bool {
			return !meta.IsGenerated(svc) &&
				!r.Settings.NotImported(labels.Everything()).Matches(labels.Set(slice.Labels))
		})
		switch ready := meta.CountReady(list); {
		case err != nil:
			someReady = true
			r.add(Unseen, c, "can't read the endpoints of %s", r.Service).
				fix("%s", kube.Redact(err))
		case ready == 0:
			empty[c] = c.whyNoneReady(ctx, svc, list)
		default:
			someReady = true
			r.add(OK, c, "%s has %s of its own", r.Service, kube.Counted(ready, "ready endpoint"))
			if why := unservedPort(svc, list); why != nil {
				r.addError(Broken, c, why)
			}
		}
	}
	for _, c := range from {
		// A merged Service may have members that are not among the contexts.
		if why, none := empty[c]; none &&
			(someReady || len(from) > 1 && len(r.outputsOf(r.Name)) > 0 && r.inputIncomplete) {
			r.addError(Warning, c, why)
		} else if none {
			r.addError(Broken, c, why)
		}
	}
}

// unservedPort names a port of a Service that none of its endpoints has, or is nil.
func unservedPort(svc *corev1.Service, list []*discoveryv1.EndpointSlice) error {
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
			return kube.Errorf("no Pod has a container port named %q, which is the targetPort of the port %d",
				port.TargetPort.StrVal, port.Port).
				WithFix("give the container's port that name, or use its number")
		default:
			return kube.Errorf("the Service's port %d is named %q, and the ports of its EndpointSlices are named %q",
				port.Port, port.Name, slices.Compact(slices.Sorted(slices.Values(served)))).
				WithFix("give them the same name")
		}
	}
	return nil
}

// whyNoneReady says why a Service has no ready endpoint.
func (c *Cluster) whyNoneReady(ctx context.Context, svc *corev1.Service, list []*discoveryv1.EndpointSlice) error {
	var unready []string
	for _, slice := range list {
		for _, e := range slice.Endpoints {
			unready = append(unready, ptr.Deref(e.TargetRef, corev1.ObjectReference{Name: e.Addresses[0]}).Name)
		}
	}
	name, selector := cache.MetaObjectToName(svc), labels.FormatLabels(svc.Spec.Selector)
	switch {
	case len(unready) > 0:
		return kube.Errorf("no endpoint of %s is ready (%s)", name, kube.Sample(unready)).
			WithFix("look at the Pods' readiness probes and their logs")
	case len(svc.Spec.Selector) == 0:
		return kube.Errorf("%s has neither a selector nor an endpoint", name).
			WithFix("give it a selector or an EndpointSlice")
	}
	pods, err := c.Client.CoreV1().Pods(svc.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 3})
	switch {
	case err != nil:
		return kube.Errorf("%s has no endpoint, and its Pods can't be read", name).
			WithFix("check that some running Pod has the labels %s", selector)
	case len(pods.Items) == 0:
		return kube.Errorf("no Pod has the labels %q that %s selects", selector, name).
			WithFix("start one, or correct the selector")
	}
	pod := pods.Items[0]
	return kube.Errorf("%s has no endpoint, and its Pod %s is %s", name, pod.Name, pod.Status.Phase).
		WithFix("see `kubectl -n %s describe pod %s`", pod.Namespace, pod.Name)
}
