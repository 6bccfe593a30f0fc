package endpoints

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// maxSpares is how many of a source's endpoints without room are probed, while one with room fails. It
// counts for each family, since an endpoint can take the place only of one of its own.
const maxSpares = 100

// rank orders the endpoints that compete for room. The lowest is kept first. An endpoint that fails
// its probes gives way only to one that passes them, or two that fail would replace each other without end.
// That holds for a new one too, since an endpoint that its slice may not list always looks new.
type rank int

const (
	readyAndWritten rank = iota
	passingAndNew
	failingAndWritten
	failingAndNew
	readyAndNew
	unreadyAndWritten
	unreadyAndNew
)

// candidate is one wanted endpoint.
type candidate struct {
	slice, index int
	rank         rank
	// target is the zero value if the endpoint is not one to probe.
	target probe.Target
}

// judge returns the probes' verdicts on the endpoints of some slices.
type judge func([]meta.DesiredSlice) map[probe.Position]probe.Verdict

// truncate returns the wanted slices with no more endpoints of each family than a Service among the
// written ones has. Each port first gets one ready endpoint, and the rest go by their rank. A slice
// that is left without endpoints is dropped, unless it is the only one. The spares are the endpoints
// that were left out and must be probed, to replace a kept one that fails.
func truncate(
	wanted []meta.DesiredSlice, written []*discoveryv1.EndpointSlice, judge judge,
) (kept []meta.DesiredSlice, spares []probe.Target) {
	kept = slices.Clone(wanted)
	slices.SortStableFunc(kept, meta.CompareSlices)
	room := roomOf(written)
	candidates := rankEndpoints(kept, written, room, judge)
	chosen := make([][]discoveryv1.Endpoint, len(kept))
	sparesWanted := map[discoveryv1.AddressType]int{}
	take := func(c candidate) bool {
		slice := kept[c.slice]
		if room[slice.AddressType] == 0 {
			return false
		}
		room[slice.AddressType]--
		if c.rank == failingAndWritten || c.rank == failingAndNew {
			sparesWanted[slice.AddressType] = maxSpares
		}
		chosen[c.slice] = append(chosen[c.slice], slice.Endpoints[c.index])
		return true
	}

	served, visited := sets.New[meta.Route](), sets.New[int]()
	var rest []candidate
	for _, c := range candidates {
		if c.rank < unreadyAndWritten && !visited.Has(c.slice) {
			visited.Insert(c.slice)
			routes := meta.RoutesOf(kept[c.slice].AddressType, kept[c.slice].Ports)
			if !served.HasAll(routes...) && take(c) {
				served.Insert(routes...)
				continue
			}
		}
		rest = append(rest, c)
	}
	var leftOut []candidate
	for _, c := range rest {
		if !take(c) {
			leftOut = append(leftOut, c)
		}
	}
	if len(sparesWanted) > 0 {
		spares = sparesAmong(leftOut, kept, sparesWanted)
	}

	for i := range kept {
		kept[i].Endpoints = chosen[i]
	}
	if meta.CountEndpoints(kept) == 0 {
		return kept[:min(1, len(kept))], spares
	}
	return slices.DeleteFunc(kept, func(slice meta.DesiredSlice) bool { return len(slice.Endpoints) == 0 }), spares
}

// sparesAmong goes by the endpoints' order and not their rank, so that no result changes what is probed.
func sparesAmong(
	leftOut []candidate, from []meta.DesiredSlice, wanted map[discoveryv1.AddressType]int,
) (spares []probe.Target) {
	slices.SortFunc(leftOut, func(a, b candidate) int { return cmp.Or(a.slice-b.slice, a.index-b.index) })
	for _, c := range leftOut {
		if family := from[c.slice].AddressType; c.target.Address.IsValid() && wanted[family] > 0 {
			wanted[family]--
			spares = append(spares, c.target)
		}
	}
	return spares
}

// roomOf returns the size of the largest Service, for each family in which that is not 0.
func roomOf(written []*discoveryv1.EndpointSlice) map[discoveryv1.AddressType]int {
	type list struct {
		service plan.Key
		family  discoveryv1.AddressType
	}
	sizes, room := map[list]int{}, map[discoveryv1.AddressType]int{}
	for _, slice := range written {
		key := list{meta.ServiceOf(slice), slice.AddressType}
		sizes[key] += meta.SizeOf(slice)
		if sizes[key] > room[key.family] {
			room[key.family] = sizes[key]
		}
	}
	return room
}

// rankEndpoints leaves out the families that have no room, so a new Service costs nothing to refuse.
func rankEndpoints(
	wanted []meta.DesiredSlice, written []*discoveryv1.EndpointSlice, room map[discoveryv1.AddressType]int, judge judge,
) (candidates []candidate) {
	if len(room) == 0 {
		return nil
	}
	known := sets.New[listener]()
	for _, slice := range written {
		// A written slice has only ports of its source, so one of them is enough to find that by.
		port := portNumbers(slice.Ports)[0]
		for _, e := range slice.Endpoints {
			known.Insert(listener{e.Addresses[0], port})
		}
	}
	verdicts := judge(wanted)
	for i, slice := range wanted {
		if room[slice.AddressType] == 0 {
			continue
		}
		// A headless Service in place may have none of the source's ports, so its slices are written without any.
		ports := append(portNumbers(slice.Ports), 0)
		for n, e := range slice.Endpoints {
			verdict := verdicts[probe.Position{Slice: &wanted[i], Index: n}]
			isWritten := slices.ContainsFunc(ports, func(port int32) bool {
				return known.Has(listener{e.Addresses[0], port})
			})
			candidates = append(candidates, candidate{i, n, rankOf(e, isWritten, verdict), verdict.Target})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	return candidates
}

func rankOf(e discoveryv1.Endpoint, isWritten bool, verdict probe.Verdict) rank {
	switch ready := meta.IsReady(e); {
	case !ready && isWritten:
		return unreadyAndWritten
	case !ready:
		return unreadyAndNew
	case verdict.Fails && isWritten:
		return failingAndWritten
	case verdict.Fails:
		return failingAndNew
	case isWritten:
		return readyAndWritten
	case verdict.Passes:
		return passingAndNew
	}
	return readyAndNew
}

// listener tells endpoints apart, since several may be at one address with different ports.
type listener struct {
	address string
	port    int32
}

// portNumbers returns 0 for a slice without ports.
func portNumbers(ports []discoveryv1.EndpointPort) []int32 {
	numbers := make([]int32, max(1, len(ports)))
	for i, port := range ports {
		numbers[i] = ptr.Deref(port.Port, 0)
	}
	return numbers
}
