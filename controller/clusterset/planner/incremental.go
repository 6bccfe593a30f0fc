package planner

import (
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// keptDecision is a Decision without its endpoints. It holds for as long as no slice changes
// its ports, and no count of endpoints comes near to a number that the routing depends on.
type keptDecision struct {
	Decision
	caches endpoints.Caches
	// slices has each member's slices by their ID.
	slices map[string]sliceSummary
	// serving counts the endpoints behind routing.ready, for each member and family.
	serving map[string]map[discoveryv1.AddressType]int
	// otherNotes are those of the plan after the decision's own.
	otherNotes []string
}

type sliceSummary struct {
	family   discoveryv1.AddressType
	ports    []discoveryv1.EndpointPort
	serving  int
	hasReady bool
}

// routesSliceBySlice is what routing declares, as each stage of the pipeline does. It is false
// where the decision depends on the slices that were written, or its note on all source slices.
func (d Decision) routesSliceBySlice() bool {
	return !d.Skipped && !AsksInPlace(d.Local) && !d.KeepsImportLabel && d.routing.failback.Since.IsZero() &&
		!slices.ContainsFunc(d.Members, func(m *Member) bool { return m.state != live || len(m.importedFrom) > 0 })
}

// AddIncremental gives a plan its incremental update, if it may have one. read returns a slice from
// the cache of a healthy cluster, or else nil.
func (d Decision) AddIncremental(
	whole *plan.Plan, pipeline *endpoints.Pipeline, read func(plan.SliceName) *discoveryv1.EndpointSlice,
) {
	if !pipeline.AllowsIncremental(*whole) || !d.routesSliceBySlice() {
		return
	}
	kept := &keptDecision{
		Decision: d.withoutEndpoints(), caches: pipeline.Caches, otherNotes: whole.Notes[1:],
		slices: map[string]sliceSummary{}, serving: map[string]map[discoveryv1.AddressType]int{},
	}
	for _, m := range d.Members {
		kept.serving[m.name] = map[discoveryv1.AddressType]int{}
		for _, slice := range m.slices {
			kept.count(m, slice)
		}
		// The counts differ while an address is in two slices.
		if kept.routing.ready[m.name] != d.routing.ready[m.name] {
			return
		}
	}
	for i := range whole.Services {
		whole.Services[i].SkipRequeueOnOwnWrite = true
	}
	whole.Incremental = func(changed []plan.SliceName) (plan.Plan, bool) { return kept.update(changed, read) }
}

func (d Decision) withoutEndpoints() Decision {
	d.Input = Input{Key: d.Key, Services: d.Services}
	d.Members, d.routing.ready = slices.Clone(d.Members), map[string]int{}
	for i, m := range d.Members {
		bare := *m
		bare.slices, bare.View.Slices = nil, nil
		d.Members[i] = &bare
		if d.Merge.winner == m {
			d.Merge.winner = &bare
		}
		if d.Merge.exporter == m {
			d.Merge.exporter = &bare
		}
	}
	return d
}

// count replaces the summary of a member's slice.
func (k *keptDecision) count(m *Member, slice meta.DesiredSlice) {
	summary := sliceSummary{family: slice.AddressType, ports: slice.Ports}
	if k.takesTraffic(m, slice) {
		summary.serving, summary.hasReady = countServing(slice), slices.ContainsFunc(slice.Endpoints, meta.IsReady)
	}
	k.serving[m.name][slice.AddressType] += summary.serving - k.slices[slice.ID].serving
	k.slices[slice.ID] = summary
	k.routing.ready[m.name] = slices.Max(slices.Collect(maps.Values(k.serving[m.name])))
}

func (k *keptDecision) update(
	changed []plan.SliceName, read func(plan.SliceName) *discoveryv1.EndpointSlice,
) (plan.Plan, bool) {
	defer func() {
		for _, m := range k.Members {
			m.slices = nil
		}
	}()
	for _, name := range changed {
		n := slices.IndexFunc(k.Members, func(m *Member) bool { return m.name == name.Cluster })
		source := read(name)
		if n < 0 || source == nil || !k.replace(k.Members[n], source) {
			return plan.Plan{}, false
		}
	}
	part := plan.Plan{
		Verdict: plan.Want, Services: k.services(), Members: k.memberStatus(),
		Notes: slices.Concat([]string{k.note()}, k.otherNotes),
	}
	for i, want := range part.Services {
		part.Services[i].SkipRequeueOnOwnWrite = true
		// A member without a changed slice has got a placeholder, whose ID is the member's name.
		part.Services[i].Slices = slices.DeleteFunc(want.Slices, func(slice meta.DesiredSlice) bool {
			return k.serving[slice.ID] != nil
		})
	}
	return part, true
}

// replace gives a member a changed slice, and reports whether the decision still holds.
func (k *keptDecision) replace(m *Member, source *discoveryv1.EndpointSlice) bool {
	own, imported := meta.OwnSlices(m.name, []*discoveryv1.EndpointSlice{source})
	group, possible := k.caches.Update(m.source(own))
	if !possible || len(imported) > 0 {
		return false
	}
	slice := group.Slices[0]
	// A member's first ready endpoint may change the order of precedence.
	if (m.NeverServed || k.former != nil) && slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
		return false
	}
	if k.isForeign(slice) {
		return true
	}
	before, known := k.slices[slice.ID]
	readyBefore := k.routing.ready[m.name]
	k.count(m, slice)
	m.slices = append(m.slices, slice)
	after := k.slices[slice.ID]
	if !known || before.family != after.family || !meta.SamePorts(before.ports, after.ports) ||
		!k.podNames.knowsAll(slice.Endpoints) {
		return false
	}
	// If no slice's serving count crosses zero, no route's does.
	if (before.serving > 0) != (after.serving > 0) || before.hasReady != after.hasReady {
		return false
	}
	// With twice min-ready, there are enough even if each address has come to be in two slices.
	// The routes that a standby serves have counts of their own.
	minReady := k.routing.policy.MinReady
	return minReady <= 1 || min(readyBefore, k.routing.ready[m.name]) >= 2*minReady && len(k.standby) == 0
}
