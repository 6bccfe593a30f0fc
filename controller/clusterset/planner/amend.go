package planner

import (
	"maps"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// keptDecision is a Decision without its endpoints. It holds for as long as no slice changes
// its ports, and no count of endpoints comes near to a number that the routing depends on.
type keptDecision struct {
	Decision
	// slices has each member's slices by their ID.
	slices map[string]sliceSummary
	// serving counts the endpoints behind routing.ready, for each member and family.
	serving map[string]map[discoveryv1.AddressType]int
	// restOfNote is what the plan's note says after the decision's own.
	restOfNote string
}

type sliceSummary struct {
	ports   []discoveryv1.EndpointPort
	serving int
}

// Amender returns the Amend for a plan and makes its Services Final, or else returns nil. read
// returns a slice from the cache of a healthy cluster, or else nil.
func (p Planner) Amender(whole *plan.Plan, d Decision, read func(plan.SliceName) *discoveryv1.EndpointSlice) plan.Amend {
	// These judge all endpoints together, or depend on the slices that were written.
	if !whole.IsLarge() || AsksInPlace(d.Local) || d.Merge.winner.Hints || ProbeOf(d.Local) != "" || !d.routing.failback.Since.IsZero() ||
		slices.ContainsFunc(d.Members, func(m *Member) bool {
			return m.state != live || m.Probe != "" || m.View.Addresses.Indirect() || len(m.importedFrom) > 0
		}) {
		return nil
	}
	kept := &keptDecision{Decision: d.withoutEndpoints(), slices: map[string]sliceSummary{}, serving: map[string]map[discoveryv1.AddressType]int{}}
	kept.restOfNote = strings.TrimPrefix(whole.Note, d.note())
	for _, m := range d.Members {
		kept.serving[m.name] = map[discoveryv1.AddressType]int{}
		for _, slice := range m.slices {
			kept.count(m, slice)
		}
		// The counts differ while an address is in two slices.
		if kept.routing.ready[m.name] != d.routing.ready[m.name] {
			return nil
		}
	}
	for i := range whole.Services {
		whole.Services[i].Final = true
	}
	return func(changed []plan.SliceName) (plan.Plan, bool) { return p.amend(kept, changed, read) }
}

func (d Decision) withoutEndpoints() Decision {
	d.Input, d.names = Input{Key: d.Key, Services: d.Services}, nil
	d.Members, d.routing.ready = slices.Clone(d.Members), map[string]int{}
	for i, m := range d.Members {
		bare := *m
		bare.slices, bare.View.Slices = nil, nil
		if d.Members[i] = &bare; d.Merge.winner == m {
			d.Merge.winner = &bare
		}
	}
	return d
}

// count replaces the summary of a member's slice.
func (k *keptDecision) count(m *Member, slice meta.DesiredSlice) {
	summary := sliceSummary{ports: slice.Ports}
	if k.carries(slice) && k.takesTraffic(k.Merge.route(m, slice.Ports)) {
		summary.serving = meta.CountServing([]*discoveryv1.EndpointSlice{{Endpoints: slice.Endpoints}})
	}
	k.serving[m.name][slice.AddressType] += summary.serving - k.slices[slice.ID].serving
	k.slices[slice.ID] = summary
	k.routing.ready[m.name] = slices.Max(slices.Collect(maps.Values(k.serving[m.name])))
}

func (p Planner) amend(k *keptDecision, changed []plan.SliceName, read func(plan.SliceName) *discoveryv1.EndpointSlice) (plan.Plan, bool) {
	defer func() {
		for _, m := range k.Members {
			m.slices = nil
		}
	}()
	for _, name := range changed {
		n, source := slices.IndexFunc(k.Members, func(m *Member) bool { return m.name == name.Cluster }), read(name)
		if n < 0 || source == nil || !k.replace(k.Members[n], source) {
			return plan.Plan{}, false
		}
	}
	part := plan.Plan{Verdict: plan.Want, Services: p.services(k.Decision), Note: k.note() + k.restOfNote, Members: k.memberStatus()}
	for i, want := range part.Services {
		part.Services[i].Final = true
		// A member without a changed slice has got a placeholder.
		part.Services[i].Slices = slices.DeleteFunc(want.Slices, func(slice meta.DesiredSlice) bool { return k.serving[slice.ID] != nil })
	}
	return part, true
}

// replace gives a member a changed slice, and reports whether the decision still holds.
func (k *keptDecision) replace(m *Member, source *discoveryv1.EndpointSlice) bool {
	own, _ := meta.OwnSlices(m.name, []*discoveryv1.EndpointSlice{source})
	choice := m.View.Addresses.Choose(m.name, m.View.Service, own, nil)
	if len(choice.Slices) != 1 || len(choice.Problems) > 0 {
		return false
	}
	slice := choice.Slices[0]
	before, known := k.slices[slice.ID]
	readyBefore := k.routing.ready[m.name]
	k.count(m, slice)
	m.slices = append(m.slices, slice)
	after, minReady := k.slices[slice.ID], k.routing.policy.MinReady
	// With twice min-ready, there are enough even if each address has come to be in two slices.
	// The ports that a standby serves have counts of their own.
	farAbove := min(readyBefore, k.routing.ready[m.name]) >= 2*minReady && len(k.standby) == 0
	// Whether a port has a serving endpoint stays the same if that does for each slice.
	return known && meta.SamePorts(before.ports, after.ports) && (before.serving > 0) == (after.serving > 0) && (minReady <= 1 || farAbove)
}
