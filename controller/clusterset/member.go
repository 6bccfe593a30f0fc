package clusterset

import (
	"cmp"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// memberState says how far a member's caches can be trusted. For a member that is not
// live, the plan uses what was last written for it.
type memberState int

const (
	live memberState = iota
	// settling lasts only until the member's slices are fetched or its absence is confirmed.
	settling
	unreachable
	// removed means that the cluster has left the configuration.
	removed
	// held means that the cluster no longer joins, and the guard keeps its slices.
	held
)

// member is one cluster's part in a merged Service.
type member struct {
	name string
	exportSpec
	state memberState
	view  view
	// slices have the member's own ports.
	slices []meta.DesiredSlice
	// restored is true if slices come from our output and not from the cluster.
	restored bool
	// importedFrom names the other clusters whose slices were found in this one, and left out.
	importedFrom []string
	problems     []meta.Problem
}

// members returns the clusters that take part, in order of precedence. The order depends
// only on what every cluster sees alike, so all clusters reach the same merge.
func (p planner) members(in input, last record) []*member {
	names := sets.KeySet(in.views)
	for _, slice := range in.slices {
		names.Insert(slice.Labels[mcs.LabelSourceCluster])
	}
	var members []*member
	for name := range names.Delete("") {
		if m := p.member(in, last, name); m != nil {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b *member) int {
		// Exports come first, so that the KEP's rules hold whoever joins by label.
		switch {
		case a.Exported && !b.Exported:
			return -1
		case b.Exported && !a.Exported:
			return 1
		}
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.name, b.name))
	})
	return members
}

// member returns one cluster's part in the merge, or nil if it takes no part.
func (p planner) member(in input, last record, name string) *member {
	v, connected := in.views[name]
	m := &member{name: name, view: v}
	cached := v.joins() && v.slicesLoaded
	if cached {
		m.exportSpec = exportSpecOf(v.candidate)
		m.Failover = p.failoverOf(v.service)
		var own []*discoveryv1.EndpointSlice
		own, m.importedFrom = meta.OwnSlices(name, v.slices)
		m.slices, m.problems = plan.CopySlices(name, own, p.allowed[name])
	}
	switch {
	case !connected:
		m.state = removed
	case !v.health.Healthy:
		m.state = unreachable
	case cached:
		return m
	case v.joins(), v.hold != nil && v.hold.Tentative:
		m.state = settling
	case v.hold != nil:
		m.state = held
	default:
		return nil
	}

	written := in.slicesOf(name)
	recorded, known := last.Members[name]
	switch {
	case known:
		m.exportSpec = recorded
	case cached:
	case len(written) > 0 && len(in.services) > 0:
		m.exportSpec = in.guessSpec()
	default:
		return nil
	}
	// The cache of a member that is not live may be only partly up to date. So it is used
	// only if the member has no endpoints here yet, where it can't remove any.
	if !cached || slices.ContainsFunc(written, func(slice *discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) > 0 }) {
		m.slices, m.restored = restoreAll(written), true
	}
	return m
}

// restoreAll restores each slice once, even if two merged Services have a copy of it.
func restoreAll(written []*discoveryv1.EndpointSlice) []meta.DesiredSlice {
	restored := make([]meta.DesiredSlice, len(written))
	for i, slice := range written {
		restored[i] = restore(slice)
	}
	slices.SortFunc(restored, func(a, b meta.DesiredSlice) int {
		return cmp.Or(strings.Compare(a.ID, b.ID), cmp.Compare(a.AddressType, b.AddressType), len(b.Endpoints)-len(a.Endpoints))
	})
	return slices.CompactFunc(restored, func(a, b meta.DesiredSlice) bool { return a.ID == b.ID && a.AddressType == b.AddressType })
}

func anyExported(members []*member) bool { return len(members) > 0 && members[0].Exported }

func namesOf(members []*member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
	}
	slices.Sort(names)
	return names
}
