package backends

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// subsets picks which of a backend's endpoints get its share of one Service's traffic.
type subsets struct {
	// seed is the Service's UID, which outlasts a restart and differs in each cluster.
	seed types.UID
	// routesListed counts the routes on which each address is ready now.
	routesListed map[string]int
}

func newSubsets(seed types.UID, routes []*route) subsets {
	s := subsets{seed, map[string]int{}}
	for _, r := range routes {
		for l := range r.listed {
			s.routesListed[l.address]++
		}
	}
	return s
}

// pick returns count candidates. The zones take turns, and in each of them the endpoints go by a hash.
//
// One that gets traffic now comes first, so that a new Pod displaces none. That holds only while the hash
// has it among twice as many as are needed. Otherwise every reader would stay with the Pod that was ready
// first, however many came after it.
func (s subsets) pick(r *route, candidates []*candidate, count int) []*candidate {
	if count == len(candidates) {
		return candidates
	}
	type place struct {
		*candidate
		hash uint64
		// claim is higher the more routes use the endpoint, so that all ports come to use the same ones.
		claim int
		turn  int
	}
	places := make([]place, len(candidates))
	for i, c := range candidates {
		sum := sha256.Sum256([]byte(string(s.seed) + c.listener.address))
		places[i] = place{candidate: c, hash: binary.BigEndian.Uint64(sum[:])}
	}
	slices.SortFunc(places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.listener.port, b.listener.port))
	})
	for i, p := range places[:min(2*count, len(places))] {
		places[i].claim = s.routesListed[p.listener.address]
		if r.listed.has(p.listener) {
			places[i].claim += claimOfOwnRoute
		}
	}
	slices.SortStableFunc(places, func(a, b place) int { return b.claim - a.claim })
	turns := map[string]int{}
	for i, p := range places {
		zone := ptr.Deref(p.Zone, "")
		places[i].turn = turns[zone]
		turns[zone]++
	}
	slices.SortStableFunc(places, func(a, b place) int { return a.turn - b.turn })

	picked := make([]*candidate, count)
	for i := range picked {
		picked[i] = places[i].candidate
	}
	return picked
}

// claimOfOwnRoute outweighs those of all other routes.
const claimOfOwnRoute = 1 << 20
