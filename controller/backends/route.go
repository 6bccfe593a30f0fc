package backends

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file chooses the endpoints that get traffic. It does so for each port and address family by itself,
// as kube-proxy does.

// route has the candidates for one port in one family, each listener once and sorted by rank.
type route struct {
	meta.Route
	candidates []*candidate
	// duplicates are those whose listener counts for another backend.
	duplicates []*candidate
	// listed has the listeners that are ready in our written slices, and foreign those in the other slices.
	listed, foreign readyIn
}

func (s *split) route() {
	listed, foreign := s.readyListeners(s.written), s.readyListeners(s.foreign)
	offered := s.candidates()
	for _, key := range slices.SortedFunc(maps.Keys(offered), meta.Route.Compare) {
		r := &route{Route: key, listed: listed[key], foreign: foreign[key]}
		r.setCandidates(offered[key])
		s.routes = append(s.routes, r)
	}
	subsets := newSubsets(s.svc.UID, s.routes)
	for _, r := range s.routes {
		planned := subsets.choose(r, func(*candidate) bool { return true })
		for c := range planned {
			c.chosen, c.serves = true, true
		}
		if s.unwritten.Len() > 0 {
			r.avoidUnwritten(s.unwritten, planned.Len(), subsets)
		}
		for c := range subsets.choose(r, func(c *candidate) bool { return c.cluster == "" && c.rank <= standsBy }) {
			c.spare = !c.chosen
		}
	}
}

// avoidUnwritten chooses again. The unwritten backends keep their plan, so that their writes are tried
// again, but the others count only on what those have in use now. If that leaves fewer endpoints than
// needed, some that are in use stay so against the weights, since too few would be overloaded.
func (r *route) avoidUnwritten(unwritten sets.Set[string], needed int, subsets subsets) {
	isWritable := func(c *candidate) bool { return !unwritten.Has(c.name) || r.listed.has(c.listener) }
	actual := subsets.choose(r, isWritable)
	for _, c := range r.candidates {
		if !unwritten.Has(c.name) {
			c.chosen = actual.Has(c)
		}
		if c.chosen && isWritable(c) {
			needed--
		}
	}
	for _, c := range r.candidates {
		if needed > 0 && !c.chosen && r.listed.has(c.listener) && c.isReady() && c.rank&(pathLost|failing) == 0 {
			c.chosen = true
			needed--
		}
		c.serves = c.chosen
		if unwritten.Has(c.name) {
			c.serves = r.listed.has(c.listener)
		}
	}
}

func (s *split) hasCandidate(matches func(*candidate) bool) bool {
	return slices.ContainsFunc(s.routes, func(r *route) bool { return slices.ContainsFunc(r.candidates, matches) })
}

// choose returns those of a route's candidates that would get traffic if only the eligible ones existed.
func (s subsets) choose(r *route, isEligible func(*candidate) bool) sets.Set[*candidate] {
	first := slices.IndexFunc(r.candidates, isEligible)
	if first < 0 || r.candidates[first].rank >= unready {
		return nil
	}
	best := r.candidates[first].rank
	byBackend := map[string][]*candidate{}
	// A backend's size includes the endpoints that count for another.
	sizes := map[string]int{}
	for i, c := range slices.Concat(r.candidates, r.duplicates) {
		if c.rank != best || !isEligible(c) {
			continue
		}
		sizes[c.name]++
		if i < len(r.candidates) {
			byBackend[c.name] = append(byBackend[c.name], c)
		}
	}
	names := slices.Sorted(maps.Keys(byBackend))
	offers := make([]offer, len(names))
	counts := make([]int, len(names))
	for i, backend := range names {
		counts[i] = len(byBackend[backend])
		offers[i] = offer{weight: byBackend[backend][0].weight, ready: counts[i]}
	}
	// Standbys have no weights, and serve with all that they have.
	if best&standsBy == 0 {
		counts = apportion(offers, slices.Max(slices.Collect(maps.Values(sizes))))
	}
	chosen := sets.New[*candidate]()
	for i, backend := range names {
		chosen.Insert(s.pick(r, byBackend[backend], counts[i])...)
	}
	return chosen
}
