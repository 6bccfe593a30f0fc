package backends

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// This file sorts the backends' endpoints by route, and ranks them.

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

// readyIn has the slices in which each ready listener is. That is more than one while it moves between them.
type readyIn map[listener][]*discoveryv1.EndpointSlice

func (r readyIn) has(l listener) bool { return len(r[l]) > 0 }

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

// isReady reports whether the endpoint is ready in its backend, whatever the weight.
func (c *candidate) isReady() bool { return c.rank < unready || c.withheld.Has(c.listener.address) }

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

func (s *split) readyListeners(list []*discoveryv1.EndpointSlice) map[meta.Route]readyIn {
	ready := map[meta.Route]readyIn{}
	for _, slice := range list {
		for key, ports := range s.routesOf(slice.AddressType, slice.Ports) {
			if ready[key] == nil {
				ready[key] = readyIn{}
			}
			for _, e := range slice.Endpoints {
				if meta.IsReady(e) && len(e.Addresses) > 0 {
					l := listenerOf(e, ports)
					ready[key][l] = append(ready[key][l], slice)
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
