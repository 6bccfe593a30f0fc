package informers

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file has the two ways in which a SliceCache is filled: by its reflector, and by
// fetches.

// fetchBatch is how many Services one fetch may name.
const fetchBatch = 200

// sliceStore is a SliceCache as the store of a reflector.
type sliceStore SliceCache

func (s *sliceStore) Add(obj any) error    { return s.observe(obj.(*discoveryv1.EndpointSlice), false) }
func (s *sliceStore) Update(obj any) error { return s.observe(obj.(*discoveryv1.EndpointSlice), false) }
func (s *sliceStore) Delete(obj any) error { return s.observe(obj.(*discoveryv1.EndpointSlice), true) }
func (s *sliceStore) Resync() error        { return nil }

func (s *sliceStore) observe(slice *discoveryv1.EndpointSlice, deleted bool) error {
	c := (*SliceCache)(s)
	c.change(func() (changed []cache.ObjectName) {
		c.version = slice.ResourceVersion
		service := meta.ServiceOf(slice)
		if before, ok := c.serviceOf[cache.MetaObjectToName(slice)]; ok && before != service.Name {
			left := cache.NewObjectName(slice.Namespace, before)
			if c.apply(left, c.services[left], sliceEvent{slice, true}) {
				changed = append(changed, left)
			}
		}
		if c.apply(service, c.services[service], sliceEvent{slice, deleted}) {
			changed = append(changed, service)
		}
		return changed
	})
	return nil
}

func (s *sliceStore) Replace(items []any, _ string) error {
	c := (*SliceCache)(s)
	listed := map[cache.ObjectName][]packedSlice{}
	for _, item := range items {
		slice := item.(*discoveryv1.EndpointSlice)
		listed[meta.ServiceOf(slice)] = append(listed[meta.ServiceOf(slice)], pack(slice))
	}
	c.change(func() (changed []cache.ObjectName) {
		first := c.replaced == 0
		c.version = ""
		c.replaced++
		for service, set := range c.services {
			unchanged := set.loaded && sameSlices(set.slices, listed[service])
			// If a Service was followed while the list was under way, some of its slices may
			// have been dropped. They must be fetched.
			set.loaded, set.fetchedAt, set.missed = set.since < c.listings, "", nil
			if !set.loaded {
				c.unfetched.Add(service.Namespace)
			} else if !unchanged {
				c.assign(service, set, listed[service])
				if !first {
					changed = append(changed, service)
				}
			}
		}
		return changed
	})
	c.fetches.Loaded()
	c.lw.status.Loaded()
	return nil
}

func sameSlices(a, b []packedSlice) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(slice packedSlice) bool { return !slices.ContainsFunc(b, slice.equal) })
}

func (p packedSlice) equal(other packedSlice) bool {
	return p.name == other.name && bytes.Equal(p.data, other.data)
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

func (s *SliceCache) fetchLoop(ctx context.Context) {
	context.AfterFunc(ctx, s.unfetched.ShutDown)
	failing := sets.New[string]()
	for {
		namespace, done := s.unfetched.Get()
		if done || ctx.Err() != nil {
			return
		}
		if err := s.fetch(ctx, namespace); err == nil {
			s.unfetched.Forget(namespace)
			if failing.Delete(namespace).Len() == 0 {
				s.fetches.clearFailure()
			}
		} else if ctx.Err() == nil {
			failing.Insert(namespace)
			s.fetches.Fail(fmt.Errorf("list endpointslices in %s: %w", namespace, err))
			_ = kube.Pause(ctx, kube.RetryAfter(err)) // Retry-After applies to the other namespaces too.
			s.unfetched.AddRateLimited(namespace)
		}
		s.unfetched.Done(namespace)
	}
}

// fetch loads, with one request, the Services that wait in a namespace.
func (s *SliceCache) fetch(ctx context.Context, namespace string) error {
	batch := map[cache.ObjectName]*sliceSet{}
	var names []string
	s.mu.Lock()
	for service, set := range s.services {
		if set.loaded || service.Namespace != namespace {
			continue
		}
		if len(names) == fetchBatch {
			s.unfetched.Add(namespace)
			break
		}
		batch[service], names = set, append(names, service.Name)
		set.missed = nil // The response includes these events.
	}
	version, replaced := s.version, s.replaced
	s.mu.Unlock()
	if len(names) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	opts := metav1.ListOptions{LabelSelector: s.lw.Selector.String() + "," + discoveryv1.LabelServiceName + " in (" + strings.Join(names, ",") + ")"}
	// The response only has to include the events that the watch has dropped, so the server
	// may answer from its watch cache. Only an event's version can ask for that. A list's
	// version comes from etcd, and the watch cache may not reach it until a slice changes.
	if version != "" {
		opts.ResourceVersion, opts.ResourceVersionMatch = version, metav1.ResourceVersionMatchNotOlderThan
	}
	answer, err := s.cluster.Client.DiscoveryV1().EndpointSlices(namespace).List(ctx, opts)
	if err != nil {
		return err
	}
	fetched := map[cache.ObjectName][]packedSlice{}
	for _, slice := range answer.Items {
		s.lw.trim(&slice)
		fetched[meta.ServiceOf(&slice)] = append(fetched[meta.ServiceOf(&slice)], pack(&slice))
	}
	s.change(func() (changed []cache.ObjectName) {
		for service, set := range batch {
			if s.services[service] != set || s.replaced != replaced {
				continue // A newer list or follower has replaced the set, and asked for another fetch if needed.
			}
			missed := set.missed
			set.loaded, set.fetchedAt, set.missed = true, answer.ResourceVersion, nil
			s.assign(service, set, fetched[service])
			for _, event := range missed {
				s.apply(service, set, event)
			}
			changed = append(changed, service)
		}
		return changed
	})
	return nil
}
