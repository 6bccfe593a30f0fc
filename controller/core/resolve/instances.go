package resolve

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// Instances replaces each instance that gives a host name by one for each of its addresses.
// existing holds the key's present Services.
func (n *Names) Instances(instances []plan.Instance, existing []*corev1.Service) []plan.Instance {
	resolved := make([]plan.Instance, 0, len(instances))
	for _, instance := range instances {
		host, named := Host(instance.Address)
		if !named {
			resolved = append(resolved, instance)
			continue
		}
		for _, instance.Address = range preferFamilies(n.Addresses(host), existing) {
			resolved = append(resolved, instance)
		}
	}
	return resolved
}

// Published returns what stands for an instance's address in the present slices.
func (n *Names) Published(address string) []string {
	if host, named := Host(address); named {
		return n.storedFor(host)
	}
	return []string{address}
}

// preferFamilies keeps a name that has addresses of both families from making its Service
// dual-stack. It returns those of the Service's families, or of IPv4 for a new Service, and
// all of them if that leaves none.
func preferFamilies(addresses []string, existing []*corev1.Service) []string {
	families := []corev1.IPFamily{corev1.IPv4Protocol}
	if len(existing) > 0 && len(existing[0].Spec.IPFamilies) > 0 {
		families = existing[0].Spec.IPFamilies
	}
	if preferred := OfFamilies(addresses, families); len(preferred) > 0 {
		return preferred
	}
	return addresses
}

// OfFamilies returns the addresses that belong to one of the families.
func OfFamilies(addresses []string, families []corev1.IPFamily) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool {
		if strings.Contains(address, ":") {
			return !slices.Contains(families, corev1.IPv6Protocol)
		}
		return !slices.Contains(families, corev1.IPv4Protocol)
	})
}
