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

// This file merges the members' ports. A Service may have a thousand, so none is searched for in a list.

// portNumber is what a client dials.
type portNumber struct {
	protocol corev1.Protocol
	port     int32
}

func numberOf(port mcs.ServicePort) portNumber { return portNumber{port.Protocol, port.Port} }

// portIndex finds ports by their name and by their number.
type portIndex struct {
	byName   map[string]mcs.ServicePort
	byNumber map[portNumber]mcs.ServicePort
}

func indexPorts(ports []mcs.ServicePort) portIndex {
	index := portIndex{map[string]mcs.ServicePort{}, map[portNumber]mcs.ServicePort{}}
	for _, port := range ports {
		index.add(port)
	}
	return index
}

func (index portIndex) add(port mcs.ServicePort) {
	index.byName[port.Name], index.byNumber[numberOf(port)] = port, port
}

func (index portIndex) hasName(name string) bool {
	_, has := index.byName[name]
	return has
}

// mergePorts returns the union of the members' ports. If two ports have the same name, or
// the same protocol and number, the first one wins.
func mergePorts(members []*Member) []mcs.ServicePort {
	ports := []mcs.ServicePort{} // A ServiceImport must have this field, even if it is empty.
	taken := indexPorts(nil)
	for _, m := range members {
		if m.EndpointsOnly {
			continue
		}
		for _, port := range m.Ports {
			if _, hasNumber := taken.byNumber[numberOf(port)]; !hasNumber && !taken.hasName(port.Name) {
				ports = append(ports, port)
				taken.add(port)
			}
		}
	}
	// Only a Service's sole port may go without a name.
	unnamed := slices.IndexFunc(ports, func(port mcs.ServicePort) bool { return port.Name == "" })
	if unnamed >= 0 && len(ports) > 1 {
		name := fmt.Sprintf("%s-%d", strings.ToLower(string(ports[unnamed].Protocol)), ports[unnamed].Port)
		for taken.hasName(name) {
			name += "-x"
		}
		ports[unnamed].Name = name
	}
	return ports
}

// matchPorts tells each member which merged port each of its own serves. A port that lost a
// conflict serves none.
func (mg merge) matchPorts(members []*Member) {
	merged := indexPorts(mg.ports)
	for _, m := range members {
		m.mergedNames = make(map[string]string, len(m.Ports))
		ownNames := sets.New[string]()
		for _, own := range m.Ports {
			ownNames.Insert(own.Name)
		}
		for _, own := range m.Ports {
			namesake, named := merged.byName[own.Name]
			numbered, hasNumber := merged.byNumber[numberOf(own)]
			switch {
			case named && namesake.Protocol == own.Protocol && (mg.byName || namesake.Port == own.Port):
				m.mergedNames[own.Name] = own.Name
			case named || mg.byName || !hasNumber:
			case !ownNames.Has(numbered.Name):
				// If the member used that name for another number, it would disagree on the port.
				m.mergedNames[own.Name] = numbered.Name
			}
		}
	}
}

// mergedPorts returns the ports of a member's slice under their merged names, since kube-proxy
// matches a slice's ports to the Service's by name.
func (m *Member) mergedPorts(own []discoveryv1.EndpointPort) (merged []discoveryv1.EndpointPort) {
	for _, port := range own {
		if name, serves := m.mergedNames[ptr.Deref(port.Name, "")]; serves {
			port.Name = &name
			merged = append(merged, port)
		}
	}
	return merged
}

func samePorts(a, b []mcs.ServicePort) bool {
	others := indexPorts(b).byName
	return len(a) == len(b) && !slices.ContainsFunc(a, func(port mcs.ServicePort) bool {
		other, named := others[port.Name]
		return !named || numberOf(port) != numberOf(other) || !ptr.Equal(port.AppProtocol, other.AppProtocol)
	})
}
