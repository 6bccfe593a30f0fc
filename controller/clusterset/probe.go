package clusterset

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/probe"
)

// probeOf returns the probe annotation of a Service, which may be nil.
func probeOf(svc *corev1.Service) string {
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
func (p planner) probe(d decision, members []*member) probe.Outcome {
	annotation := probeOf(d.local)
	for _, m := range members {
		annotation = cmp.Or(annotation, probeOf(m.view.service), m.Probe)
	}
	if annotation == "" {
		return probe.Outcome{}
	}
	var groups []probe.Group
	for _, m := range members {
		if d.routing.policy.rank(m.name) >= 0 {
			groups = append(groups, probe.Group{Ports: m.servicePorts(), Slices: m.slices})
		}
	}
	return p.stages.Probes.Apply(annotation, d.slices, groups...)
}

// servicePorts returns the member's ports. Their targetPorts are known only from its cache.
func (m *member) servicePorts() (ports []corev1.ServicePort) {
	if m.view.service != nil {
		return m.view.service.Spec.Ports
	}
	for _, port := range m.Ports {
		ports = append(ports, corev1.ServicePort{Name: port.Name, Protocol: port.Protocol, Port: port.Port})
	}
	return ports
}
