package planner

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// merge is the result of merging the members' specs by the rules of KEP-1645.
type merge struct {
	// winner is the first member. Its spec decides everything but the ports.
	winner    *Member
	ports     []mcs.ServicePort
	Conflicts []Conflict
	// byName is true for a user's Service, whose ports match by name and protocol alone.
	byName bool
}

// Conflict is one property on which the members disagree.
type Conflict struct {
	reason  mcs.ServiceExportConditionReason
	message string
}

// properties are what members can disagree on.
var properties = []struct {
	reason mcs.ServiceExportConditionReason
	what   string
	differ func(a, b ExportSpec) bool
}{
	{mcs.ServiceExportReasonPortConflict, "ports", func(a, b ExportSpec) bool { return !samePorts(a.Ports, b.Ports) }},
	{mcs.ServiceExportReasonTypeConflict, "headlessness", func(a, b ExportSpec) bool { return a.Headless != b.Headless }},
	{mcs.ServiceExportReasonSessionAffinityConflict, "session affinity", func(a, b ExportSpec) bool {
		return (a.AffinitySeconds == 0) != (b.AffinitySeconds == 0)
	}},
	{mcs.ServiceExportReasonSessionAffinityConfigConflict, "session affinity timeout", func(a, b ExportSpec) bool {
		return a.AffinitySeconds != 0 && b.AffinitySeconds != 0 && a.AffinitySeconds != b.AffinitySeconds
	}},
	{mcs.ServiceExportReasonInternalTrafficPolicyConflict, "internal traffic policy", func(a, b ExportSpec) bool { return a.TrafficPolicy != b.TrafficPolicy }},
	{mcs.ServiceExportReasonTrafficDistributionConflict, "traffic distribution", func(a, b ExportSpec) bool { return a.TrafficDistribution != b.TrafficDistribution }},
	{mcs.ServiceExportReasonIPFamilyConflict, "IP families", func(a, b ExportSpec) bool { return !sets.New(a.Families...).Equal(sets.New(b.Families...)) }},
	{mcs.ServiceExportReasonLabelsConflict, "exported labels", func(a, b ExportSpec) bool { return b.Exported && a.Labels != b.Labels }},
	{mcs.ServiceExportReasonAnnotationsConflict, "exported annotations", func(a, b ExportSpec) bool { return b.Exported && a.Annotations != b.Annotations }},
}

// mergeSpecs merges the specs of one or more members, which must be in order of
// precedence.
func mergeSpecs(members []*Member) merge {
	merged := merge{winner: members[0], ports: mergePorts(members)}
	for _, property := range properties {
		differing := slices.DeleteFunc(slices.Clone(members[1:]), func(m *Member) bool { return !property.differ(merged.winner.ExportSpec, m.ExportSpec) })
		if len(differing) > 0 {
			merged.Conflicts = append(merged.Conflicts, Conflict{property.reason, fmt.Sprintf("conflicting %s in %s; %s takes precedence",
				property.what, strings.Join(namesOf(differing), ", "), merged.winner.name)})
		}
	}
	return merged
}

// mergePorts returns the union of the members' ports. If two ports have the same name, or
// the same protocol and number, the first one wins.
func mergePorts(members []*Member) []mcs.ServicePort {
	ports := []mcs.ServicePort{} // A ServiceImport must have this field, even if it is empty.
	for _, m := range members {
		for _, port := range m.Ports {
			if !slices.ContainsFunc(ports, func(taken mcs.ServicePort) bool { return taken.Name == port.Name || sameNumber(taken, port) }) {
				ports = append(ports, port)
			}
		}
	}
	// Only a Service's sole port may go without a name.
	if i := portNamed(ports, ""); i >= 0 && len(ports) > 1 {
		name := fmt.Sprintf("%s-%d", strings.ToLower(string(ports[i].Protocol)), ports[i].Port)
		for portNamed(ports, name) >= 0 {
			name += "-x"
		}
		ports[i].Name = name
	}
	return ports
}

// route returns the ports of a member's slice under their merged names, since kube-proxy
// matches a slice's ports to the Service's by name. Ports that lost a conflict are left
// out.
func (mg merge) route(m *Member, ports []discoveryv1.EndpointPort) []discoveryv1.EndpointPort {
	var routed []discoveryv1.EndpointPort
	for _, port := range ports {
		if own := portNamed(m.Ports, ptr.Deref(port.Name, "")); own >= 0 {
			if name, ok := mg.nameFor(m, m.Ports[own]); ok {
				port.Name = &name
				routed = append(routed, port)
			}
		}
	}
	return routed
}

// nameFor returns the merged port that a member's port serves, if any.
func (mg merge) nameFor(m *Member, own mcs.ServicePort) (string, bool) {
	if i := portNamed(mg.ports, own.Name); mg.byName {
		return own.Name, i >= 0 && mg.ports[i].Protocol == own.Protocol
	} else if i >= 0 {
		return own.Name, sameNumber(mg.ports[i], own)
	}
	i := slices.IndexFunc(mg.ports, func(port mcs.ServicePort) bool { return sameNumber(port, own) })
	if i < 0 {
		return "", false
	}
	// If the member uses that name for another number, it disagrees on the port.
	return mg.ports[i].Name, portNamed(m.Ports, mg.ports[i].Name) < 0
}

func (mg merge) spec() corev1.ServiceSpec {
	// Traffic policies are left out: no imported endpoint is on a local node.
	spec := corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, IPFamilies: mg.winner.Families}
	spec.SessionAffinity, spec.SessionAffinityConfig = mg.winner.affinity()
	if mg.winner.Headless {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	for _, port := range mg.ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port})
	}
	return spec
}

func portNamed(ports []mcs.ServicePort, name string) int {
	return slices.IndexFunc(ports, func(port mcs.ServicePort) bool { return port.Name == name })
}

func sameNumber(a, b mcs.ServicePort) bool { return a.Protocol == b.Protocol && a.Port == b.Port }

func samePorts(a, b []mcs.ServicePort) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(port mcs.ServicePort) bool {
		i := portNamed(b, port.Name)
		return i < 0 || !sameNumber(port, b[i]) || !ptr.Equal(port.AppProtocol, b[i].AppProtocol)
	})
}
