package informers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file fetches the slices of the Services that were followed after a SliceCache's list.

// fetchBatch is how many Services one fetch may name.
const fetchBatch = 200

func (s *SliceCache) allowFetching(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var start func()
	start = func() {
		s.startFetching = nil
		go s.fetchAll(ctx, start)
	}
	s.startFetching = start
}

// requestFetch is called with the lock held.
func (s *SliceCache) requestFetch(namespace string) {
	if !slices.Contains(s.unfetched, namespace) {
		s.unfetched = append(s.unfetched, namespace)
	}
	if s.startFetching != nil {
		s.startFetching()
	}
}

// fetchAll serves the namespaces in turn until none waits, and then leaves restart for the next one.
func (s *SliceCache) fetchAll(ctx context.Context, restart func()) {
	backoff, failing := kube.Reconnect, sets.New[string]()
	for ctx.Err() == nil {
		s.mu.Lock()
		if len(s.unfetched) == 0 {
			s.startFetching = restart
			s.mu.Unlock()
			return
		}
		namespace := s.unfetched[0]
		s.unfetched = s.unfetched[1:]
		s.mu.Unlock()

		if err := s.fetch(ctx, namespace); err == nil {
			if failing.Delete(namespace).Len() == 0 {
				backoff = kube.Reconnect
				s.fetches.ClearFailure()
			}
		} else if ctx.Err() == nil {
			failing.Insert(namespace)
			s.fetches.Fail(fmt.Errorf("list endpointslices in %s: %w", namespace, err))
			_ = kube.Pause(ctx, max(backoff.Step(), retryAfter(err))) // The loop ends if ctx has.
			s.mu.Lock()
			s.requestFetch(namespace)
			s.mu.Unlock()
		}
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
			s.requestFetch(namespace)
			break
		}
		batch[service], names = set, append(names, service.Name)
		set.missed = nil // The response includes these events.
		s.assign(service, set, nil)
	}
	version, replaced, endpoints := s.version, s.replaced, s.endpoints
	s.mu.Unlock()
	if len(names) == 0 {
		return nil
	}

	opts := metav1.ListOptions{
		LabelSelector: s.lw.Selector.String() + "," + discoveryv1.LabelServiceName + " in (" + strings.Join(names,
			",") + ")",
	}
	// The response only has to include the events that the watch has dropped, so the server
	// may answer from its watch cache. Only an event's version can ask for that. A list's
	// version comes from etcd, and the watch cache may not reach it until a slice changes.
	if version != "" {
		opts.ResourceVersion, opts.ResourceVersionMatch = version, metav1.ResourceVersionMatchNotOlderThan
	}
	fetched := map[cache.ObjectName][]packedSlice{}
	answer, err := visitPage(ctx, listWithTimeout(s.cluster.Client.DiscoveryV1().EndpointSlices(namespace).List), opts,
		func(slice *discoveryv1.EndpointSlice) error {
			s.lw.trim(slice)
			fetched[meta.ServiceOf(slice)] = append(fetched[meta.ServiceOf(slice)], pack(slice))
			endpoints += len(slice.Endpoints)
			return s.cluster.checkEndpoints(endpoints)
		})
	if err != nil {
		return err
	}
	s.change(func() (changed []sliceChange) {
		for service, set := range batch {
			if s.services[service] != set || s.replaced != replaced {
				continue // A newer list or follower has replaced the set, and asked for another fetch if needed.
			}
			missed := set.missed
			set.loaded, set.fetchedAt, set.missed = true, answer.GetResourceVersion(), nil
			s.assign(service, set, fetched[service])
			for _, event := range missed {
				s.apply(service, set, event)
			}
			changed = append(changed, sliceChange{service: service})
		}
		return changed
	})
	return nil
}
