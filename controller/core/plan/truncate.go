package plan

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube/meta"
)

// Truncate returns the wanted slices with no more endpoints of each family than the written ones
// have. Ready endpoints go first, and among equals those that are written. A slice that is
// left without endpoints is dropped, unless it is the only one.
func Truncate(wanted []meta.DesiredSlice, written []*discoveryv1.EndpointSlice) []meta.DesiredSlice {
	room, known := map[discoveryv1.AddressType]int{}, sets.New[string]()
	for _, slice := range written {
		room[slice.AddressType] += len(slice.Endpoints)
		for _, e := range slice.Endpoints {
			known.Insert(e.Addresses...)
		}
	}
	kept := slices.Clone(wanted)
	slices.SortStableFunc(kept, meta.CompareSlices)
	chosen := make([][]discoveryv1.Endpoint, len(kept))
	for _, class := range []struct{ ready, known bool }{{true, true}, {true, false}, {false, true}, {false, false}} {
		for i, slice := range kept {
			for _, e := range slice.Endpoints {
				if room[slice.AddressType] == 0 {
					break
				}
				if meta.IsReady(e) == class.ready && known.HasAny(e.Addresses...) == class.known {
					chosen[i] = append(chosen[i], e)
					room[slice.AddressType]--
				}
			}
		}
	}
	for i := range kept {
		kept[i].Endpoints = chosen[i]
	}
	if meta.CountEndpoints(kept) == 0 {
		return kept[:min(1, len(kept))]
	}
	return slices.DeleteFunc(kept, func(slice meta.DesiredSlice) bool { return len(slice.Endpoints) == 0 })
}
