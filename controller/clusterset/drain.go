package clusterset

import (
	"slices"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/queue"
)

// drainChanged requeues the keys that a changed Service may drain.
func (s *set) drainChanged(c *cluster, service plan.Key) {
	if service.Name != meta.DrainMarker {
		// No other event tells of a Service that has lost its label, and whose slices are held.
		s.changed(c.name, service)
		return
	}
	// The written keys count too, since a member may be held, and a local marker can drain one that
	// is dead or unlinked.
	keys := s.manager.Writer.Keys(producer).Insert(s.inPlaceKeys()...).Insert(c.labelled.Names()...).
		Insert(c.exports.Names()...)
	for key := range keys {
		if service == meta.ClusterDrainMarker || service.Namespace == key.Namespace {
			s.reconciler.AddFrom(c.name, key, queue.Live)
		}
	}
}

// hubDrainsChanged requeues every key. The drained ones go first, since their requests may be failing.
func (s *set) hubDrainsChanged() {
	drains := s.manager.HubDrains(nil)
	for _, key := range s.reconciler.AllKeys() {
		lane := queue.Bulk
		if slices.ContainsFunc(drains, func(d report.Drain) bool { return d.Covers(key) }) {
			lane = queue.Live
		}
		s.reconciler.Add(key, lane)
	}
}

func (c *cluster) ownDrains() report.Drains { return c.drains.Own() }

func (s *set) listDrains() map[string]report.Drains {
	ofRemotes := map[string]report.Drains{}
	for name, m := range s.members.all() {
		if name != s.local.name {
			ofRemotes[name] = m.ownDrains()
		}
	}
	return s.manager.ListDrains(s.local.drains, ofRemotes)
}
