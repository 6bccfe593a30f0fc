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

// memberState says how far a member's caches can be believed. For any but a live
// member, what was last written for it stands in.
type memberState int

const (
	live memberState = iota
	// settling lasts a moment, until slices are fetched or an absence confirmed.
	settling
	unreachable
	removed // from the configuration
	held    // by the removal guard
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

// members returns those who take part, in order of precedence. The order rests
// only on what all clusters see alike, so all reach the same result.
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

// member returns nil for a cluster that takes no part.
func (p planner) member(in input, last record, name string) *member {
	v, connected := in.views[name]
	m := &member{name: name, view: v}
	cached := v.joins() && v.slicesLoaded
	if cached {
		m.exportSpec = exportSpecOf(v.candidate)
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

	share := in.slicesOf(name)
	recorded, known := last.Members[name]
	switch {
	case known:
		m.exportSpec = recorded
	case cached:
	case len(share) > 0 && len(in.services) > 0:
		m.exportSpec = in.guessSpec()
	default:
		return nil
	}
	// A cache that has stopped may be half up to date. It is used only where it
	// takes nothing away: to bring in a member that has no endpoints here.
	if !cached || slices.ContainsFunc(share, func(slice *discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) > 0 }) {
		m.slices, m.restored = restoreAll(share), true
	}
	return m
}

// restoreAll returns each copy once, though two Services may carry it.
func restoreAll(share []*discoveryv1.EndpointSlice) []meta.DesiredSlice {
	restored := make([]meta.DesiredSlice, len(share))
	for i, slice := range share {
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
