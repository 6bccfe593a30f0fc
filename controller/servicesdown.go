package controller

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file finds the Services whose requests fail, for svcbridge_services_down.

// The values of that metric's label reason.
const (
	downNoEndpoints = "no_ready_endpoints"
	downPath        = "path"
)

// everReady has the keys that were seen with a ready endpoint. A Service that never had one
// is new or unused, and must not page anybody.
type everReady struct {
	mu   sync.Mutex
	keys sets.Set[plan.Key]
}

func (e *everReady) has(key plan.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.keys.Has(key)
}

// observeEndpoints records whether a key that was just planned has a ready endpoint.
func (l *Loop) observeEndpoints(key plan.Key, out outcome) {
	gone := out.verdict == plan.Gone
	if !gone && (l.everReady.has(key) || !anyServes(out.AttachedMembers) && !slices.ContainsFunc(l.writer.Slices(l.Origin(key)), hasReady)) {
		return
	}
	l.everReady.mu.Lock()
	defer l.everReady.mu.Unlock()
	if gone {
		l.everReady.keys.Delete(key)
	} else {
		l.everReady.keys.Insert(key)
	}
}

func hasReady(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, meta.IsReady)
}

func anyServes(members []plan.Member) bool {
	return slices.ContainsFunc(members, func(member plan.Member) bool { return member.Serving })
}

// whyDown returns why a row's requests fail, or "" if nothing shows that they do.
func (m *Manager) whyDown(r row) string {
	switch {
	case r.pathDown:
		return downPath
	case r.service == nil || r.loop == nil || r.service.Spec.Type == corev1.ServiceTypeExternalName || anyServes(r.members) && !meta.IsGenerated(r.service):
		return ""
	case len(r.service.Spec.Selector) > 0 && len(r.members) == 0:
		return "" // Kubernetes keeps its endpoints.
	}
	own := m.slicesOf(r)
	// What an earlier leader saw is not known. Endpoints that it has written stand in for that.
	hadEndpoints := r.loop.everReady.has(r.origin.Key) || r.service.CreationTimestamp.Time.Before(m.electedAt) &&
		slices.ContainsFunc(own, func(slice *discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) > 0 })
	if hadEndpoints && !slices.ContainsFunc(own, hasReady) {
		return downNoEndpoints
	}
	return ""
}
