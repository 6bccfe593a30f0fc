package consul

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// service is the cached state of one listed service. It is immutable: an update replaces it.
type service struct {
	// read is true once the instances have been read. In externalname mode they never are.
	read bool
	// instances has one element for each port of each instance, sorted.
	instances []plan.Instance
	// proxies is true if sidecar proxies were left out of instances.
	proxies bool
	// excluded is true if the service has instances and --consul-filter matches none of them.
	excluded bool
	// aclFiltered is true if Consul says that the token's ACLs hide some instances.
	aclFiltered bool
	// nodes maps the name of each node that instances run on to their endpoints.
	nodes map[string][]endpoint
	// version covers every instance in the answer, also the proxies.
	version version
	// failing lists the checks of the instances that are not ready.
	failing []checkID
	// absences is set only if aclFiltered is.
	absences absences
	// failure says why the latest read failed. badFilter is true if --consul-filter is the cause.
	failure, fix string
	badFilter    bool
}

func newService(entries []*api.ServiceEntry, aclFiltered bool) *service {
	svc := &service{read: true, aclFiltered: aclFiltered, nodes: map[string][]endpoint{}}
	entries = slices.DeleteFunc(entries, func(entry *api.ServiceEntry) bool {
		return entry == nil || entry.Service == nil || entry.Node == nil
	})
	defaults := defaultPortsOf(entries)
	for _, entry := range entries {
		svc.version = svc.version.with(entry.Service.ModifyIndex)
		if entry.Service.Kind == api.ServiceKindConnectProxy {
			svc.proxies = true
			continue
		}
		if !isReady(entry) {
			for _, check := range entry.Checks {
				svc.failing = append(svc.failing, idOf(check))
			}
		}
		for _, instance := range instancesOf(entry, defaults) {
			svc.instances = append(svc.instances, instance)
			svc.nodes[entry.Node.Node] = append(svc.nodes[entry.Node.Node], endpointOf(instance))
		}
	}
	slices.SortStableFunc(svc.instances, func(a, b plan.Instance) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Port, b.Port))
	})
	return svc
}

// defaultPortsOf returns the numbers that instances with named ports give to their default port, by
// its name.
func defaultPortsOf(entries []*api.ServiceEntry) defaultPorts {
	defaults := defaultPorts{}
	for _, entry := range entries {
		for _, port := range entry.Service.Ports {
			if port.Default {
				defaults[port.Name] = append(defaults[port.Name], port.Port)
			}
		}
	}
	return defaults
}

type defaultPorts map[string][]int

// nameFor returns the name for the port of an instance without named ports, so that during a move to
// named ports all instances serve the same port of the Service. If the defaults have several names and
// the number doesn't tell which is meant, it returns "", and the instance serves a port of its own.
func (d defaultPorts) nameFor(number int) string {
	var names []string
	for name, numbers := range d {
		if len(d) == 1 || slices.Contains(numbers, number) {
			names = append(names, name)
		}
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// instancesOf returns a plan.Instance for each port and protocol of one Consul instance.
func instancesOf(entry *api.ServiceEntry, defaults defaultPorts) (instances []plan.Instance) {
	ports := entry.Service.Ports
	if len(ports) == 0 {
		ports = api.ServicePorts{{Name: defaults.nameFor(entry.Service.Port), Port: entry.Service.Port}}
	}
	tagged := func(tag string) bool {
		return slices.ContainsFunc(entry.Service.Tags, func(t string) bool {
			return strings.EqualFold(strings.TrimSpace(t), tag)
		})
	}
	for _, port := range ports {
		instance := plan.Instance{
			Address: cmp.Or(entry.Service.Address, entry.Node.Address), Port: port.Port, PortName: port.Name,
			Ready: isReady(entry),
		}
		if tagged("tcp") || !tagged("udp") {
			instances = append(instances, instance)
		}
		instance.UDP = tagged("udp")
		if instance.UDP {
			instances = append(instances, instance)
		}
	}
	return instances
}

// isReady judges an instance by its checks, which include those of its node.
func isReady(entry *api.ServiceEntry) bool {
	status := entry.Checks.AggregatedStatus()
	return status == api.HealthPassing || status == api.HealthWarning
}

// equal compares what Consul has said in two answers.
func (s *service) equal(other *service) bool {
	return s.read == other.read && s.proxies == other.proxies && s.excluded == other.excluded &&
		s.aclFiltered == other.aclFiltered &&
		s.failure == other.failure && slices.Equal(s.instances, other.instances)
}

// showsNothing reports whether Consul's answer had no instance of any kind.
func (s *service) showsNothing() bool { return len(s.instances) == 0 && !s.proxies && !s.excluded }

// failsWithout reports whether an instance is not ready and has a check that checks lacks. That check
// may have come and gone between two answers, as with a short maintenance.
func (s *service) failsWithout(checks checkStates) bool {
	return slices.ContainsFunc(s.failing, func(id checkID) bool {
		_, exists := checks[id]
		return !exists
	})
}

func (s *service) runsOn(nodes sets.Set[string]) bool {
	for node := range s.nodes {
		if nodes.Has(node) {
			return true
		}
	}
	return false
}
