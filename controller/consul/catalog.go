package consul

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

// service is the cached state of one listed service. It is immutable: an update replaces it.
type service struct {
	// read is true once the instances have been read. In externalname mode they never are.
	read      bool
	instances []plan.Instance
	// proxies is true if sidecar proxies were left out of instances.
	proxies bool
	// nodes holds the sorted names of the nodes that the instances run on.
	nodes []string
	// failure says why the latest read failed.
	failure string
}

func newService(entries []*api.ServiceEntry) *service {
	svc := &service{read: true}
	for _, entry := range entries {
		switch {
		case entry == nil || entry.Service == nil || entry.Node == nil:
		case entry.Service.Kind == api.ServiceKindConnectProxy:
			svc.proxies = true
		default:
			// entry.Checks includes the checks of the instance's node.
			status := entry.Checks.AggregatedStatus()
			svc.nodes = append(svc.nodes, entry.Node.Node)
			svc.instances = append(svc.instances, plan.Instance{
				Address: cmp.Or(entry.Service.Address, entry.Node.Address),
				Port:    entry.Service.Port,
				Ready:   status == api.HealthPassing || status == api.HealthWarning,
			})
		}
	}
	slices.SortStableFunc(svc.instances, func(a, b plan.Instance) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Port, b.Port))
	})
	slices.Sort(svc.nodes)
	svc.nodes = slices.Compact(svc.nodes)
	return svc
}

// equal compares the fields that the planner reads.
func (s *service) equal(other *service) bool {
	return s.read == other.read && s.proxies == other.proxies && s.failure == other.failure && slices.Equal(s.instances, other.instances)
}

// catalog caches the services that the flags select.
type catalog struct {
	mu       sync.RWMutex
	services map[string]*service
}

// get returns nil for a service that is not listed.
func (c *catalog) get(name string) *service {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.services[name]
}

func (c *catalog) snapshot() map[string]*service {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.services)
}

func (c *catalog) keys() (keys []plan.Key) {
	for name := range c.snapshot() {
		keys = append(keys, plan.Key{Name: name})
	}
	return keys
}

// list replaces the set of names in one step, so that the removal guard never counts a
// half-applied answer.
func (c *catalog) list(names map[string]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := make(map[string]*service, len(names))
	for name := range names {
		if next[name] = c.services[name]; next[name] == nil {
			next[name] = &service{}
		}
	}
	c.services = next
}

// put stores the result of reading a service, unless the service has left the list meanwhile. It
// reports whether the service must be planned again.
func (c *catalog) put(name string, svc *service) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.services[name]
	if old != nil {
		c.services[name] = svc
	}
	return old != nil && !old.equal(svc)
}
