package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/svcbridge/svcbridge/test/lab"
)

// patience bounds any one wait.
const patience = 10 * time.Minute

// marks records when each of some things first happened.
type marks struct {
	mu   sync.Mutex
	at   map[string]time.Time
	last time.Time
}

func (m *marks) mark(key string) { m.markAt(key, time.Now()) }

func (m *marks) markAt(key string, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.at == nil {
		m.at = map[string]time.Time{}
	}
	if _, seen := m.at[key]; !seen {
		m.at[key], m.last = at, at
	}
}

func (m *marks) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.at)
}

func (m *marks) get(key string) (time.Time, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, ok := m.at[key]
	return at, ok
}

// hasAll reports whether all has happened that others, which are complete, name.
func (m *marks) hasAll(others *marks) bool {
	for key := range others.at {
		if _, ok := m.get(key); !ok {
			return false
		}
	}
	return true
}

func (m *marks) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.at)
}

// await returns when the last of count things happened.
func (m *marks) await(b *bench, count int) time.Time {
	lab.EventuallyWithin(b, patience, func() error {
		if got := m.count(); got < count {
			return fmt.Errorf("saw %d of %d", got, count)
		}
		return nil
	})
	return m.latest()
}

func (m *marks) latest() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// awaitKey returns when one thing happened.
func (m *marks) awaitKey(b *bench, key string) (at time.Time) {
	lab.Eventually(b, func() error {
		var ok bool
		if at, ok = m.get(key); !ok {
			return fmt.Errorf("never saw %s", key)
		}
		return nil
	})
	return at
}

// delays returns, in milliseconds and sorted, how long after each cause its
// effect came. No more causes may be marked meanwhile.
func delays(b *bench, causes, effects *marks) []float64 {
	var all []float64
	for key, caused := range causes.at {
		all = append(all, max(0, milliseconds(effects.awaitKey(b, key).Sub(caused))))
	}
	slices.Sort(all)
	return all
}

func percentile(sorted []float64, p float64) float64 {
	return sorted[int(math.Ceil(p/100*float64(len(sorted))))-1]
}

// follow calls handle for each later change of an object, as kube-proxy would
// see it.
func follow[T any](
	b *bench, version string, start func(context.Context, metav1.ListOptions) (watch.Interface, error), handle func(T),
) {
	watcher := lab.Must(watchtools.NewRetryWatcherWithContext(b.ctx, version,
		&cache.ListWatch{WatchFuncWithContext: start}))(b)
	go func() {
		for event := range watcher.ResultChan() {
			// A deleted slice is one that has no endpoints any more.
			if slice, ok := event.Object.(*discoveryv1.EndpointSlice); ok && event.Type == watch.Deleted {
				slice.Endpoints = nil
			}
			if obj, ok := event.Object.(T); ok {
				handle(obj)
			}
		}
	}()
}

func followSlices(b *bench, cluster *lab.TestCluster, handle func(*discoveryv1.EndpointSlice)) {
	client := cluster.Client.DiscoveryV1().EndpointSlices("")
	follow(b, lab.Must(client.List(b.ctx, metav1.ListOptions{Limit: 1}))(b).ResourceVersion, client.Watch, handle)
}

func followServices(b *bench, cluster *lab.TestCluster, handle func(*corev1.Service)) {
	client := cluster.Client.CoreV1().Services("")
	follow(b, lab.Must(client.List(b.ctx, metav1.ListOptions{Limit: 1}))(b).ResourceVersion, client.Watch, handle)
}

func serviceOf(slice *discoveryv1.EndpointSlice) string {
	return slice.Labels[discoveryv1.LabelServiceName]
}
