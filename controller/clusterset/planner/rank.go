package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file puts the members in their order of precedence. The first one decides what the merged
// Service looks like, so a cluster that joins later must not be able to take that place.

// settleTime is how long the members of a new merged Service may still be ordered by their age. Clusters
// thus agree on the order, whichever member each has seen first.
const settleTime = 5 * time.Minute

// maxUnread bounds the record. With more, every cluster counts as unread.
const maxUnread = 8

// rank returns the members in order of precedence. Those that the record has keep their order.
func (in Input) rank(members []*Member, last Record, now time.Time) []*Member {
	newcomers := map[string]*Member{}
	for _, m := range members {
		newcomers[m.name] = m
	}
	var ranked []*Member
	for _, name := range last.order() {
		if m := newcomers[name]; m != nil && !m.hasRejoined(last.Members[name]) {
			m.NeverServed = last.Members[name].NeverServed && !m.hasReady()
			ranked = append(ranked, m)
			delete(newcomers, name)
		}
	}
	isNew := len(in.Services) == 0 || now.Before(in.firstService().CreationTimestamp.Add(settleTime))
	// A cluster that has joined since can't pass the members before this index.
	established := len(ranked)
	for isNew && established > 0 && ranked[established-1].NeverServed {
		established--
	}
	for _, m := range slices.SortedFunc(maps.Values(newcomers), byAge) {
		m.NeverServed = !m.restored && !m.hasReady()
		place := established
		if last.Unread.has(m.name, now) {
			place = 0
		}
		for place < len(ranked) && byAge(ranked[place], m) < 0 {
			place++
		}
		if place < established {
			established++
		}
		ranked = slices.Insert(ranked, place, m)
	}
	slices.SortStableFunc(ranked, func(a, b *Member) int { return falseFirst(a.EndpointsOnly, b.EndpointsOnly) })
	return ranked
}

func byAge(a, b *Member) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.name, b.name))
}

// hasReady also counts Pods that can't be reached under the merged Service's present spec.
func (m *Member) hasReady() bool {
	return m.pods > 0 || slices.ContainsFunc(m.slices, func(slice meta.DesiredSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, meta.IsReady)
	})
}

// succeed gives a first place that has become free to the first member with a ready endpoint. If there is
// none and the merged Service has had traffic, it returns the former first member's spec, so that the
// Service stays as it is.
func (in Input) succeed(ranked []*Member, last Record) (_ []*Member, former *ExportSpec) {
	former, first := last.decider(), ranked[0]
	switch {
	case last.Former != nil:
	case former != nil:
		if first.name == last.order()[0] && !first.hasRejoined(*former) && !first.EndpointsOnly {
			return ranked, nil
		}
	case len(in.Services) > 0:
		// Someone has removed the record.
		former = new(in.guessSpec())
	default:
		return ranked, nil
	}
	next := slices.IndexFunc(ranked, func(m *Member) bool { return !m.EndpointsOnly && m.hasReady() })
	switch {
	case next >= 0:
		return slices.Concat(ranked[next:next+1], ranked[:next], ranked[next+1:]), nil
	case !last.hasServed() && !first.EndpointsOnly:
		return ranked, nil
	}
	return ranked, former
}

// hasServed reports whether the merged Service is known to have had a ready endpoint.
func (r Record) hasServed() bool { return (len(r.Members) > 0 || r.Former != nil) && !r.NeverServed }

// decider returns the spec that the merged Service was made from, or nil.
func (r Record) decider() *ExportSpec {
	if r.Former != nil || len(r.Members) == 0 {
		return r.Former
	}
	return new(r.Members[r.order()[0]])
}

// withFormer returns the members behind one that stands for the former first member, if there is one.
func withFormer(members []*Member, former *ExportSpec) []*Member {
	if former == nil {
		return members
	}
	standIn := &Member{name: "the former first member", ExportSpec: *former}
	standIn.Exported, standIn.EndpointsOnly = false, false
	return slices.Concat([]*Member{standIn}, members)
}

// unread has the clusters that could not be read when the merged Service was made. They are no newcomers.
type unread struct {
	// Clusters is "*" for many.
	Clusters []string  `json:"clusters"`
	Until    time.Time `json:"until"`
}

func (u unread) has(cluster string, now time.Time) bool {
	return now.Before(u.Until) && (slices.Contains(u.Clusters, cluster) || slices.Contains(u.Clusters, others))
}

// unreadClusters never changes its answer for a Service, since each change would be a write.
func (in Input) unreadClusters(last Record, now time.Time) unread {
	if len(in.Services) > 0 {
		return last.Unread
	}
	clusters := slices.Sorted(slices.Values(in.unknownClusters()))
	if len(clusters) == 0 {
		return unread{}
	}
	if len(clusters) > maxUnread {
		clusters = []string{others}
	}
	return unread{clusters, now.Add(settleTime).UTC().Truncate(time.Second)}
}

// hasRejoined reports whether a member's export or Service was made again since it was recorded. A
// daemon that has missed its absence then ranks it as one that has seen it does.
func (m *Member) hasRejoined(recorded ExportSpec) bool {
	return m.Exported == recorded.Exported && !m.Created.Equal(recorded.Created)
}

// order returns the names of the recorded members, in order of precedence.
func (r Record) order() []string {
	// An edited record may name other members than it has.
	if len(r.Order) > 0 && len(r.Order) == len(r.Members) {
		return r.Order
	}
	return slices.SortedFunc(maps.Keys(r.Members), func(x, y string) int {
		a, b := r.Members[x], r.Members[y]
		return cmp.Or(falseFirst(!a.Exported, !b.Exported), a.Created.Compare(b.Created), strings.Compare(x, y))
	})
}

// setMembers records the members, which are in order of precedence.
func (r *Record) setMembers(members []*Member) {
	r.Members = map[string]ExportSpec{}
	order := make([]string, len(members))
	for i, m := range members {
		r.Members[m.name], order[i] = m.ExportSpec, m.name
	}
	if !slices.Equal(order, r.order()) {
		r.Order = order
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
