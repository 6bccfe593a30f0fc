package planner

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// ProbeOf returns the probe annotation of a Service, which may be nil.
func ProbeOf(svc *corev1.Service) string {
	if svc == nil {
		return ""
	}
	if text := svc.Annotations[probe.Annotation]; len(text) <= maxAnnotationLength {
		return text
	}
	return "(too long)"
}

// probeAnnotation takes the annotation from the local Service, or else from the first member. A probe
// that only one member's Pods pass would give that member all traffic.
func (d Decision) probeAnnotation() string {
	return cmp.Or(ProbeOf(d.Local), ProbeOf(d.Merge.winner.View.Service), d.Merge.winner.Probe)
}

// servicePorts returns the member's ports. Their targetPorts are known only from its cache.
func (m *Member) servicePorts() (ports []corev1.ServicePort) {
	if m.View.Service != nil {
		return m.View.Service.Spec.Ports
	}
	for _, port := range m.Ports {
		ports = append(ports, corev1.ServicePort{Name: port.Name, Protocol: port.Protocol, Port: port.Port})
	}
	return ports
}
