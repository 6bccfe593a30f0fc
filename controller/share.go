package controller

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/writer"
)

// ShareGuard is the removal guard for one cluster's share in Services that
// several clusters feed. A Loop's own guard can't see such a loss, as the
// Services remain. A share is the slices with the cluster's name in a label.
type ShareGuard struct{ guard *guard }

// ShareHold says that a missing share stays.
type ShareHold struct {
	Since time.Time
	// Until is zero if the hold never ends.
	Until time.Time
	// Tentative is true until Resolve is told what the cluster says.
	Tentative bool
	// Replaced is true if the share came from another cluster of the same name.
	Replaced bool
}

// NewShareGuard guards what a cluster, which has not started yet, gives to the
// loop's Services. gives reports whether the cluster's cache has a key.
func (l *Loop) NewShareGuard(cluster *informers.Cluster, label, name string, gives func(plan.Key) bool) *ShareGuard {
	source := Source{Producer: l.source.Producer, Health: cluster.Health, ClusterID: cluster.ID, Plan: func(key plan.Key, _ time.Time) plan.Plan {
		if gives(key) {
			return plan.Plan{Verdict: plan.Want}
		}
		return plan.Plan{Verdict: plan.Gone}
	}}
	return &ShareGuard{l.addGuard(cluster, source, shares{l.writer, label, name})}
}

// Witness is told of each change of a key that was seen to happen.
func (s *ShareGuard) Witness(key plan.Key) { s.guard.witness(key) }

// Hold decides on a key that the cluster's cache lacks. It returns nil if the
// share may go. A planner may call it: asking again changes nothing.
func (s *ShareGuard) Hold(key plan.Key, now time.Time) *ShareHold {
	s.guard.begin()
	if r := s.guard.rule(key, now); r.holds(now, false) {
		return &ShareHold{Since: r.since, Until: r.until, Tentative: r.unlessNotFound, Replaced: r.replaced}
	}
	return nil
}

// Resolve ends a tentative hold if the cluster has no such object at all, and
// otherwise makes it firm.
func (s *ShareGuard) Resolve(key plan.Key, notFound bool) {
	g := s.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.rulings[key]
	if !r.unlessNotFound {
		return
	}
	if r.unlessNotFound = false; notFound {
		r = ruling{}
	}
	g.rulings[key] = r
}

// Applied is told that a key's plan was written.
func (s *ShareGuard) Applied(key plan.Key) {
	s.guard.begin()
	s.guard.present(key)
}

// shares shows the guard each share as if it were a Service of its own.
type shares struct {
	writer         *writer.Writer
	label, cluster string
}

func (s shares) Services(origin meta.Origin) []*corev1.Service {
	all := s.writer.Slices(origin)
	i := slices.IndexFunc(all, func(slice *discoveryv1.EndpointSlice) bool { return slice.Labels[s.label] == s.cluster })
	if i < 0 {
		return nil
	}
	return []*corev1.Service{{ObjectMeta: all[i].ObjectMeta}}
}

func (s shares) Keys(producer meta.Producer) sets.Set[plan.Key] { return s.writer.Keys(producer) }

func (s shares) Count(producer meta.Producer) int {
	count := 0
	for key := range s.Keys(producer) {
		count += len(s.Services(meta.Origin{Producer: producer, Key: key}))
	}
	return count
}
