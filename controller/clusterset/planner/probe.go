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

// probe applies the probes to those of the members that may serve. They are judged together,
// so a cluster that fails is failed over unless all do. The annotation is taken from the
// local Service, or else from the first member that has it.
func (p Planner) probe(d Decision) probe.Outcome {
	annotation := ProbeOf(d.Local)
	for _, m := range d.Members {
		annotation = cmp.Or(annotation, ProbeOf(m.View.Service), m.Probe)
	}
	if annotation == "" {
		return probe.Outcome{}
	}
	var groups []probe.Group
	for _, m := range d.Members {
		if d.routing.policy.rank(m.name) >= 0 {
			groups = append(groups, probe.Group{Ports: m.servicePorts(), Slices: m.slices, Fixed: m.fixed})
		}
	}
	return p.Stages.Probes.Apply(annotation, d.Slices, groups...)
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
