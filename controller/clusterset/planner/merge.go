package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// merge is the result of merging the members' specs by the rules of KEP-1645.
type merge struct {
	// winner is the first member. Its spec decides everything but the ports.
	winner *Member
	// exporter is the first member with a ServiceExport, or nil.
	exporter  *Member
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
	{mcs.ServiceExportReasonTypeConflict, "headlessness", func(a, b ExportSpec) bool {
		return a.Headless != b.Headless
	}},
	{mcs.ServiceExportReasonSessionAffinityConflict, "session affinity", func(a, b ExportSpec) bool {
		return (a.AffinitySeconds == 0) != (b.AffinitySeconds == 0)
	}},
	{mcs.ServiceExportReasonSessionAffinityConfigConflict, "session affinity timeout", func(a, b ExportSpec) bool {
		return a.AffinitySeconds != 0 && b.AffinitySeconds != 0 && a.AffinitySeconds != b.AffinitySeconds
	}},
	{mcs.ServiceExportReasonInternalTrafficPolicyConflict, "internal traffic policy", func(a, b ExportSpec) bool {
		return a.TrafficPolicy != b.TrafficPolicy
	}},
	{mcs.ServiceExportReasonTrafficDistributionConflict, "traffic distribution", func(a, b ExportSpec) bool {
		return a.TrafficDistribution != b.TrafficDistribution
	}},
	{mcs.ServiceExportReasonIPFamilyConflict, "IP families", func(a, b ExportSpec) bool {
		return !sets.New(a.Families...).Equal(sets.New(b.Families...))
	}},
	{mcs.ServiceExportReasonLabelsConflict, "exported labels", func(a, b ExportSpec) bool {
		return b.Exported && a.Labels != b.Labels
	}},
	{mcs.ServiceExportReasonAnnotationsConflict, "exported annotations", func(a, b ExportSpec) bool {
		return b.Exported && a.Annotations != b.Annotations
	}},
}

// mergeSpecs merges the specs of one or more members, which must be in order of
// precedence.
func mergeSpecs(members []*Member) merge {
	merged := merge{winner: members[0], exporter: firstExporter(members), ports: mergePorts(members)}
	for _, property := range properties {
		first := merged.winner
		if property.reason == mcs.ServiceExportReasonLabelsConflict ||
			property.reason == mcs.ServiceExportReasonAnnotationsConflict {
			first = cmp.Or(merged.exporter, first)
		}
		differing := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool {
			return m == first || !property.differ(first.ExportSpec, m.ExportSpec)
		})
		if len(differing) > 0 {
			merged.Conflicts = append(merged.Conflicts,
				Conflict{property.reason, fmt.Sprintf("conflicting %s in %s; %s takes precedence",
					property.what, strings.Join(namesOf(differing), ", "), first.name)})
		}
	}
	return merged
}

// Export returns the ServiceExport whose labels and annotations the ServiceImport gets, or nil if that
// can't be read.
func (mg merge) Export() *mcs.ServiceExport {
	if mg.exporter == nil {
		return nil
	}
	return mg.exporter.View.Export
}

func (mg merge) spec() corev1.ServiceSpec {
	// Traffic policies are left out: no imported endpoint is on a local node.
	spec := corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, IPFamilies: mg.winner.Families}
	spec.SessionAffinity, spec.SessionAffinityConfig = mg.winner.affinity()
	if mg.winner.Headless {
		spec.ClusterIP = corev1.ClusterIPNone
	}
	for _, port := range mg.ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port,
		})
	}
	return spec
}
