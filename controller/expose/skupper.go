package expose

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/controller/expose/definition"
	"github.com/svcbridge/svcbridge/kube"
)

// This file handles what Skupper v1 leaves on a cluster's objects.

const (
	skupperIngressOnly = "skupper.io/ingress-only"
	skupperTLSCert     = "skupper.io/tls-cert"
	skupperTLSTrust    = "skupper.io/tls-trust"

	// Skupper points an annotated Service at its router, and saves the old values in these.
	skupperOriginalSelector   = "internal.skupper.io/originalSelector"
	skupperOriginalTargetPort = "internal.skupper.io/originalTargetPort"
	skupperComponent          = "skupper.io/component"

	fixRouter = "give it the selector and the target ports of its application"
)

func selectsRouter(selector map[string]string) bool { return selector[skupperComponent] == "router" }

// isIngressOnly reports whether an object defines an address without being a target of it. On a
// Service, Skupper looks only at whether the annotation is set, so any value counts there.
func (o *object) isIngressOnly() bool {
	text, set := o.annotation(skupperIngressOnly)
	return o.keys == skupperKeys && set && (o.ref.Kind == kindService || strings.EqualFold(text, "true"))
}

// beforeRouter returns a Service as it was before Skupper pointed it at the router. It returns any
// other object as it is.
func (o *object) beforeRouter() (*object, error) {
	if o.ref.Kind != kindService || !selectsRouter(o.selector.MatchLabels) {
		return o, nil
	}
	original := *o
	selector := maps.Clone(o.selector.MatchLabels)
	maps.DeleteFunc(selector, func(key, value string) bool {
		return key == skupperComponent || key == "application" && value == "skupper-router"
	})
	var err error
	if text, set := o.annotation(skupperOriginalSelector); set {
		if selector, err = definition.ParseSelector(text); err != nil {
			return nil, annotationError(skupperOriginalSelector, err)
		}
	}
	if len(selector) == 0 || selectsRouter(selector) {
		return nil, kube.Errorf("the Service selects Skupper's router, and its earlier selector was not saved").
			WithFix("%s", fixRouter)
	}
	original.selector = metav1.LabelSelector{MatchLabels: selector}

	if text, set := o.annotation(skupperOriginalTargetPort); set {
		_, targetPorts, err := definition.ParsePorts(text)
		if err != nil {
			return nil, annotationError(skupperOriginalTargetPort, kube.Errorf("%w", err).
				WithFix("or %s", fixRouter))
		}
		original.ports = slices.Clone(o.ports)
		for i, port := range original.ports {
			original.ports[i].TargetPort = targetPorts.Lookup(port.Port)
		}
	}
	return &original, nil
}

// skupperPorts returns the ports that Skupper exposes by default: all of a Service's, or all of
// the first container's, so that a sidecar's stay private. If that container declares none, Skupper
// uses port 80 for http and otherwise ignores the workload; we then take the first declared port.
func (o *object) skupperPorts(p definition.Protocol) []corev1.ServicePort {
	all := portsFor(p, o.ports)
	if o.ref.Kind == kindService {
		return all
	}
	if first := portsFor(p, o.ports[:o.firstContainerPorts]); len(first) > 0 || p == "http" {
		return first
	}
	return all[:min(1, len(all))]
}

// isSkupperSite reports whether an owner is deleted with a Skupper site. The garbage collector
// would then delete the definitions too.
func isSkupperSite(owner metav1.OwnerReference) bool {
	return owner.Kind == "ConfigMap" && owner.Name == "skupper-site" ||
		owner.Kind == kindDeployment && owner.Name == "skupper-router"
}
