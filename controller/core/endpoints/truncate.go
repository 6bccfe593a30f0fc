package endpoints

import (
	"cmp"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// rank orders the endpoints that compete for room. The lowest is kept first.
type rank int

const (
	readyAndWritten rank = iota
	readyAndNew
	failsProbes
	unreadyAndWritten
	unreadyAndNew
)

// candidate is one wanted endpoint.
type candidate struct {
	slice, index int
	rank         rank
}

// truncate returns the wanted slices with no more endpoints of each family than a Service among the
// written ones has. Each port first gets one ready endpoint, and the rest go by their rank. A slice
// that is left without endpoints is dropped, unless it is the only one.
func truncate(wanted []meta.DesiredSlice, written []*discoveryv1.EndpointSlice) []meta.DesiredSlice {
	kept := slices.Clone(wanted)
	slices.SortStableFunc(kept, meta.CompareSlices)
	room := roomOf(written)
	candidates := rankEndpoints(kept, written, room)
	chosen := make([][]discoveryv1.Endpoint, len(kept))
	take := func(c candidate) bool {
		slice := kept[c.slice]
		if room[slice.AddressType] == 0 {
			return false
		}
		room[slice.AddressType]--
		chosen[c.slice] = append(chosen[c.slice], slice.Endpoints[c.index])
		return true
	}

	served, visited := sets.New[meta.Route](), sets.New[int]()
	var rest []candidate
	for _, c := range candidates {
		if c.rank < failsProbes && !visited.Has(c.slice) {
			visited.Insert(c.slice)
			routes := meta.RoutesOf(kept[c.slice].AddressType, kept[c.slice].Ports)
			if !served.HasAll(routes...) && take(c) {
				served.Insert(routes...)
				continue
			}
		}
		rest = append(rest, c)
	}
	for _, c := range rest {
		take(c)
	}

	for i := range kept {
		kept[i].Endpoints = chosen[i]
	}
	if meta.CountEndpoints(kept) == 0 {
		return kept[:min(1, len(kept))]
	}
	return slices.DeleteFunc(kept, func(slice meta.DesiredSlice) bool { return len(slice.Endpoints) == 0 })
}

// roomOf returns, for each family, the most endpoints that one Service has.
func roomOf(written []*discoveryv1.EndpointSlice) map[discoveryv1.AddressType]int {
	type list struct {
		service plan.Key
		family  discoveryv1.AddressType
	}
	sizes, room := map[list]int{}, map[discoveryv1.AddressType]int{}
	for _, slice := range written {
		key := list{meta.ServiceOf(slice), slice.AddressType}
		sizes[key] += len(slice.Endpoints)
		room[key.family] = max(room[key.family], sizes[key])
	}
	return room
}

// rankEndpoints leaves out the families that have no room, so a new Service costs nothing to refuse.
func rankEndpoints(
	wanted []meta.DesiredSlice, written []*discoveryv1.EndpointSlice, room map[discoveryv1.AddressType]int,
) (candidates []candidate) {
	known, failing := sets.New[string](), sets.New[string]()
	for _, slice := range written {
		maps.Copy(failing, probe.FailedAddresses(slice.Annotations))
		for _, e := range slice.Endpoints {
			known.Insert(e.Addresses...)
		}
	}
	for i, slice := range wanted {
		if room[slice.AddressType] == 0 {
			continue
		}
		for n, e := range slice.Endpoints {
			c := candidate{i, n, unreadyAndNew}
			switch ready, isWritten := meta.IsReady(e), known.HasAny(e.Addresses...); {
			case ready && failing.HasAny(e.Addresses...):
				c.rank = failsProbes
			case ready && isWritten:
				c.rank = readyAndWritten
			case ready:
				c.rank = readyAndNew
			case isWritten:
				c.rank = unreadyAndWritten
			}
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	return candidates
}
