package kube

import (
	"context"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// This file has the two ways into a SliceCache: its reflector, and fetches.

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
		service := ServiceOf(slice)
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
		listed[ServiceOf(slice)] = append(listed[ServiceOf(slice)], pack(slice))
	}
	c.change(func() (changed []cache.ObjectName) {
		first := c.replaced == 0
		c.version = ""
		c.replaced++
		for service, set := range c.services {
			unchanged := set.loaded && sameVersions(set.slices, listed[service])
			// A Service that was followed midway may have lost slices to the filter.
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
	c.feed.probe.Loaded()
	return nil
}

func sameVersions(a, b []packedSlice) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x packedSlice) bool {
		return !slices.ContainsFunc(b, func(y packedSlice) bool { return x.name == y.name && x.version == y.version })
	})
}

// isNewer reports whether version a comes after b. Any version comes after "".
func isNewer(a, b string) bool {
	if b == "" {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil || order > 0
}

func (s *SliceCache) fetchLoop(ctx context.Context) {
	context.AfterFunc(ctx, s.unfetched.ShutDown)
	for {
		namespace, done := s.unfetched.Get()
		if done || ctx.Err() != nil {
			return
		}
		if err := s.fetch(ctx, namespace); err == nil {
			s.unfetched.Forget(namespace)
		} else {
			if s.unfetched.NumRequeues(namespace) == 0 && ctx.Err() == nil {
				klog.ErrorS(nil, "Can't fetch EndpointSlices, trying again", "source", s.cluster.Name, "namespace", namespace, "reason", Redact(err))
			}
			_ = pause(ctx, RetryAfter(err)) // the other namespaces are on the same server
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
		set.missed = nil // the answer covers them
	}
	version, replaced := s.version, s.replaced
	s.mu.Unlock()
	if len(names) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	opts := metav1.ListOptions{LabelSelector: s.feed.Selector.String() + "," + discoveryv1.LabelServiceName + " in (" + strings.Join(names, ",") + ")"}
	// The answer only has to cover the events that the watch has dropped, so
	// the server can give it from its cache. A listing's version won't do for
	// that: it is etcd's, which the cache may not reach until a slice changes.
	if version != "" {
		opts.ResourceVersion, opts.ResourceVersionMatch = version, metav1.ResourceVersionMatchNotOlderThan
	}
	answer, err := s.cluster.Client.DiscoveryV1().EndpointSlices(namespace).List(ctx, opts)
	if err != nil {
		return err
	}
	fetched := map[cache.ObjectName][]packedSlice{}
	for _, slice := range answer.Items {
		trimSourceSlice(&slice)
		fetched[ServiceOf(&slice)] = append(fetched[ServiceOf(&slice)], pack(&slice))
	}
	s.change(func() (changed []cache.ObjectName) {
		for service, set := range batch {
			if s.services[service] != set || s.replaced != replaced {
				continue // whatever overtook this fetch has asked for another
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
