package surrogate

import (
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// readiness is what is known of a strict Service's endpoints.
type readiness struct {
	known bool
	// since[i] is when the Service last came to have more than i serving endpoints. That
	// tells how long it has been ready for any minimum, which each origin may set and
	// change.
	since []time.Time
}

// observe returns the readiness that follows from the Service's slices. Kubernetes keeps a
// slice even for a Service without Pods, so having no slice means that the readiness is
// not known yet.
func (r readiness) observe(slices []*discoveryv1.EndpointSlice, now time.Time) readiness {
	// A twin selects local Pods, so endpoints imported from elsewhere don't count.
	slices, _ = meta.OwnSlices("", slices)
	next := readiness{known: len(slices) > 0, since: make([]time.Time, meta.CountServing(slices))}
	for i := copy(next.since, r.since); i < len(next.since); i++ {
		next.since[i] = now
	}
	return next
}

// tracker follows the slices of our Services. It sees every change, because the queue
// merges events and the planner alone would miss a short loss of readiness.
type tracker struct {
	slices *informers.SliceFollower
	health *informers.Health

	mu       sync.Mutex
	services map[plan.Key]readiness
}

func (t *tracker) follow(service plan.Key, follow bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slices.Follow(service, follow)
	if !follow {
		delete(t.services, service)
	}
}

// look brings a Service's readiness up to date, and returns it.
func (t *tracker) look(service plan.Key) readiness {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices, loaded := t.slices.Of(service)
	health := t.health.State()
	if !loaded || !health.Healthy {
		return readiness{}
	}
	last := t.services[service]
	if len(last.since) > 0 && last.since[0].Before(health.Since) {
		last = readiness{} // A loss of readiness during the outage would not have been seen.
	}
	t.services[service] = last.observe(slices, time.Now())
	return t.services[service]
}

func (t *tracker) count(service plan.Key) int {
	slices, _ := t.slices.Of(service)
	return meta.CountReady(slices)
}
