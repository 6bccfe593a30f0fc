package informers

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// sliceStore is a SliceCache as the store of a reflector.
type sliceStore SliceCache

func (s *sliceStore) Add(obj any) error    { return s.observe(obj.(*discoveryv1.EndpointSlice), false) }
func (s *sliceStore) Update(obj any) error { return s.observe(obj.(*discoveryv1.EndpointSlice), false) }
func (s *sliceStore) Delete(obj any) error { return s.observe(obj.(*discoveryv1.EndpointSlice), true) }
func (s *sliceStore) Resync() error        { return nil }

func (s *sliceStore) observe(slice *discoveryv1.EndpointSlice, deleted bool) error {
	c := (*SliceCache)(s)
	c.change(func() (changed []sliceChange) {
		c.version = slice.ResourceVersion
		service := meta.ServiceOf(slice)
		if before, ok := c.serviceOf[cache.MetaObjectToName(slice)]; ok && before != service.Name {
			left := cache.NewObjectName(slice.Namespace, before)
			changed = c.apply(left, c.services[left], sliceEvent{slice, true})
		}
		return append(changed, c.apply(service, c.services[service], sliceEvent{slice, deleted})...)
	})
	return nil
}

// newCollector packs the followed slices of a list as they arrive.
func (s *sliceStore) newCollector() func(*discoveryv1.EndpointSlice) (runtime.Object, error) {
	endpoints := 0
	return func(slice *discoveryv1.EndpointSlice) (runtime.Object, error) {
		service := meta.ServiceOf(slice)
		s.mu.Lock()
		followed := s.services[service] != nil
		s.mu.Unlock()
		if !followed {
			return nil, nil
		}
		endpoints += len(slice.Endpoints)
		return &listedSlice{packedSlice: pack(slice), service: service}, s.cluster.checkEndpoints(endpoints)
	}
}

func (s *sliceStore) Replace(items []any, _ string) error {
	c := (*SliceCache)(s)
	listed := map[cache.ObjectName][]packedSlice{}
	for _, item := range items {
		slice := item.(*listedSlice)
		listed[slice.service] = append(listed[slice.service], slice.packedSlice)
	}
	c.change(func() (changed []sliceChange) {
		first := c.replaced == 0
		c.version = ""
		c.replaced++
		for service, set := range c.services {
			unchanged := set.loaded && sameSlices(set.slices, listed[service])
			// If a Service was followed while the list was under way, some of its slices may
			// have been dropped. They must be fetched.
			set.loaded, set.fetchedAt, set.missed = set.since < c.listings, "", nil
			if !set.loaded {
				c.requestFetch(service.Namespace)
			} else if !unchanged {
				c.assign(service, set, listed[service])
				if !first {
					changed = append(changed, sliceChange{service: service})
				}
			}
		}
		return changed
	})
	c.fetches.Loaded()
	c.lw.status.Loaded()
	return nil
}

// Names returns the name of every cached slice.
func (s *sliceStore) Names() []cache.ObjectName {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.serviceOf))
}

func (s *sliceStore) matches(name cache.ObjectName, slice *discoveryv1.EndpointSlice) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slice != nil {
		if set := s.services[meta.ServiceOf(slice)]; set != nil && set.loaded {
			return slices.ContainsFunc(set.slices, pack(slice).equal)
		}
	}
	// A slice that is gone or not followed must not be cached. The exception is a slice of a
	// Service that waits for a fetch, which will replace it.
	service, cached := s.serviceOf[name]
	return !cached || !s.services[cache.NewObjectName(name.Namespace, service)].loaded
}
