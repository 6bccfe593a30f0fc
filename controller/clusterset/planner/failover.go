package planner

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube"
)

// failback records since when preferred clusters have been ready to take the traffic back.
type failback struct {
	To    []string  `json:"to"`
	Since time.Time `json:"since"`
}

// routing says which members get traffic.
type routing struct {
	policy policy
	// ready counts each member's endpoints that could take traffic.
	ready map[string]int
	// hasReady also has the members whose ready endpoints are failing, as with publishNotReadyAddresses.
	hasReady  sets.Set[string]
	serving   sets.Set[string]
	withdrawn sets.Set[string]
	// drained has the members that ask for a drain. One that has the last ready endpoints serves all the same.
	drained  sets.Set[string]
	failback failback
	wakeAt   time.Time
}

// history is what the failback delay needs to know of the last plan.
type history struct {
	Policy   policy
	Failback failback
	members  sets.Set[string]
	// served reports whether a cluster got traffic.
	served func(cluster string) bool
}

func (p Planner) route(last history, members []*Member, r routing, now time.Time) routing {
	candidates := r.candidates(members)
	r.serving = r.preferred(candidates)
	if len(r.policy.Order) == 0 || r.policy.shared || p.FailbackAfter == 0 {
		return r
	}
	// --failback-after applies only to a cluster that has failed before. A changed order, or
	// a cluster that is new to the Service, takes effect at once.
	current := r.current(last, candidates)
	if current.Equal(r.serving) || r.total(current) < r.policy.MinReady ||
		!r.policy.equal(last.Policy) || !last.members.IsSuperset(r.serving) {
		return r
	}
	r.failback = failback{To: sets.List(r.serving), Since: now.UTC()}
	if slices.Equal(last.Failback.To, r.failback.To) && last.Failback.Since.Before(now) {
		r.failback.Since = last.Failback.Since
	}
	if due := r.failback.Since.Add(p.FailbackAfter); now.Before(due) {
		r.serving, r.wakeAt = current, kube.Earliest(r.wakeAt, due)
	}
	return r
}

// candidates returns the members that are in the order, and neither withdrawn nor drained.
func (r *routing) candidates(members []*Member) sets.Set[string] {
	return r.drain(members, r.withdraw(members))
}

// mayServe reports whether a cluster is in the order, and not withdrawn.
func (r routing) mayServe(cluster string) bool {
	return r.policy.rank(cluster) >= 0 && !r.withdrawn.Has(cluster)
}

// preferred returns the first clusters in the order that together have min-ready
// endpoints. A cluster with no ready endpoint is left out, or it would get traffic without
// the failback delay when it recovers.
func (r routing) preferred(candidates sets.Set[string]) sets.Set[string] {
	chosen := sets.New[string]()
	for rank := 0; rank < len(r.policy.Order) && r.total(chosen) < r.policy.MinReady; rank++ {
		maps.Copy(chosen, r.readyAt(rank, candidates))
	}
	if chosen.Len() == 0 || r.policy.shared {
		return candidates // With nothing ready, kube-proxy uses terminating endpoints.
	}
	return chosen
}

// current returns the clusters that serve now and still have ready endpoints, and the
// ready clusters of the same rank.
func (r routing) current(last history, candidates sets.Set[string]) sets.Set[string] {
	current := sets.New[string]()
	for name := range candidates {
		if last.served(name) {
			maps.Copy(current, r.readyAt(r.policy.rank(name), candidates))
		}
	}
	return current
}

func (r routing) readyAt(rank int, candidates sets.Set[string]) sets.Set[string] {
	found := sets.New[string]()
	for name := range candidates {
		if r.policy.rank(name) == rank && r.ready[name] > 0 {
			found.Insert(name)
		}
	}
	return found
}

func (r routing) total(clusters sets.Set[string]) int {
	total := 0
	for name := range clusters {
		total += r.ready[name]
	}
	return total
}
