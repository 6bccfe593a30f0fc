package backends

import (
	"cmp"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file chooses the endpoints that get traffic. It does so for each port and address family by itself,
// as kube-proxy does.

// rank is the sum of what speaks against an endpoint. Only those with the lowest get traffic, so a
// Service never loses its last ready endpoints to a drain or a path check.
type rank int

const (
	standsBy rank = 1 << iota
	drained
	pathLost
	// failing is for an endpoint that is ready only by publishNotReadyAddresses.
	failing
	unready
)

// listener is what kube-proxy tells a route's endpoints apart by.
type listener struct {
	address string
	port    int32
}

// readyIn has the slice in which each ready listener is.
type readyIn map[listener]*discoveryv1.EndpointSlice

func (r readyIn) has(l listener) bool { return r[l] != nil }

// candidate is one endpoint on one route.
type candidate struct {
	*part
	*discoveryv1.Endpoint
	listener listener
	// ports are those that the route gives it, and source is the slice that it is in.
	ports  []discoveryv1.EndpointPort
	source *meta.DesiredSlice
	rank   rank
	// chosen is true if it is to be written as ready, and serves if it gets traffic. They differ while
	// its backend's slices can't be written.
	chosen, serves bool
	// spare is true if it would be chosen but for the endpoints of other clusters.
	spare bool
}

// route has the candidates for one port in one family, each listener once and sorted by rank.
type route struct {
	meta.Route
	candidates []*candidate
	// duplicates are those whose listener counts for another backend.
	duplicates []*candidate
	// listed has the listeners that are ready in our written slices, and foreign those in the other slices.
	listed, foreign readyIn
}

// routesOf returns the routes of a slice, with its ports for each. Clients of a headless Service get all
// addresses from DNS, whatever their port, so that has one route for each family.
func (s *split) routesOf(
	family discoveryv1.AddressType, ports []discoveryv1.EndpointPort,
) map[meta.Route][]discoveryv1.EndpointPort {
	if meta.IsHeadless(s.svc) {
		return map[meta.Route][]discoveryv1.EndpointPort{{Family: family}: ports}
	}
	routes := map[meta.Route][]discoveryv1.EndpointPort{}
	for i, port := range ports {
		routes[meta.Route{Family: family, Port: ptr.Deref(port.Name, "")}] = ports[i : i+1]
	}
	return routes
}

func listenerOf(e discoveryv1.Endpoint, ports []discoveryv1.EndpointPort) listener {
	if len(ports) == 0 {
		return listener{address: e.Addresses[0]}
	}
	return listener{e.Addresses[0], ptr.Deref(ports[0].Port, 0)}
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

// isReady reports whether the endpoint is ready in its backend, whatever the weight.
func (c *candidate) isReady() bool { return c.rank < unready || c.withheld.Has(c.listener.address) }

func (s *split) hasCandidate(matches func(*candidate) bool) bool {
	return slices.ContainsFunc(s.routes, func(r *route) bool { return slices.ContainsFunc(r.candidates, matches) })
}

func (s *split) readyListeners(list []*discoveryv1.EndpointSlice) map[meta.Route]readyIn {
	ready := map[meta.Route]readyIn{}
	for _, slice := range list {
		for key, ports := range s.routesOf(slice.AddressType, slice.Ports) {
			if ready[key] == nil {
				ready[key] = readyIn{}
			}
			for _, e := range slice.Endpoints {
				if meta.IsReady(e) && len(e.Addresses) > 0 {
					ready[key][listenerOf(e, ports)] = slice
				}
			}
		}
	}
	return ready
}

func (s *split) candidates() map[meta.Route][]*candidate {
	offered := map[meta.Route][]*candidate{}
	for _, p := range s.parts {
		for i, slice := range p.slices {
			for key, ports := range s.routesOf(slice.AddressType, slice.Ports) {
				for n, e := range slice.Endpoints {
					offered[key] = append(offered[key], &candidate{
						part: p, Endpoint: &slice.Endpoints[n], listener: listenerOf(e, ports), ports: ports,
						source: &p.slices[i], rank: p.rankOf(e),
					})
				}
			}
		}
	}
	return offered
}

func (p *part) rankOf(e discoveryv1.Endpoint) (r rank) {
	if p.standby {
		r += standsBy
	}
	if len(p.drains) > 0 {
		r += drained
	}
	if p.path == probe.PathLost {
		r += pathLost
	}
	if !meta.IsReady(e) {
		r += unready
	} else if !meta.IsServing(e) {
		r += failing
	}
	return r
}

// setCandidates gives an endpoint that several backends have to the one that would serve first. Among
// equals that is the smallest, so a canary keeps its Pods beside a backend that selects all.
func (r *route) setCandidates(all []*candidate) {
	all = oncePerBackend(all)
	type backendRank struct {
		backend *backend
		rank    rank
	}
	sizes := map[backendRank]int{}
	for _, c := range all {
		sizes[backendRank{c.backend, c.rank}]++
	}
	size := func(c *candidate) int { return sizes[backendRank{c.backend, c.rank}] }
	slices.SortStableFunc(all, func(a, b *candidate) int {
		if a.rank != b.rank || a.backend == b.backend {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Or(size(a)-size(b), b.weight-a.weight, cmp.Compare(a.name, b.name))
	})
	seen := make(sets.Set[listener], len(all))
	for _, c := range all {
		if seen.Has(c.listener) {
			r.duplicates = append(r.duplicates, c)
		} else {
			seen.Insert(c.listener)
			r.candidates = append(r.candidates, c)
		}
	}
}

// oncePerBackend keeps the entry with the lowest rank. A Pod is in two slices while it moves between them.
func oncePerBackend(all []*candidate) []*candidate {
	type key struct {
		backend  *backend
		listener listener
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(a.rank, b.rank) })
	seen := make(sets.Set[key], len(all))
	return slices.DeleteFunc(all, func(c *candidate) bool {
		k := key{c.backend, c.listener}
		isRepeated := seen.Has(k)
		seen.Insert(k)
		return isRepeated
	})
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
