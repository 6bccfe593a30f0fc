package planner

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/address"
	"github.com/svcbridge/svcbridge/controller/core/endpoints"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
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

// Member is one cluster's part in a merged Service.
type Member struct {
	name string
	ExportSpec
	state memberState
	View  View
	// slices have the member's own ports.
	slices []meta.DesiredSlice
	// mergedNames has the merged port that each of those serves.
	mergedNames map[string]string
	// restored is true if slices come from our output and not from the cluster.
	restored bool
	// importedFrom names the other clusters whose slices were found in this one, and left out.
	importedFrom []string
	problems     []meta.Problem
	// pods counts the serving Pods behind a load balancer or node port, and is 0 for other addresses.
	pods   int
	drains []report.Drain
	// path is "" for the local cluster, and without path checks.
	path probe.PathState
	// overdue is true if the API server has been away for longer than its limit.
	overdue bool
	outage  outage
	// fixed is true for a user's own endpoints, which we can't take out.
	fixed bool
}

// members returns the clusters that take part, in the order of their names.
func (p Planner) members(in Input, last Record, run *endpoints.Run) []*Member {
	names := sets.KeySet(in.Views)
	for _, slice := range in.Slices {
		names.Insert(slice.Labels[mcs.LabelSourceCluster])
	}
	var members []*Member
	for _, name := range sets.List(names.Delete("")) {
		m := p.member(in, last, name, run)
		if m == nil {
			continue
		}
		// A cluster that has left the configuration keeps the trust that was recorded.
		if m.state != removed {
			m.EndpointsOnly = m.View.EndpointsOnly
		}
		m.addLocalDrains(in)
		members = append(members, m)
	}
	return members
}

// member returns one cluster's part in the merge, or nil if it takes no part.
func (p Planner) member(in Input, last Record, name string, run *endpoints.Run) *Member {
	v, connected := in.Views[name]
	if len(in.Services) > 0 {
		local := in.firstService()
		v.Addresses.LocalFamilies, v.Addresses.LocalHeadless = local.Spec.IPFamilies, meta.IsHeadless(local)
	}
	m := &Member{name: name, View: v}
	// A cluster whose export-to can't be read stays if it is a member, and doesn't become one.
	if v.RuleErr != nil && len(in.SlicesOf(name)) == 0 {
		return nil
	}
	cached := v.Joins() && v.SlicesLoaded
	known := cached && p.readCache(m, run)
	switch {
	case !connected:
		m.state = removed
	case !v.Health.Healthy:
		m.state = unreachable
	case known:
		return m
	case v.Joins(), v.Hold != nil && v.Hold.Tentative:
		m.state = settling
	case v.Hold != nil:
		m.state = held
	default:
		return nil
	}

	written := in.SlicesOf(name)
	recorded, isRecorded := last.Members[name]
	switch {
	case isRecorded:
		m.ExportSpec = recorded
	case cached:
	case len(written) > 0 && len(in.Services) > 0:
		m.ExportSpec = in.guessSpec()
	default:
		return nil
	}
	// The cache of a member that is not live may be only partly up to date. So it is used
	// only if the member has no endpoints here yet, where it can't remove any.
	if !cached || slices.ContainsFunc(written, hasEndpoints) {
		m.restore(written, cached && v.Health.Healthy)
		m.slices = run.KeepAllowed(m.slices, v.Allowed)
	}
	if !cached {
		m.drains, m.problems = v.drainsWithoutService(name, written)
	}
	return m
}

// restore gives a member the slices that were last written for it. podsKnown is true if only its
// addresses can't be told, so that they still follow the readiness of the Pods behind them.
func (m *Member) restore(written []*discoveryv1.EndpointSlice, podsKnown bool) {
	m.slices, m.restored = restoreAll(written), true
	if podsKnown {
		own, _ := meta.OwnSlices(m.name, m.View.Slices)
		address.FollowPods(m.slices, own)
		return
	}
	m.pods = 0
	for _, slice := range written {
		m.pods = max(m.pods, sourceOf(slice).Pods)
	}
}

// readCache fills in a member from its cluster's caches. It returns false if its addresses
// can't be told now.
func (p Planner) readCache(m *Member, run *endpoints.Run) bool {
	v := m.View
	m.ExportSpec = exportSpecOf(v.Candidate)
	m.Failover = p.FailoverOf(v.Service)
	m.Hints = run.GivesHints() && address.AsksForHints(v.Service)
	if run.MakesProbes() {
		m.Probe = ProbeOf(v.Service)
	}
	m.drains, m.problems = v.ownDrains(m.name)
	var own []*discoveryv1.EndpointSlice
	own, m.importedFrom = meta.OwnSlices(m.name, v.Slices)
	group := run.Collect(m.source(own))
	m.slices, m.Families = group.Slices, v.Addresses.Families(v.Service, group.Slices)
	if v.Addresses.Indirect() {
		m.pods = meta.CountServing(own)
	}
	return !group.Unknown
}

// source returns the member as the pipeline takes it, with some of its own slices.
func (m *Member) source(own []*discoveryv1.EndpointSlice) endpoints.Source {
	return endpoints.Source{
		Name: m.name, Allowed: m.View.Allowed, Service: m.View.Service, Pods: own, Addresses: m.View.Addresses,
	}
}

// firstExporter returns the member whose ServiceExport gives the ServiceImport its labels and
// annotations, or nil.
func firstExporter(members []*Member) *Member {
	for _, m := range members {
		if m.Exported && !m.EndpointsOnly {
			return m
		}
	}
	return nil
}

func hasEndpoints(slice *discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) > 0 }

func namesOf(members []*Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
	}
	slices.Sort(names)
	return names
}
